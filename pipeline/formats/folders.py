"""Find the labels, features, videos and archives in a user's data folder."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePath

from pipeline.core.errors import UserError
from pipeline.formats.names import FEATURE_SUFFIXES, VIDEO_SUFFIXES

RUN_MARK = ".tal-run"
ARCHIVE_SUFFIX = re.compile(r"\.(tar\.gz|tgz|tar)$", re.IGNORECASE)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def natural_order(path: PurePath) -> list[str | int]:
    """A sort key that puts clip9 before clip10."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)]


def walk(folder: Path, closed: Collection[str] = ()) -> Iterator[Path]:
    """The files under `folder` in name order, through links, without hidden ones or run folders.

    Folders named in `closed` are listed like files, and not entered.
    """
    if not folder.is_dir():
        raise UserError(f"{folder}: there is no such folder; check the path")
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or RUN_MARK in names:
            folders.clear()
            continue
        seen.add(real)
        names += [name for name in folders if name in closed]
        folders[:] = sorted(name for name in folders if not (is_hidden(name) or name in closed))
        yield from (Path(parent, name) for name in sorted(names) if not is_hidden(name))


def is_features(path: PurePath) -> bool:
    if path.suffix.lower() == ".csv":  # elsewhere, a CSV holds labels
        return path.parent.name.startswith("csv_")
    return path.suffix.lower() in FEATURE_SUFFIXES


def is_video(path: PurePath) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def part_of(folder: PurePath) -> str:
    """'A' or 'B' under a test set of that letter, 'test' under a plain one, otherwise 'train'."""
    for name in reversed(folder.parts):
        if match := re.search(r"(?:^|[_\- ])test(?:[_\- ]?([AB]))?$", name, re.IGNORECASE):
            return match[1].upper() if match[1] else "test"
    return "train"
