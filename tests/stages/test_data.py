"""Stages 1 to 3 on data as users have it."""

import json
import shutil
import tarfile
from types import SimpleNamespace

import numpy as np
import pytest

from pipeline import api
from pipeline.core.errors import UserError
from pipeline.dataset.index import Index
from pipeline.formats import archives
from pipeline.runs.folds import folds_of
from pipeline.runs.paths import STAGES, RunPaths
from tests.helpers import (
    LABELS,
    TEST,
    TRAIN,
    WIDTH,
    easy_video,
    python,
    tal,
    write_json,
    write_pickle,
)

FIRST = "比赛 0_v1.2"


def prepare(data, run, **settings):
    api.run_stages(STAGES[:3], data, run, "default", settings)
    return Index.load(run / "features")


def digests(index):
    return {name: entry.digest for name, entry in index.videos.items()}


def pack_archives(data):
    for number, name in enumerate((TRAIN, TEST)):
        (data / f"data{number}").mkdir()
        with tarfile.open(data / f"data{number}" / f"{name}.tar.gz", "w:gz") as archive:
            archive.add(data / name, name)


def test_archives_folders_and_both_give_the_same_features(data, tmp_path, monkeypatch):
    expected = prepare(data, tmp_path / "a")
    pack_archives(data)
    next((data / TEST).iterdir()).unlink()  # an unpacking that was cut short
    assert digests(prepare(data, tmp_path / "b")) == digests(expected)
    shutil.rmtree(data / TRAIN)
    shutil.rmtree(data / TEST)
    assert digests(prepare(data, tmp_path / "c")) == digests(expected)
    monkeypatch.setattr(archives, "members", None)  # a neighbour need not open them again
    assert prepare(data, tmp_path / "d").test_videos == expected.test_videos
    assert all(path.stat().st_nlink > 1 for path in (tmp_path / "d/features").glob("*.npy"))


def test_packed_features_outlive_deleted_inputs(data, tmp_path):
    before = prepare(data, tmp_path / "run")
    shutil.rmtree(data / TRAIN)
    write_pickle(data / "Features_competition_test_B/new.pkl", easy_video(7)[0])
    after = prepare(data, tmp_path / "run")
    assert after.test_videos == ("new",)
    assert np.array_equal(after.open(FIRST).codes, before.open(FIRST).codes)
    assert prepare(data, tmp_path / "run", test_set="A").test_videos == before.test_videos


def test_packing_takes_under_half_of_the_pickles(data, tmp_path):
    for path in data.rglob("*.pkl"):
        write_pickle(path, np.ones((200, 256), np.float32))
    prepare(data, tmp_path / "run")
    packed = sum(path.stat().st_size for path in (tmp_path / "run/features").iterdir())
    assert packed < sum(path.stat().st_size for path in data.rglob("*.pkl")) / 2


def test_an_archive_writes_nowhere_and_a_truncated_one_is_named(data, tmp_path):
    path = data / "Features_competition_test_B.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        archive.add(next((data / TEST).iterdir()), "../../escape.pkl")
    assert prepare(data, tmp_path / "run").test_videos == ("escape",)
    assert not list(tmp_path.parent.glob("**/escape*"))
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(UserError, match=r"tar\.gz.*truncated"):
        prepare(data, tmp_path / "run")


@pytest.mark.parametrize(
    ("place", "values", "fields", "cause"),
    [
        (f"{TRAIN}/{FIRST}.pkl", None, {}, "missing"),
        (f"{TRAIN}/{FIRST}.pkl", np.ones((WIDTH, 200)), {}, "transposed"),
        (f"{TEST}/t.pkl", np.ones((WIDTH, 200)), {}, "transposed"),
        (f"{TEST}/t.pkl", np.full((9, WIDTH), np.nan), {}, "non-finite"),
        (f"{TEST}/t.pkl", np.ones((0, WIDTH)), {}, "shape"),
        (f"{TRAIN}/{FIRST}.pkl", np.ones((200, 9)), {}, "width is 9"),
        (f"{TRAIN}/{FIRST}.pkl", np.ones((100, WIDTH)), {}, "100 frames"),
        (f"{TRAIN}/{FIRST}.pkl", np.ones((200, WIDTH)), {"fps": 30}, "30 fps"),
        (f"{TEST}/t.pkl", np.ones((200, WIDTH)), {"extractor": "other"}, "extractor"),
        (f"{TEST}/{FIRST}.pkl", np.ones((200, WIDTH)), {}, "duplicate"),
    ],
)
def test_mistakes_stop_the_run_and_show_in_check(
    data, tmp_path, capsys, place, values, fields, cause
):
    write_pickle(data / place, values, **fields)
    if values is None:
        (data / place).unlink()
    for command in (["run", "--data", data, "--run", tmp_path / "run"], ["check", data]):
        assert tal(*command) == 2
        message = capsys.readouterr().err.replace(str(tmp_path), "")
        assert cause in message
        assert (data / place).name in message
    assert not (tmp_path / "run/train").exists()


def test_a_full_disk_is_refused_before_writing(data, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(UserError, match="free"):
        prepare(data, tmp_path / "run")
    assert not list((tmp_path / "run/features").iterdir())


def test_csv_labels_take_lengths_from_the_features(data, tmp_path):
    entries = json.loads((data / LABELS).read_text())["gts"]
    rows = [f"{e['url']},{a['start_id']},{a['end_id']}" for e in entries for a in e["actions"]]
    (data / "mine.csv").write_text("\n".join(["video,start,end", *rows]))
    with pytest.raises(UserError, match="fps=N"):
        prepare(data, tmp_path / "run", labels="mine.csv")
    prepare(data, tmp_path / "run", labels="mine.csv", fps=10)
    labelled = folds_of(RunPaths(tmp_path / "run"), 1)[0].labelled
    assert (labelled.action_count, labelled.videos[FIRST].frames) == (len(rows), 200)


def test_folds_keep_groups_whole_and_validate_each_video_once(data, tmp_path):
    labels = json.loads((data / LABELS).read_text())
    for number, entry in enumerate(labels["gts"]):
        entry["url"] = f"take{number}_player{number % 4}.mp4"
    write_json(data / LABELS, labels)
    api.run_stages(
        ["split"], data, tmp_path / "run", settings={"folds": 3, "group_pattern": r"player\d"}
    )
    folds = folds_of(RunPaths(tmp_path / "run"), 3)
    assert sorted(name for fold in folds for name in fold.validation.videos) == sorted(
        folds[0].labelled.videos
    )
    for fold in folds:
        assert not {name[-1] for name in fold.train.videos} & {
            name[-1] for name in fold.validation.videos
        }


def test_data_commands_do_not_import_paddle(data, tmp_path):
    program = f"""
import sys
from pipeline.commands import main
options = ["--data", {str(data)!r}, "--run", {str(tmp_path / "run")!r}]
codes = [main([stage, *options]) for stage in {STAGES[:3]}]
sys.exit(any(codes) or main(["check", {str(data)!r}]) or "paddle" in sys.modules)"""
    assert python("-c", program).returncode == 0


def test_rank12_windows_on_the_real_labels(shared, tmp_path):
    real = json.loads((shared / "table-tennis/boundaries_728.json").read_text())
    entries = [
        {
            "url": url,
            "total_frames": 9000,
            "actions": [
                dict(zip(("start_id", "end_id"), a["segment"], strict=True))
                for a in video["annotations"]
            ],
        }
        for url, video in real.items()
    ]
    write_json(tmp_path / "data/labels.json", {"fps": 25, "gts": entries})
    api.run_stages(STAGES[:2], tmp_path / "data", tmp_path / "run", "rank12")
    videos = json.loads((tmp_path / "run/instances/instances.json").read_text())["videos"]
    count = sum(len(video["windows"]) for video in videos.values())
    assert count == pytest.approx(19_787, rel=0.01)
    api.run_stages(STAGES[:2], shared / "table-tennis", tmp_path / "other")
    assert folds_of(RunPaths(tmp_path / "other"), 1)[0].labelled.action_count == 1864


def test_a_duration_catches_a_wrong_fps(data, tmp_path):
    entry = {"duration": 20, "annotations": [{"segment": [1, 2]}]}
    write_json(data / "gt.json", {"database": {FIRST: entry, "比赛 1_v1.2": entry}})
    assert prepare(data, tmp_path / "run", labels="gt.json").fps == 10
    with pytest.raises(UserError, match="500 frames at 25 fps"):
        prepare(data, tmp_path / "run", labels="gt.json", fps=25)
