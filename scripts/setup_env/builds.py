"""Paddle's GPU builds, and which of them suit a card and its driver."""

import math
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PADDLE_INDEX = "https://www.paddlepaddle.org.cn/packages/stable"

# A folder of the index, the oldest driver, and the lowest and highest compute capability.
CUDA_FOLDERS = (
    ("cu130", 580, 7.5, math.inf),
    ("cu129", 575, 7.5, math.inf),
    ("cu126", 550, 6.0, 9.0),
    ("cu118", 450, 6.0, 8.9),
    # Any CUDA 12 driver runs most CUDA 12 code, which is a last chance for the newer cards.
    ("cu126", 525, 6.0, 9.0),
    ("cu129", 525, 10.0, math.inf),
)


@dataclass(frozen=True)
class Card:
    name: str
    driver: int | None
    capability: float | None  # drivers before 510 do not report it

    def suits(self, oldest_driver: float, lowest: float, highest: float) -> bool:
        """What is unknown counts in favour, since the build must then prove itself."""
        return (self.driver is None or self.driver >= oldest_driver) and (
            self.capability is None or lowest <= self.capability <= highest
        )


@dataclass(frozen=True)
class Build:
    name: str
    requirement: str
    sources: tuple[str, ...] = ()  # pip's options that say where it is
    numpy_major: int = 2


# PyPI's newest GPU build. It uses the system's CUDA 11.8 and cuDNN 8, and crashes with NumPy 2.
PADDLE_2_BUILD = Build("Paddle 2.6 for CUDA 11.8", "paddlepaddle-gpu==2.6.2", numpy_major=1)


def _ask_driver(pattern: str, *options: str) -> str | None:
    tool = shutil.which("nvidia-smi")
    if tool is None:
        return None
    answer = subprocess.run([tool, *options], capture_output=True, text=True).stdout
    found = re.search(pattern, answer)
    return found[1] if found else None


def find_card() -> Card | None:
    """The first NVIDIA card, unless the user has hidden them all."""
    name = _ask_driver(r"GPU \d+: ([^(\n]+)", "-L")
    if name is None or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    bare = "--format=csv,noheader"
    driver = _ask_driver(r"\b(\d{3,})\.\d+", "--query-gpu=driver_version", bare)
    capability = _ask_driver(r"(?<![\d.])(\d\d?\.\d)(?![\d.])", "--query-gpu=compute_cap", bare)
    return Card(
        name.strip(), int(driver) if driver else None, float(capability) if capability else None
    )


def _sources(folder: str) -> tuple[str, ...]:
    if "://" in folder and not folder.startswith("file:"):
        return ("--extra-index-url", f"{folder}/")
    # On a disk, wheels lie loose in the folder, or under their package's name as in the index.
    url = folder if folder.startswith("file:") else Path(folder).resolve().as_uri()
    loose = ("--find-links", url, "--find-links", f"{url}/paddlepaddle-gpu")
    return ("--extra-index-url", url, *loose)


def gpu_builds(card: Card, index: str, newest_paddle: str) -> list[Build]:
    """The builds worth trying on `card`, the most promising first."""
    index = index.rstrip("/\\")
    if named := re.search(r"[/\\](cu\d+)$", index):  # as Paddle's install page gives it
        folders = {named[1]: index}
    else:
        folders = {name: f"{index}/{name}" for name, *needs in CUDA_FOLDERS if card.suits(*needs)}
    builds = [
        Build(f"Paddle 3 for {name}", f"paddlepaddle-gpu>=3,<={newest_paddle}", _sources(folder))
        for name, folder in folders.items()
    ]
    if sys.version_info < (3, 13) and card.suits(450, 6.1, 8.9):
        builds.append(PADDLE_2_BUILD)
    return builds
