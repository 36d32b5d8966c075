import io
import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from pipeline.core.errors import UserError
from pipeline.formats import features as module
from pipeline.formats import files
from pipeline.formats.features import parse_features, read_features, write_features
from pipeline.formats.packed import Packed
from pipeline.formats.weights import read_weights

tables = st.sampled_from(["<f2", "<f4", ">f4", "<f8"]).flatmap(
    lambda dtype: arrays(dtype, array_shapes(min_dims=2, max_dims=2), elements=st.integers(-99, 99))
)


def saved(save, *arguments, **named):
    buffer = io.BytesIO()
    save(buffer, *arguments, **named)
    return buffer.getvalue()


@given(tables, st.integers(0, 5), st.sampled_from("CF"))
def test_every_container_gives_the_same_values(values, protocol, order):
    values = np.asarray(values, order=order)
    content = {"image_feature": values, "audio_feature": np.zeros((0, 3)), "count": np.int64(3)}
    pickled = pickle.dumps(content, protocol)
    forms = [
        ("a.pkl", pickled),
        ("a.npy", saved(np.save, values)),
        ("a.npy", saved(np.save, content)),
    ]
    forms += [("a.npz", saved(np.savez_compressed, values))]
    if protocol <= 3:  # these spell module names out, so the other NumPy's can be put in
        forms += [("a.pkl", pickled.replace(b"numpy._core", b"numpy.core"))]
        forms += [("a.pkl", pickled.replace(b"numpy.core", b"numpy._core"))]
    for name, stored in forms:
        assert np.array_equal(parse_features(stored, name).values, values)


@given(st.sampled_from(["a.pkl", "a.npy", "a.npz"]), st.floats(0, 0.99))
def test_truncation_is_named(name, share):
    values = np.ones((9, 4), np.float32)
    whole = {
        "a.pkl": pickle.dumps(values),
        "a.npy": saved(np.save, values),
        "a.npz": saved(np.savez, values),
    }[name]
    with pytest.raises(UserError, match=f"{name}.*truncated"):
        parse_features(whole[: int(share * len(whole))], name)


def test_no_reader_runs_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    trap = np.array([Trap()])
    traps = {
        "a.pkl": pickle.dumps(Trap()),
        "a.npy": saved(np.save, trap),
        "a.npz": saved(np.savez, trap),
    }
    for name, content in (traps | {"a.pdparams": traps["a.pkl"]}).items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UserError, match="not allowed"):
            (read_weights if name == "a.pdparams" else read_features)(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_an_oversize_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.pkl").open("wb") as file:
        file.truncate(module.MAX_FEATURE_BYTES + 1)
    with pytest.raises(UserError, match="over the limit"):
        read_features(tmp_path / "a.pkl")


def test_streamed_features_are_an_ordinary_pickle(tmp_path):
    for frames in (3, 40_000):
        values = np.arange(frames * 4, dtype=np.float32).reshape(-1, 4)
        write_features(tmp_path / "a.pkl", np.array_split(values, 3), 12.5, "mine")
        assert np.array_equal(
            pickle.loads((tmp_path / "a.pkl").read_bytes())["image_feature"], values
        )
        assert read_features(tmp_path / "a.pkl").extractor == "mine"


@given(st.integers(1, 200), st.sampled_from([1e-9, 1, 1e12]), st.sampled_from([0, 1000]))
def test_packing_keeps_values_at_any_scale(frames, scale, offset):
    values = ((np.random.default_rng(frames).normal(size=(frames, 5)) + offset) * scale).astype(
        np.float32
    )
    packed = Packed.of(values, "a")
    padded = packed.read(np.arange(-2, frames + 3))
    assert np.abs(padded[2:-3] - values).max() < 0.02 * scale
    assert not padded[:2].any()
    assert not padded[-3:].any()
    assert np.abs(packed.mean - values.mean(axis=0, dtype=float)).max() < 0.02 * scale
    assert np.abs(packed.deviation - values.std(axis=0, dtype=float)).max() < 0.02 * scale


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e300])
def test_values_that_cannot_be_packed_are_refused(bad):
    values = np.zeros((99, 2))
    values[70, 1] = bad
    with pytest.raises(UserError, match=r"a\.pkl: frame 70"):
        Packed.of(values, "a.pkl")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = files.write_text(tmp_path / "a", "old")
    with pytest.raises(KeyboardInterrupt), files.atomic_file(path) as file:
        file.write(b"half of the new")
        raise KeyboardInterrupt
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]


def test_a_later_format_is_refused(tmp_path):
    path = files.write_json(tmp_path / "a.json", {"format": "export/99"})
    with pytest.raises(UserError, match="upgrade"):
        files.load_json(path, "export")
