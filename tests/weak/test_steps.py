import json

import numpy as np
import pytest

from pipeline import api
from pipeline.dataset.index import Index
from pipeline.formats.files import load_arrays
from pipeline.formats.labels import read_labels
from pipeline.training.history import read_log
from tests.helpers import TINY, tal, train_weak, write_json, write_pickle

SMALL = {
    "network.hidden": 16,
    "network.dropout": 0.1,
    "train.epochs": 4,
    "train.steps_per_epoch": 8,
    "train.batch_size": 3,
    "train.learning_rate": 0.02,
}


def clip(number):
    values, start = np.random.default_rng(number).normal(0, 0.1, (40, 6)), 3 + 2 * number
    values[:, 5] += 1
    values[start : start + 10, [number % 3, 5]] += 2, -1
    return values.astype(np.float32), start, "abc"[number % 3]


def write_clips(folder, timed):
    rows = ["video,start,end,label,subset"]
    for number in range(12):
        values, start, label = clip(number)
        write_pickle(folder / f"v{number}.pkl", values, fps=1)
        times = f"{start},{start + 10}" if number >= 9 or timed else ","
        rows.append(f"v{number},{times},{label},{'test' if number >= 9 else 'train'}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


@pytest.mark.parametrize("recipe", ["default", "affinity"])
def test_it_localizes_without_ever_reading_training_times(tmp_path, recipe):
    weights = []
    for timed in (True, False):
        data, run = write_clips(tmp_path / f"data{timed}", timed), tmp_path / f"run{timed}"
        train_weak(data, run, recipe, SMALL | {"device": TINY["device"]})
        weights.append(load_arrays(run / "train/fold0/best.npz", "checkpoint")[0])
    assert all(np.array_equal(weights[0][name], values) for name, values in weights[1].items())
    assert recipe == "default" or weights[0]["memory.scores"].min() > 0
    assert json.loads((run / "export/validation/metrics.json").read_text())["map"] > 80

    assert tal("weak", "predict", data / "v10.pkl", "--run", run, "--out", tmp_path / "p.json") == 0
    assert json.loads((tmp_path / "p.json").read_text())["results"]["v10"][0]["label"] == "b"
    assert tal("report", "--run", run) == 0
    assert "t-SNE" in (run / "report.html").read_text()
    labelling = "weak", "label", "--run", run, "--out", tmp_path / "made.json"
    assert [tal(*labelling), tal(*labelling)] == [0, 2]  # it never replaces labels
    assert read_labels(tmp_path / "made.json").videos["v4"].actions.labels.tolist() == ["b"]
    api.run_stages(
        ["split", "instances", "features"],
        data,
        tmp_path / "bmn",
        settings={"labels": tmp_path / "made.json"},
    )
    assert not (tmp_path / "bmn/split/fold0/validation.json").exists()  # all labels are a model's
    assert len(Index.load(tmp_path / "bmn/features").videos) == 9


def objects(items):
    array = np.empty(len(items), object)
    for position, item in enumerate(items):
        array[position] = item
    return array


def test_both_thumos_layouts_give_one_result(tmp_path):
    clips, names = [clip(number) for number in range(6)], [f"video_{number}" for number in range(6)]
    times, labels = [[[0.64 * c[1], 0.64 * (c[1] + 10)]] for c in clips], [[c[2]] for c in clips]
    arrays = {
        "Thumos14reduced-I3D-JOINTFeatures": objects([c[0] for c in clips]),
        "segments": objects(times),
    }
    arrays |= {
        "labels": objects(labels),
        "labels_all": objects(labels),
        "videoname": np.array(names, "S"),
    }
    (tmp_path / "joint").mkdir()
    for name, values in (
        arrays | {"subset": np.array([b"validation"] * 3 + [b"test"] * 3)}
    ).items():
        np.save(tmp_path / "joint" / name, values)
    database = {}
    for number, name in enumerate(names):
        subset = "train" if number < 3 else "test"
        database[name] = {
            "subset": subset,
            "annotations": [{"segment": times[number][0], "label": labels[number][0]}],
        }
        (tmp_path / "apart" / subset).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "apart" / subset / name, clips[number][0])
    write_json(tmp_path / "apart/gt.json", {"database": database})
    for layout in ("joint", "apart"):
        train_weak(
            tmp_path / layout,
            tmp_path / f"{layout}-run",
            "thumos14",
            SMALL | {"train.steps_per_epoch": 2},
        )
    joint, apart = (
        (tmp_path / f"{layout}-run/export/validation/detections.json").read_text()
        for layout in ("joint", "apart")
    )
    assert joint == apart
    assert "label" in joint

    def rescored():
        run = train_weak(tmp_path / "joint", tmp_path / "joint-run").folder
        return json.loads((run / "export/validation/metrics.json").read_text())["map"]

    before = rescored()
    np.save(tmp_path / "joint/segments", objects([[[own[0][0], own[0][1] + 4]] for own in times]))
    assert 0 < rescored() != before
    (tmp_path / "joint/Ambiguous_test.txt").write_text("video_3 0 99\nvideo_4 0 99\nvideo_5 0 99")
    assert rescored() == 0


@pytest.mark.parametrize(
    "switches",
    [
        {"modules": "base"},
        {"distance": "cosine", "intra": "self", "memory_update": "direct", "test_branches": "all"},
        {
            "distance": "l2",
            "intra": "temporal_only",
            "memory_update": "momentum",
            "memory_slots": 50,
        },
    ],
)
def test_the_ablations_train_and_export(tmp_path, switches):
    changes = SMALL | {"train.steps_per_epoch": 2, "network": switches}
    train_weak(write_clips(tmp_path / "data", True), tmp_path / "run", "affinity", changes)
    losses = [row["loss"] for row in read_log(tmp_path / "run/train/fold0")]
    assert losses[1] < losses[0]


@pytest.mark.parametrize(("fps", "frames"), [(25, 8), (1.5625, 1)])
def test_features_that_are_snippets_already_are_not_pooled(tmp_path, fps, frames):
    for name in "ab":
        write_pickle(tmp_path / f"data/{name}.pkl", np.eye(800, 4, dtype=np.float32), fps=fps)
    (tmp_path / "data/labels.csv").write_text("video,label\na,x\nb,x")
    train_weak(tmp_path / "data", tmp_path / "run", changes={"train.epochs": 0})
    assert api.load_model(tmp_path / "run").card.blueprint.frames_per_snippet == frames
