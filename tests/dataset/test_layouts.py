"""Features as papers' pages hand them out, and rates that contradict them."""

import shutil

import numpy as np
import pytest

from pipeline.dataset.demo import generate
from pipeline.video.extract import FrameExtractor
from tests.dataset.samples import save, write_recording, write_set
from tests.helpers import FPS, WIDTH, tal, write_video


def in_two(rgb, flow, turn=lambda values: values):
    def store(data, name, values):
        save(data / rgb.format(name), turn(values[:, :4]))
        save(data / flow.format(name), turn(values[:-1, 4:]))

    return store


STORES = {
    "channels first": lambda data, name, values: save(data / name, values.T),
    "crops": lambda data, name, values: save(data / name, np.stack([values - 1, values + 1], 1)),
    "suffixes": in_two("{}_rgb", "{}_flow"),
    "folders": in_two("i3d/RGB/train/{}", "i3d/Flow/train/{}"),
    "both, channels first": in_two("rgb/{}-rgb", "flow/{}-flow", np.transpose),
    "rgb alone": lambda data, name, values: save(data / f"{name}_rgb", values),
}


def packed(index, name):
    return index.open(name).read(np.arange(index.videos[name].frames))


@pytest.mark.parametrize(
    ("layout", "lengths"), [*((own, (200, 240)) for own in STORES), ("channels first", (200, 200))]
)
def test_every_layout_gives_the_same_features(prepare, tmp_path, layout, lengths):
    videos = write_set(tmp_path / "data", lengths, STORES[layout])
    index = prepare(fps=FPS).index
    for name, values in videos.items():
        assert packed(index, name)[:199] == pytest.approx(values[:199], abs=0.01)


def test_an_archive_of_transposed_features_is_read_also_once_it_is_deleted(prepare, tmp_path):
    data = tmp_path / "data"
    videos = write_set(data, (200, 240), lambda _, name, own: save(tmp_path / "x" / name, own.T))
    shutil.make_archive(data / "features", "gztar", tmp_path / "x")
    assert packed(prepare(fps=FPS).index, "v1") == pytest.approx(videos["v1"], abs=0.01)
    (data / "features.tar.gz").unlink()
    assert prepare(fps=FPS).index.channels_first


@pytest.mark.parametrize("odd", ["v0", "v3"])
@pytest.mark.parametrize("usual", [np.asarray, np.transpose])
def test_one_file_the_other_way_round_is_refused(prepare, tmp_path, usual, odd):
    def store(data, name, values):
        save(data / name, usual(values).T if name == odd else usual(values))

    write_set(tmp_path / "data", (200, 240, 220, 230), store)
    problems = prepare(fps=FPS).problems
    assert f"{odd}.npy: its shape" in problems
    assert "1 problem in" in problems


def test_a_shape_that_fits_both_ways_is_asked_about(prepare, tmp_path):
    values, _ = write_recording(tmp_path / "data", 400, 400)
    save(tmp_path / "data/match", values[:, 0] + 9 * np.random.default_rng(0).random((512, 1)))
    assert "channels_first" in prepare(fps=FPS).problems
    assert prepare(fps=FPS, channels_first=True).index.width == 512


def test_one_streams_folder_can_be_the_data(tmp_path, capsys):
    write_set(tmp_path, (200, 240), in_two("rgb/{}", "flow/{}"))
    assert not tal("check", tmp_path / "rgb", labels=tmp_path / "labels.csv", fps=FPS)
    assert "4 wide" in capsys.readouterr().out


def test_a_missing_stream_is_named(prepare, tmp_path):
    write_set(tmp_path / "data", (200, 240, 220), STORES["suffixes"])
    (tmp_path / "data/v1_flow.npy").unlink()
    assert "v1_rgb.npy: the flow features of v1 are missing" in prepare(fps=FPS).problems


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda values: values.repeat(2, axis=0), "--set fps=20"),
        (lambda values: values[::2], "start after their video ends"),
    ],
)
@pytest.mark.parametrize("lengths", [(1000,), (400, 400, 400)])
def test_a_rate_that_contradicts_the_labels_is_refused(prepare, tmp_path, change, cause, lengths):
    write_set(tmp_path / "data", lengths, lambda data, name, own: save(data / name, change(own)))
    assert cause in prepare(fps=FPS).problems


def blank_video(path, frames, fps):
    write_video(path, [np.zeros((16, 16, 3), np.uint8)] * frames, fps)


def test_a_rate_that_contradicts_the_video_is_refused(prepare, tmp_path):
    write_set(tmp_path / "data", (200, 200))
    blank_video(tmp_path / "data/v1.mp4", 50, 5)
    assert "v1.npy: its 200 frames last 20.0 s at 10 fps, but its video lasts 10.0 s" in (
        prepare(fps=FPS).problems
    )


def test_frames_count_at_the_videos_rate_also_once_it_is_deleted(prepare, tmp_path):
    data = tmp_path / "data"
    for name in "ab":
        save(data / name, np.random.default_rng(ord(name)).random((40, WIDTH)))
        blank_video(data / f"{name}.mp4", 80, 20)
        (data / f"{name} strokes.csv").write_text("start_frame,end_frame\n20,50")
    for _ in range(2):
        assert prepare(fps=FPS).folds[0].train.truth["b"].bounds.tolist() == [[1, 2.5]]
        (data / "b.mp4").unlink(missing_ok=True)
    assert prepare(label_fps=25).folds[0].train.truth["b"].bounds.tolist() == [[0.8, 2]]


def test_a_line_a_frame_at_another_rate_is_refused(prepare, tmp_path):
    for name, frames in {"a": 100, "b": 150}.items():
        save(tmp_path / "data" / name, np.random.default_rng(frames).random((WIDTH, frames)))
        (tmp_path / f"data/{name}.txt").write_text("cut\n" * 20 + "SIL\n" * (2 * frames - 20))
    assert "label_fps" in prepare(fps=15).problems
    assert prepare(fps=15, label_fps=30).folds[0].train.truth["b"].ends == pytest.approx([2 / 3])


def test_the_demos_files_are_no_part_of_a_users_data(prepare, tmp_path):
    generate(tmp_path / "data", 2, 1, frames=300, width=4)
    write_set(tmp_path / "data", (200, 240))
    assert list(prepare(fps=FPS).index.videos) == ["v0", "v1"]


def test_check_lists_every_problem_and_what_it_understood(prepare, tmp_path):
    data = tmp_path / "data"
    write_set(data, (200,) * 4)
    (data / "v2.npy").rename(data / "two.npy")
    (data / "v3.npy").write_bytes(b"cut short")
    with (data / "labels.csv").open("a") as file:
        file.write("\nv0,3,,serve\nv0,9,8,serve\nv1,,,serve")
    outcome = prepare(fps=FPS)
    causes = [
        "5 problems",
        "line 22: the end is blank",
        "line 23: it ends at 8",
        "line 24",
        "v2",
        "v3",
    ]
    assert [cause for cause in causes if cause not in outcome.problems] == []
    facts = ["2 videos, 10 actions", "serve ", "'start' is in seconds", "v0, ", "6 wide, at 10 fps"]
    facts.append("not used: 1 video, such as two")
    assert [fact for fact in facts if fact not in outcome.shown] == []


def test_check_extracts_no_video_whole(filmed, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(FrameExtractor, "features", None)
    own = {"fps": FPS, "extract.model": filmed / "extractor/model"}
    assert not tal("check", filmed / "data", "--run", tmp_path / "new", **own)
    monkeypatch.setattr(FrameExtractor, "batches", None)
    assert not tal("check", filmed / "data", "--run", filmed / "run")
    assert capsys.readouterr().out.count("4 videos (no test set), 4 wide, at 10 fps") == 2
