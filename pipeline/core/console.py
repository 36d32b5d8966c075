"""What the user reads while the pipeline works."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

from pipeline.core import runtime

Item = TypeVar("Item")


def say(message: str) -> None:
    if runtime.is_leader():
        tqdm.write(message)
        sys.stdout.flush()


def progress(items: Iterable[Item], title: str, total: int | None = None) -> Iterable[Item]:
    """A progress bar for work that takes over a second; a log file gets few redraws."""
    interval_s = 0.2 if sys.stderr.isatty() else 10
    hidden = not runtime.is_leader()
    return tqdm(items, title, total, leave=False, delay=1, mininterval=interval_s, disable=hidden)
