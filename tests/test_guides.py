"""The guides' commands and examples work as they are written."""

import importlib
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from pipeline import api
from pipeline.bmn.settings import ENCODERS
from pipeline.families import LOCALIZERS
from pipeline.formats import files
from pipeline.formats.submission import read_submission
from tests.helpers import BRIEF, LABELS, TEST, TINY, flags, tal, write_data, write_json

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def run_command(line, data, **settings):
    """The page's own settings come last, so they win."""
    _, command, *words = shlex.split(line.replace("DIR", shlex.quote(str(data))))
    return tal(command, *flags(settings if command == "run" else {}), *words)


def test_the_contest_moves(tmp_path, monkeypatch, capsys, eager_exports):
    monkeypatch.chdir(tmp_path)
    data = write_data(tmp_path / "data", 3)
    small = TINY | {"train.epochs": 1, "train.steps_per_epoch": 15}
    for line in "".join(blocks("contests.md", "sh")).splitlines():
        assert run_command(line, data, **small) == 0, line
    printed = capsys.readouterr().out
    assert "network.dilations" in printed
    *members, blend = map(float, re.findall(r": AUC (\d+\.\d+)", printed)[:4])
    assert blend >= max(members)
    assert "(weight 0.67)" in printed
    assert api.evaluate(data / "answers.json", "blend.zip", 20).auc > 40
    assert api.evaluate(data / "answers.json", "ranked.json").map > 20


def test_runs_that_share_no_validation_video_are_blended_but_not_compared(
    finished, tmp_path, capsys, eager_exports
):
    data = shutil.copytree(finished / "data", tmp_path / "data")
    content = json.loads((data / LABELS).read_text())
    write_json(data / LABELS, content | {"gts": content["gts"][::-1]})
    runs = finished / "run", api.run(data, tmp_path / "run", settings=BRIEF).folder
    assert (
        tal("compare", *runs) == tal("ensemble", *runs, "--fit", "--out", tmp_path / "a.zip") == 2
    )
    assert capsys.readouterr().err.count("share no validation video") == 2
    assert tal("ensemble", *runs, "--weights", 1, "--out", tmp_path / "a.zip") == 2
    assert tal("ensemble", *runs, "--weights", 1, 0, "--out", tmp_path / "a.json") == 0
    alone, own = (
        read_submission(path) for path in (tmp_path / "a.json", runs[0] / "submission.zip")
    )
    assert files.fingerprint(alone) == files.fingerprint(own)


@pytest.mark.parametrize("example", [0, 1], ids=["encoder", "family"])
def test_a_network_of_ones_own(data, tmp_path, monkeypatch, example):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / f"mine{example}.py").write_text(blocks("extending.md", "python")[example])
    if example == 0:
        monkeypatch.setitem(ENCODERS, "gated", "mine0:GatedBase")
    else:
        monkeypatch.setitem(LOCALIZERS, "frames", importlib.import_module("mine1").FrameFamily())
    settings = TINY if example == 0 else {"device": TINY["device"], "max_proposals": 20}
    assert run_command(blocks("extending.md", "sh")[example], data, **settings) == 0
    [run] = tmp_path.glob("runs/*")
    assert api.evaluate(data / "answers.json", run / "detections.json").map > 30
    assert tal("predict", data / TEST, "--run", run, "--out", "a.csv") == 0
