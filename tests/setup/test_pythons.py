"""Each Python is a shell script that tells its version, and records any other call."""

import sys

import pytest

from scripts.setup_env import __main__ as setup
from scripts.setup_env.environment import SetupError
from scripts.setup_env.pythons import python_for_paddle


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path / "pyenv"))

    def write(name, version):
        (python := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        python.write_text(
            f'#!/bin/sh\n[ "$1" = -c ] && echo {version} && exit\necho "$@" > "$0.call"; exit 5\n'
        )
        python.chmod(0o755)
        return python

    return write


def test_the_best_python_that_runs_is_found(install, tmp_path):
    install("bin/python3.15", "3.15")
    install("bin/python3.12", "")  # a launcher without its Python
    with pytest.raises(SetupError, match=r"3\.10 to 3\.13.*uv python install"):
        python_for_paddle(tmp_path / "venv")
    for name, version in (
        ("bin/python3.11", "3.11"),
        ("bin/python3.13", "3.13"),
        ("pyenv/versions/3.12.1/bin/python3.12", "3.12"),
    ):
        assert install(name, version) == python_for_paddle(tmp_path / "venv")


def test_an_environment_keeps_its_own_python(install, tmp_path):
    install("bin/python3.12", "3.12")
    (tmp_path / "venv/bin").mkdir(parents=True)
    (tmp_path / "venv/bin/python").symlink_to(own := install("conda/python", "3.10"))
    assert python_for_paddle(tmp_path / "venv") == own
    install("conda/python", "3.15")
    with pytest.raises(SetupError, match="delete that folder"):
        python_for_paddle(tmp_path / "venv")


@pytest.mark.parametrize(
    ("version", "paddle", "hands_over"),
    [("3.15", None, True), ("3.14", None, True), ("3.13", None, False), ("3.15", "own", False)],
)
def test_a_python_without_a_paddle_build_hands_over(
    version, paddle, hands_over, install, tmp_path, monkeypatch
):
    call, words = install("bin/python3.12", "3.12").with_name("python3.12.call"), ["my-env"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["setup", *words])
    monkeypatch.setattr(setup.sysconfig, "get_python_version", lambda: version)
    monkeypatch.setattr(setup, "host_paddle", lambda: paddle)
    monkeypatch.setattr(setup, "set_up", lambda *_: None)
    assert setup.main() == (5 if hands_over else 0)
    if hands_over:
        assert call.read_text().split() == ["-m", "scripts.setup_env", *words]
