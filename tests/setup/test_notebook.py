import json
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.commands import build_parser

DOCS = Path(__file__).parents[2] / "docs"


def run_notebook(monkeypatch, folder, status=0, **answers):
    """The commands that the notebook starts. Each is swapped for one that exits with `status`."""
    commands, popen = [], subprocess.Popen

    def start(words, cwd, **options):
        assert cwd == DOCS.parent.resolve()
        commands.append(words)
        return popen([sys.executable, "-S", "-c", f"raise SystemExit({status})"], **options)

    monkeypatch.setattr(subprocess, "Popen", start)
    monkeypatch.chdir(folder)
    cells = json.loads((DOCS / "quickstart.ipynb").read_text())["cells"]
    questions, *steps = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    names = {}
    exec(questions, names)
    names |= answers
    for step in steps:
        exec(step, names)
    return commands


def test_the_notebook_sets_up_checks_runs_and_reports(tmp_path, monkeypatch):
    answers = {"PROJECT": str(DOCS.parent), "DATA": "my data", "SETTINGS": {"folds": 5}}
    setup, *commands = run_notebook(monkeypatch, tmp_path, **answers)
    assert setup[:3] == [sys.executable, "-m", "scripts.setup_env"]
    check, run, report = (build_parser().parse_args(words[1:]) for words in commands)
    assert check.data == run.data == tmp_path.resolve() / "my data"
    assert check.set == run.set == ["folds=5"]
    assert report.run == [run.run]


def test_the_notebook_finds_its_own_project_and_stops_at_a_failure(monkeypatch):
    with pytest.raises(RuntimeError, match="failed"):
        run_notebook(monkeypatch, DOCS, status=2)
