"""Find the labels, features, videos and archives in a user's data folder."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path, PurePath

from pipeline.core.errors import UserError
from pipeline.formats.names import FEATURE_SUFFIXES, VIDEO_SUFFIXES

RUN_MARK = ".tal-run"
DEMO_LABELS = "held_out_labels.json"
ARCHIVE_SUFFIX = re.compile(r"\.(tar\.gz|tgz|tar)$", re.IGNORECASE)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "lost+found")


def natural_order(path: PurePath) -> list[str | int]:
    """A sort key that puts clip9 before clip10."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)]


def require_readable_name(name: object) -> None:
    """A name in another encoding, as unzipping a GBK archive leaves it, can match no label."""
    if re.search("[\ud800-\udfff]", str(name)):
        raise UserError(
            f"{name}: this name is not UTF-8; rename it, or unpack its archive with the right "
            "encoding (for GBK: unzip -O gbk)"
        )


def _refuse_unreadable(error: OSError) -> None:
    raise UserError(
        f"{error.filename}: this folder cannot be read ({error.strerror}); change its permissions, "
        "or move it out of the data"
    ) from error


def is_demo(folder: Path) -> bool:
    return (folder / DEMO_LABELS).is_file() and any(folder.glob("*/generated_*.pkl"))


def walk(folder: Path, closed: Collection[str] = ()) -> Iterator[Path]:
    """The files under `folder` in name order, through links.

    Hidden files, run folders and the demo's folder are left out. Folders named in `closed` are
    listed like files, and not entered.
    """
    if not folder.is_dir():
        raise UserError(f"{folder}: there is no such folder; check the path")
    seen: set[Path] = set()
    for place, folders, names in os.walk(folder, onerror=_refuse_unreadable, followlinks=True):
        parent = Path(place)
        if parent.resolve() in seen or RUN_MARK in names or (seen and is_demo(parent)):
            folders.clear()
            continue
        seen.add(parent.resolve())
        names += [name for name in folders if name in closed]
        folders[:] = sorted(name for name in folders if not (is_hidden(name) or name in closed))
        for path in (parent / name for name in sorted(names) if not is_hidden(name)):
            if is_features(path) or is_video(path):
                require_readable_name(path.relative_to(folder))
            yield path


def is_data(path: PurePath) -> bool:
    return is_features(path) or is_video(path) or bool(ARCHIVE_SUFFIX.search(path.name))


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
