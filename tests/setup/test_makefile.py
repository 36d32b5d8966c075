import os
import subprocess
from pathlib import Path

import pytest

from tests.helpers import tal

PROJECT = Path(__file__).parents[2]
OUTER_MAKE = ("MAKEFLAGS", "MAKELEVEL", "DEVICE", "VENV", "EXTRAS", "PYTHON")


def make(*words, **variables):
    inherited = {name: value for name, value in os.environ.items() if name not in OUTER_MAKE}
    done = subprocess.run(
        ["make", "-s", *words], cwd=PROJECT, env=inherited | variables, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def given_to_tal(*words, **variables):
    """The words of the last command that a target runs."""
    printed = make(*words, r"TAL=printf '\n%s' ---", "PYTHON=true", **variables)
    return printed.split("\n---\n")[-1].split("\n")


@pytest.mark.parametrize(
    ("words", "variables", "expected"),
    [
        (["DEVICE=gpu"], {}, ["--set", "device=gpu"]),
        ([], {"DEVICE": "gpu:1"}, ["--set", "device=gpu:1"]),
        ([], {"DEVICE": "cuda"}, []),
    ],
)
def test_the_device_reaches_training(words, variables, expected):
    assert given_to_tal("train", *words, **variables) == ["train", *expected]


def test_windows_keeps_its_programs_in_scripts():
    commands = make("-n", "split", OS="Windows_NT")
    assert commands.startswith("python -m") and ".venv/Scripts/tal split" in commands


def test_the_report_looks_where_a_yaml_files_run_was_written(tmp_path, monkeypatch, capsys):
    words = given_to_tal("report", "CONFIG=configs/my.yaml")
    monkeypatch.chdir(tmp_path)
    assert tal(*words) == 2
    assert capsys.readouterr().err.startswith("tal: runs/my:")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["compare", "RUNS=a b$(c)"], ["a", "b$(c)"]),
        (["clean", "RUN=my run"], ["--run", "my run"]),
        (["review", "INPUT=a b.mp4", "RUN=r"], ["a b.mp4", "--run", "r", "--device", "auto"]),
    ],
)
def test_targets_pass_their_variables_on(words, expected):
    assert given_to_tal(*words) == [words[0], *expected]


def test_users_words_are_passed_on_untouched():
    found = given_to_tal("split", "DATA=my 'data' $(x) `y`", r"SET=seed=1 group_pattern=^a\d+$")
    data, settings = ["--data", "my 'data' $(x) `y`"], ["seed=1", r"group_pattern=^a\d+$"]
    assert found == ["split", *data, "--set", settings[0], "--set", settings[1]]
