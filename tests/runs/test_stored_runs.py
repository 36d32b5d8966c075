"""Runs stored by the first release open whole, although their downloads are deleted.

version-1.tar.xz holds what commit ad6f4e3 made of this suite's generated data: finished runs, a
run stopped after its first epoch, and in `expected/` what that release predicted.
"""

import json
import re
import tarfile
from pathlib import Path

import pytest

from pipeline import api
from pipeline.bmn.settings import Settings
from pipeline.core.errors import UserError
from pipeline.formats.recipes import load_settings
from pipeline.formats.submission import read_submission
from pipeline.training.history import read_log
from tests.helpers import easy_video, tal

VIDEO = "比赛 100_v1.2"


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("version-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def assert_same_rows(found, expected):
    """Another processor rounds otherwise, which may swap the least likely rows."""
    best = expected[:5]
    assert len(found) == pytest.approx(len(expected), abs=1)
    assert found[:5].bounds.tolist() == best.bounds.tolist()
    assert found[:5].labels.tolist() == best.labels.tolist()
    assert found[:5].scores == pytest.approx(best.scores, rel=1e-2)


@pytest.mark.parametrize("name", ["default", "rank12", "weak"])
def test_a_localizer_predicts_the_same_and_carries_on_without_training(stored, name):
    run, checkpoint = stored / name, stored / name / "train/fold0/best.npz"
    expected = {
        rows: read_submission(stored / f"expected/{name}-{rows}.json")[VIDEO]
        for rows in ("proposals", "detections")
    }
    found = api.load_model(run).predict(easy_video(100)[0])
    for rows, own in expected.items():
        assert_same_rows(getattr(found, rows), own)
    assert tal("report", "--run", run) == 0

    written = checkpoint.stat().st_mtime_ns
    command = ["weak", "train"] if name == "weak" else ["run"]
    assert tal(*command, "--data", stored / "data", "--run", run) == 0
    assert checkpoint.stat().st_mtime_ns == written
    assert_same_rows(read_submission(run / "submission.zip")[VIDEO], expected["proposals"])
    assert_same_rows(read_submission(run / "detections.json")[VIDEO], expected["detections"])


def test_a_shelved_model_is_restored_and_an_interrupted_one_resumes(stored):
    [shelved] = stored.glob("default/replaced/*/fold0/best.npz")
    weights = shelved.read_bytes()
    assert tal("train", "--data", stored / "data", "--run", stored / "default", seed=1) == 0
    assert (stored / "default/train/fold0/best.npz").read_bytes() == weights
    assert not shelved.exists()

    folder = stored / "interrupted/train/fold0"
    [first] = read_log(folder)
    assert tal("train", "--data", stored / "data", "--run", stored / "interrupted") == 0
    resumed, whole = read_log(folder), read_log(next(stored.glob("default/replaced/*/fold0")))
    assert resumed[0] == first
    assert resumed[1]["loss"] == pytest.approx(whole[1]["loss"], rel=0.02)


def test_a_classifier_predicts_the_same_and_stays_finished(stored, capsys):
    run = stored / "two-stream"
    expected = json.loads((stored / "expected/two-stream.json").read_text())["clip"]
    found = dict(api.load_classifier(run).predict(stored / "expected/clip.mp4"))
    assert found == pytest.approx({row["label"]: row["score"] for row in expected}, abs=0.05)
    assert tal("two-stream", "train", "--data", stored / "clips", "--run", run) == 0
    assert "up to date" in capsys.readouterr().out
    assert tal("report", "--run", run) == 0


def test_a_newer_format_is_refused(rerun):
    card = rerun / "export/model.json"
    card.write_text(re.sub(r"export/\d+", "export/999", card.read_text()))
    with pytest.raises(UserError, match="upgrade paddle-tal"):
        api.load_model(rerun)


def test_a_stored_run_keeps_its_extractor_though_the_default_is_smaller(stored):
    assert (api.Extract().side, api.Extract(motion=False).side) == (96, 224)
    assert load_settings(Settings, stored / "default/config.yaml").extract.side == 224
    assert api.Extract().like("resnet50-773525d5@224-motion").side == 224
