"""A virtual environment, and what pip does to it."""

import importlib.metadata
import json
import os
import re
import subprocess
import sys
import tempfile
import venv
from dataclasses import dataclass
from pathlib import Path

PADDLES = {"paddlepaddle", "paddlepaddle-gpu"}
LINK = "installed_paddle.pth"


class SetupError(Exception):
    """A step failed. The message is one line; the log has the rest."""


@dataclass(frozen=True)
class Proof:
    """What ran a convolution, and where."""

    paddle: str
    numpy: str
    on_gpu: bool


def python_of(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


class Environment:
    def __init__(self, folder: Path) -> None:
        """Open the environment in `folder`, or make it."""
        self.python, self.log = python_of(folder), folder / "setup.log"
        if not self.python.is_file():
            venv.create(folder, symlinks=os.name != "nt")
        self.log.write_bytes(b"")
        question = "import json, sysconfig; print(json.dumps(sysconfig.get_path('purelib')))"
        self.packages = Path(json.loads(self._run(self.python, "-c", question)))
        if "pip" not in self.installed():
            self._add_pip()

    def _run(self, *command: str | Path) -> str:
        # Hosted notebooks tell pip to install somewhere else, by a variable or in pip.conf.
        variables = {k: v for k, v in os.environ.items() if k not in ("PIP_PREFIX", "PIP_TARGET")}
        variables |= {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0", "PYTHONIOENCODING": "utf-8"}
        done = subprocess.run(
            command, env=variables, capture_output=True, encoding="utf-8", errors="replace"
        )
        with self.log.open("a", encoding="utf-8") as log:
            print("$", *command, file=log)
            print(done.stdout, done.stderr, sep="", file=log)
        if done.returncode:
            lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
            errors = [line for line in lines if re.match(r"ERROR: |[\w.]*Error: ", line)]
            raise SetupError((errors or lines)[-1].removeprefix("ERROR: ").strip())
        return done.stdout

    def _add_pip(self) -> None:
        try:
            self._run(self.python, "-m", "ensurepip", "--default-pip")
        except SetupError:  # Debian's Python, as on Kaggle and Colab, has pip but no ensurepip
            self._run(sys.executable, "-m", "pip", "install", "--target", self.packages, "pip")

    def installed(self) -> set[str]:
        """The packages in the environment itself, without the borrowed ones."""
        found = importlib.metadata.distributions(path=[str(self.packages)])
        return {re.sub(r"[-_.]+", "-", each.name).lower() for each in found}

    def pip(self, *words: str | Path) -> None:
        self._run(self.python, "-m", "pip", "--disable-pip-version-check", *words)

    def install(self, pins: list[str], *words: str | Path) -> None:
        """Install, taking any package that `pins` names at that version."""
        with tempfile.TemporaryDirectory() as scratch:
            constraints = Path(scratch, "constraints.txt")
            constraints.write_text("\n".join(pins), encoding="utf-8")
            self.pip("install", "--no-warn-conflicts", "--constraint", constraints, *words)

    def uninstall(self, names: set[str]) -> None:
        if present := names & self.installed():
            self.pip("uninstall", "--yes", *sorted(present))

    def borrow(self, folders: list[str]) -> None:
        """Import from `folders` whatever the environment lacks. An empty list ends that."""
        # Unlike system_site_packages, this also reaches a Paddle inside another environment.
        (self.packages / LINK).write_text("".join(f"{folder}\n" for folder in folders))

    def borrows(self) -> bool:
        return (self.packages / LINK).is_file() and (self.packages / LINK).stat().st_size > 0

    def prove(self) -> Proof:
        printed = self._run(self.python, Path(__file__).with_name("proof.py"))
        return Proof(**json.loads(printed.splitlines()[-1]))
