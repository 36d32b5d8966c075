"""Find a Python that Paddle is built for, when the one that was started is too new."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from scripts.setup_env.environment import SetupError, python_of

# The best first. Paddle runs on 3.13 too, but its ONNX converter and PyPI's GPU build do not.
PADDLE_PYTHONS = ("3.12", "3.13", "3.11", "3.10")
PADDLE_NEEDS = "Paddle is built for Python 3.10 to 3.13 only"


def _suits_paddle(python: Path) -> bool:
    """It is run, since a launcher such as pyenv's can be there without its Python."""
    question = "import sysconfig, venv; print(sysconfig.get_python_version())"
    answer = subprocess.run([python, "-c", question], capture_output=True, text=True)
    return answer.stdout.strip() in PADDLE_PYTHONS


def _installed() -> Iterator[Path]:
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [*map(Path, os.get_exec_path()), *sorted(pyenv.glob("versions/*/bin"), reverse=True)]
    for version in PADDLE_PYTHONS:
        for folder in folders:
            python = folder / f"python{version}{'.exe' if os.name == 'nt' else ''}"
            if os.access(python, os.X_OK):
                yield python


def python_for_paddle(environment: Path) -> Path:
    """The one that `environment` was made from, or else the best on this machine."""
    if (own := python_of(environment)).is_file():
        if _suits_paddle(own):
            return own.resolve()
        raise SetupError(f"{PADDLE_NEEDS}, and {environment} has another; delete that folder")
    if found := next(filter(_suits_paddle, _installed()), None):
        return found
    raise SetupError(
        f"{PADDLE_NEEDS}, and none of those was found; install one, as with `uv python install "
        f"{PADDLE_PYTHONS[0]}`, or name yours with PYTHON=path"
    )
