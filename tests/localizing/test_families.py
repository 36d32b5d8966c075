"""The contract that every localizer family meets, from the interface alone."""

import json
import re
import shutil
from unittest.mock import Mock

import pytest

from pipeline import api
from pipeline.families import LOCALIZERS, read_card
from pipeline.runs.paths import RunPaths
from pipeline.training import history
from tests.helpers import TINY, tal, write_data, write_json

SMALL = {
    "bmn": TINY,
    "weak": {
        "frames_per_snippet": 1,
        "network.hidden": 16,
        "network.dropout": 0.1,
        "train.epochs": 3,
        "train.steps_per_epoch": 8,
        "network.modules": "base",
        "train.batch_size": 3,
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
    scored = api.evaluate(data / "label_cls14_train.json", run.validation.proposals, 20)
    assert scored.missing_videos == 0
    assert 0 < result.validation_interval[0] <= result.validation_auc
    assert api.evaluate(data / "answers.json", run.submission_zip, 20).auc > 10
    assert api.evaluate(data / "answers.json", run.detections).map > 0
    assert tal("report", "--run", run.root) == 0


def test_a_copied_export_predicts_what_was_submitted(trained, tmp_path):
    data, run, _ = trained
    export, out = shutil.copytree(run.export, tmp_path / "copy"), tmp_path / "out.json"
    assert tal("predict", data / "Features_competition_test_A", "--run", export, "--out", out) == 0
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
    assert list(read_card(run.root).members) == ["refit"]


def test_it_fine_tunes_from_its_own_run_on_other_classes(trained, tmp_path, capsys):
    data, whole, _ = trained
    run, labels = shutil.copytree(whole.root, tmp_path / "run"), tmp_path / "four.json"
    content = json.loads((data / "label_cls14_train.json").read_text())
    for video in content["gts"]:
        for number, action in enumerate(video["actions"]):
            action.update(label_ids=[number % 4], label_names=["abcd"[number % 4]])
    write_json(labels, content)
    changes = {"labels": labels, "train.initial_weights": run, "folds": 1, "train.epochs": 1}
    assert tal("run", "--run", run, **changes) == 0
    assert re.search(r"kept \d+ of \d+ weights; the classes differ", capsys.readouterr().out)
    assert read_card(run).blueprint.classes == tuple("abcd")
