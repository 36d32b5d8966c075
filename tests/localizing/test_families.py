"""The contract that every localizer family meets, from the interface alone."""

import json
import re
import shutil
from unittest.mock import Mock

import numpy as np
import pytest

from pipeline import api
from pipeline.families import LOCALIZERS, read_run
from pipeline.formats.labels import read_labels
from pipeline.runs.paths import RunPaths
from pipeline.training import history
from tests.helpers import BRIEF, LABELS, TEST, TINY, TRAIN, easy_video, tal, write_data, write_json

SMALL = {
    "bmn": TINY,
    "weak": {
        "frames_per_snippet": 1,
        "network.hidden": 16,
        "network.dropout": 0.1,
        "train.epochs": 3,
        "train.steps_per_epoch": 8,
        "train.batch_size": 3,
        "train.learning_rate": 0.03,
    },
}


@pytest.fixture(scope="module", params=list(LOCALIZERS))
def trained(request, tmp_path_factory, device):
    folder, family = tmp_path_factory.mktemp(request.param), request.param
    settings = SMALL[family] | {"device": device, "folds": 2}
    result = api.run(
        write_data(folder / "data", 6, one_class=True), folder / "run", None, settings, family
    )
    return folder / "data", RunPaths(folder / "run"), result


def test_it_scores_every_video_out_of_fold_and_submits(trained):
    data, run, result = trained
    scored = api.evaluate(data / LABELS, run.validation.proposals, 20)
    assert scored.missing_videos == 0
    assert 0 < result.validation_interval[0] <= result.validation_auc
    assert api.evaluate(data / "answers.json", run.submission_zip, 20).auc > 10
    assert api.evaluate(data / "answers.json", run.detections).map > 0
    assert tal("report", "--run", run.root) == 0


def test_a_copied_export_predicts_what_was_submitted(trained, tmp_path):
    data, run, _ = trained
    export, out = shutil.copytree(run.export, tmp_path / "copy"), tmp_path / "out.json"
    assert tal("predict", data / TEST, "--run", export, "--out", out) == 0
    assert out.read_text() == run.submission_json.read_text()


def test_it_joins_an_ensemble_with_another_family(trained, finished, tmp_path):
    data, run, _ = trained
    assert tal("ensemble", run.root, finished / "run", "--out", tmp_path / "both.zip") == 0
    assert api.evaluate(data / "answers.json", tmp_path / "both.zip", 20).auc > 40


def test_it_resumes_to_the_same_result_and_refits(trained, tmp_path, monkeypatch):
    _, whole, _ = trained
    run = RunPaths(shutil.copytree(whole.root, tmp_path / "run"))
    shutil.rmtree(run.train / "fold1")
    with monkeypatch.context() as patch:
        patch.setattr(history, "write_log", Mock(side_effect=[None, KeyboardInterrupt]))
        assert tal("run", "--run", run.root) == 130
    assert tal("run", "--run", run.root) == 0
    assert run.submission_zip.read_bytes() == whole.submission_zip.read_bytes()
    assert tal("run", "--run", run.root, refit=True) == 0
    assert list(read_run(run.root).card.members) == ["refit"]


def test_it_fine_tunes_from_its_own_run_on_other_classes(trained, tmp_path, capsys):
    data, whole, _ = trained
    run, labels = shutil.copytree(whole.root, tmp_path / "run"), tmp_path / "four.json"
    content = json.loads((data / LABELS).read_text())
    for video in content["gts"]:
        for number, action in enumerate(video["actions"]):
            action.update(label_ids=[number % 4], label_names=["abcd"[number % 4]])
    write_json(labels, content)
    changes = {"labels": labels, "train.initial_weights": run, "folds": 1, "train.epochs": 1}
    assert tal("run", "--run", run, **changes) == 0
    assert re.search(r"kept \d+ of \d+ weights; the classes differ", capsys.readouterr().out)
    assert read_run(run).card.blueprint.classes == tuple("abcd")


def test_it_is_compared_with_another_family_on_what_they_share(
    trained, tmp_path, capsys, eager_exports
):
    data, run, _ = trained
    other = api.run(data, tmp_path / "other", settings=BRIEF | {"validation_share": 0.5})
    capsys.readouterr()
    assert tal("compare", run.root, other.folder) == 0
    printed = capsys.readouterr().out
    assert "On the 3 validation videos" in printed
    assert re.search(rf"other +{other.validation_auc:.2f} +[+-].* to ", printed)
    assert re.search(r"\nfolds +2 +1\s*\n", printed)


def test_its_pseudo_labels_are_marked_and_never_reach_validation(trained, tmp_path, eager_exports):
    data, whole, _ = trained
    data, run = shutil.copytree(data, tmp_path / "data"), RunPaths(tmp_path / "run")
    for name, seed in (("unlabelled", 50), ("a copy of a labelled one", 0)):
        np.save(data / TRAIN / f"{name}.npy", easy_video(seed, one_class=True)[0])
    changes = {"pseudo_label": True, "folds": 1, "validation_share": 0.2}
    result = api.run(data, run.root, whole.settings, changes, read_run(whole.root).card.model)
    made = read_labels(run.model_labels("fold0-teacher")).videos
    assert set(made) == {"unlabelled", *(f"比赛 {number}_v1.2" for number in (100, 101, 102))}
    assert all(video.model_made for video in made.values())
    assert made["unlabelled"].classes == ["拉"]
    assert list(read_run(run.root).found) == ["比赛 0_v1.2"]
    assert api.evaluate(data / "answers.json", result.submission, 20).auc > 10
