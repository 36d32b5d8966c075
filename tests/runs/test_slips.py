"""Ordinary slips lose no file, leave no stale figure, and end in a message."""

import json
import os
import shutil

import numpy as np
import paddle
import pytest

from pipeline import api
from pipeline.dataset import demo
from pipeline.dataset.index import Index
from pipeline.formats.files import load_arrays
from pipeline.runs.folds import folds_of
from pipeline.runs.paths import STAGES, RunPaths
from pipeline.training.history import read_log
from pipeline.training.loop import Trainer
from tests.helpers import (
    BRIEF,
    LABELS,
    TEST,
    TINY,
    TRAIN,
    WIDTH,
    delete_downloads,
    easy_video,
    swap_unnoticeably,
    tal,
    write_data,
    write_json,
    write_pickle,
)

SMALL_CLASSIC = {"windows.durations": 16, "network.map_convs": 0}
pytestmark = pytest.mark.usefixtures("eager_exports")


@pytest.fixture
def run(data, tmp_path):
    api.run(data, tmp_path / "run", settings=BRIEF | {"device": TINY["device"]})
    return RunPaths(tmp_path / "run")


def packed(run):
    return {name: own.digest for name, own in Index.load(run.features).videos.items()}


def refusal(capsys, *words, **settings):
    capsys.readouterr()
    assert tal(*words, **settings) == 2
    return capsys.readouterr().err


def shift_an_action(data):
    content = json.loads((data / LABELS).read_text())
    content["gts"][0]["actions"][0]["end_id"] += 0.3
    write_json(data / LABELS, content)


@pytest.mark.parametrize("slip", ["another data folder", "a renamed folder", "skip_missing"])
def test_the_only_copy_of_the_features_survives(run, data, tmp_path, slip):
    before, submission = packed(run), run.submission_zip.read_bytes()
    delete_downloads(data)
    if slip == "another data folder":
        other = write_data(tmp_path / "other", 4)
        shutil.rmtree(other / TEST)
        assert tal("run", "--run", run.root, "--data", other) == 0
        assert Index.load(run.features).test_videos == ()
    elif slip == "a renamed folder":
        data = data.rename(tmp_path / "renamed")
    assert tal("run", "--run", run.root, "--data", data, skip_missing=slip == "skip_missing") == 0
    assert (packed(run), run.submission_zip.read_bytes()) == (before, submission)


def test_other_features_under_the_same_names_inherit_no_test_set(run, data):
    delete_downloads(data)
    for seed in range(8):
        write_pickle(data / TRAIN / f"比赛 {seed}_v1.2.pkl", -easy_video(seed)[0])
    assert tal("run", "--run", run.root) == 0
    assert Index.load(run.features).test_videos == ()


def test_only_clean_deletes_what_is_no_longer_used(run, data):
    shutil.rmtree(data / TEST)
    write_pickle(data / "Features_competition_test_B/new.pkl", easy_video(50)[0])
    assert tal("run", "--run", run.root, seed=1) == 0
    assert (len(list(run.features.glob("*.ranges.npy"))), run.shelf.is_dir()) == (12, True)
    assert tal("clean", "--run", run.root) == 0
    assert (len(list(run.features.glob("*.ranges.npy"))), run.shelf.is_dir()) == (9, False)
    delete_downloads(data)
    assert tal("run", "--run", run.root) == 0


def test_an_output_replaces_nothing_but_an_earlier_result(run, data, tmp_path, capsys):
    export = shutil.copytree(run.export, tmp_path / "copied")
    (sheet := tmp_path / "labels.csv").write_text("video,start,end,label\na,1,2,b\n")
    (subtitles := tmp_path / "film.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nHello\n")
    predict = "predict", next((data / TEST).iterdir()), "--run", run.root, "--out"
    precious = [data / LABELS, run.export / "model.json", export / "model.json", run.submission_zip]
    for path in [*precious, sheet, subtitles]:
        content = path.read_bytes()
        assert path.name in refusal(capsys, *predict, path)
        assert path.name in refusal(capsys, "ensemble", run.root, "--out", path)
        assert path.read_bytes() == content
    for name in ("a.json", "a.zip", "a.csv", "a.srt"):
        assert [tal(*predict, tmp_path / name) for _ in range(2)] == [0, 0]


def test_a_folder_of_data_never_becomes_a_run(data, tmp_path, capsys):
    elsewhere = write_pickle(tmp_path / "elsewhere/deep/a.pkl", np.ones((5, 5))).parents[1]
    notes = write_json(data / "notes/a.json", {}).parent
    for folder in (data / TEST, elsewhere, notes):
        assert "not a run folder" in refusal(capsys, "split", "--data", data, "--run", folder)
        assert not list(folder.glob(".*"))
    assert tal("split", "--data", data, "--run", data / "new") == 0


def test_fine_tuning_from_the_runs_own_checkpoint_happens_once(run):
    checkpoint = run.checkpoint("fold0")
    start = load_arrays(checkpoint, "checkpoint")[0]
    tuning = {"train.initial_weights": checkpoint, "train.learning_rate": 1e-4, "seed": 1}
    assert tal("train", "--run", run.root, **tuning) == 0
    tuned = checkpoint.read_bytes()
    moved = [
        np.abs(own - start[k]).max() for k, own in load_arrays(checkpoint, "checkpoint")[0].items()
    ]
    assert 0 < max(moved) < 0.01
    assert tal("run", "--run", run.root, **tuning) == 0
    assert checkpoint.read_bytes() == tuned


def test_swapped_files_of_one_size_and_date_are_noticed(run, data, tmp_path):
    before, (first, second, _) = packed(run), sorted((data / TEST).iterdir())
    swap_unnoticeably(first, second)
    for paths in (RunPaths(tmp_path / "sibling"), run):
        api.run_stages(STAGES[:3], data, paths.root)
        assert packed(paths) == before | {
            first.stem: before[second.stem],
            second.stem: before[first.stem],
        }


def test_after_a_partial_rerun_nothing_mixes_old_and_new(run, data, tmp_path, capsys):
    shift_an_action(data)
    assert "split stage is out of date" in refusal(capsys, "train", "--run", run.root)
    assert tal("split", "--run", run.root) == 0
    predict = "predict", data / TEST, "--out", tmp_path / "out.json", "--run"
    ensemble = "ensemble", "--out", tmp_path / "out.zip"
    for command in (("report", "--run"), predict, ensemble):
        assert "out of date" in refusal(capsys, *command, run.root)
    assert tal(*predict, run.export) == 0


def test_a_stage_refuses_changed_features(run, data, capsys):
    write_pickle(next((data / TRAIN).iterdir()), easy_video(77)[0])
    assert "out of date" in refusal(capsys, "train", "--run", run.root)


def test_the_decoder_has_no_say_in_the_checkpoint(data, tmp_path):
    settings = BRIEF | {"train.epochs": 2}
    other = {"decode.method": "soft_nms", "decode.limits": "0,0"}
    logs = []
    for name, changes in (("a", {}), ("b", other)):
        api.run_stages(
            STAGES[:4], data, tmp_path / name, "rank12", SMALL_CLASSIC | settings | changes
        )
        logs.append([row["score"] for row in read_log(tmp_path / name / "train/fold0")])
    assert logs[0] == logs[1]


@pytest.mark.parametrize(
    "mistake", [{"folds": 50}, {"labels": "nothing.csv"}, {"train.initial_weights": "no.npz"}]
)
def test_a_failed_command_is_forgotten(run, data, tmp_path, capsys, mistake):
    submission, settings = run.submission_zip.read_bytes(), run.settings.read_text()
    (tmp_path / "empty").mkdir()
    for folder in ("empty", "nowhere"):
        refusal(capsys, "run", "--run", run.root, "--data", tmp_path / folder)
    # As make does it: the stages that do not read the setting succeed.
    assert any(tal(stage, "--run", run.root, **mistake) == 2 for stage in STAGES)
    assert run.settings.read_text() == settings
    assert tal("report", "--run", run.root) == 0
    assert tal("run", "--run", run.root) == 0
    assert run.submission_zip.read_bytes() == submission


def test_a_failed_first_command_is_forgotten_too(data, tmp_path):
    assert tal("split", "--data", data, "--run", tmp_path / "run", folds=50) == 2
    assert tal("split", "--data", data, "--run", tmp_path / "run") == 0


@pytest.mark.parametrize("settings", [{}, {"folds": 3}, {"group_pattern": r"\d+|match"}])
def test_a_copy_of_a_video_stays_on_its_side(data, tmp_path, settings):
    content = json.loads((data / LABELS).read_text())
    original = content["gts"][0]
    write_json(data / LABELS, content | {"gts": [*content["gts"], original | {"url": "match (1)"}]})
    np.save(data / TRAIN / "match (1).npy", easy_video(0)[0])
    api.run_stages(["split"], data, tmp_path / "run", settings=settings)
    for fold in folds_of(RunPaths(tmp_path / "run"), settings.get("folds", 1)):
        assert ("match (1)" in fold.train.videos) == ("比赛 0_v1.2" in fold.train.videos)


def test_a_copy_of_a_given_validation_video_does_not_train(tmp_path):
    for name, seed in (("a", 0), ("b", 1), ("b (1)", 1)):
        write_pickle(tmp_path / f"data/{name}.pkl", easy_video(seed)[0], fps=10)
    rows = "video,start,end,subset\na,1,2,train\nb,1,2,validation\nb (1),1,2,train"
    (tmp_path / "data/labels.csv").write_text(rows)
    api.run_stages(["split"], tmp_path / "data", tmp_path / "run")
    assert list(folds_of(RunPaths(tmp_path / "run"), 1)[0].train.videos) == ["a"]


def test_labels_that_a_model_made_never_validate(data, tmp_path):
    content = json.loads((data / LABELS).read_text())
    for own in (2, 0):
        for position, video in enumerate(reversed(content["gts"])):
            video["model_made"] = position >= own
        write_json(data / LABELS, content)
        result = api.run(data, tmp_path / "run", settings=BRIEF)
        [fold] = folds_of(RunPaths(result.folder), 1)
        assert list(fold.validation.videos) == [f"比赛 {n}_v1.2" for n in range(8 - own, 8)]
        assert (result.validation_auc is None) == (own == 0)


def test_the_demo_keeps_apart_from_users_data(data, tmp_path, capsys):
    assert "must not mix" in refusal(capsys, "demo", "--data", data, "--run", tmp_path / "run")
    demo.generate(data / "demo", train=2, test=1, frames=600, width=WIDTH)
    api.run_stages(STAGES[:3], data, tmp_path / "run")
    assert len(packed(RunPaths(tmp_path / "run"))) == 11


def test_an_unreadable_folder_is_named(data, tmp_path, monkeypatch, capsys):
    scandir = os.scandir

    def guarded(path):  # permissions do not hold for root, who often runs the tests
        if str(path).endswith(TEST):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    message = refusal(capsys, "run", "--data", data, "--run", tmp_path / "run")
    assert f"{TEST}: this folder cannot be read" in message


def test_a_gbk_name_is_explained_in_the_data_and_harmless_above_it(data, tmp_path, capfd):
    name = os.fsdecode("比赛".encode("gbk"))
    data, run = data.rename(tmp_path / name), tmp_path / f"run {name}"
    assert tal("run", "--data", data, "--run", run, **BRIEF) == 0
    assert [tal("run", "--run", run), tal("report", "--run", run)] == [0, 0]
    path = write_pickle(data / TEST / f"{name}.pkl", easy_video(9)[0])
    assert "not UTF-8" in refusal(capfd, "run", "--run", run)
    assert "not UTF-8" in refusal(capfd, "predict", path, "--run", run, "--out", tmp_path / "a.csv")


def test_a_report_needs_results(data, tmp_path, capsys):
    assert tal("split", "--data", data, "--run", tmp_path / "run") == 0
    for folder in (tmp_path / "run", tmp_path / "nowhere"):
        assert "no exported model" in refusal(capsys, "report", "--run", folder)


def test_running_out_of_memory_is_one_message(data, tmp_path, monkeypatch, capsys):
    for ask in (np.zeros, paddle.zeros):
        monkeypatch.setattr(Trainer, "fit", lambda *_, ask=ask: ask([2**25, 2**25]))
        assert "out of memory" in refusal(
            capsys, "run", "--data", data, "--run", tmp_path / "run", **BRIEF
        )
