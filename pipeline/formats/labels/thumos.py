"""THUMOS14 as W-TALC keeps it: arrays that list the videos in one order."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.core.errors import UserError
from pipeline.formats.files import read_bytes
from pipeline.formats.labels.context import Reading
from pipeline.formats.labels.core import Row, Video
from pipeline.formats.labels.subsets import subset_named
from pipeline.formats.pickles import parse_npy

FPS = 25 / 16
_COMPANIONS = ("subset.npy", "segments.npy", "labels.npy", "labels_all.npy")


def _decoded(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value


def read_array(path: Path) -> list[Any]:
    return list(_decoded(parse_npy(read_bytes(path), path)))


def read(reading: Reading) -> Iterator[Video]:
    paths = (reading.path, *map(reading.path.with_name, _COMPANIONS))
    if missing := [path.name for path in paths if not path.is_file()]:
        raise UserError(
            f"{reading.path}: THUMOS14's arrays lack {' and '.join(missing)}; put each in this "
            "folder, under that name"
        )
    reading.labels = replace(reading.labels, files=paths)
    for name, subset, bounds, labels, tags in zip(*map(read_array, paths), strict=True):
        rows = [Row(start, end, label) for (start, end), label in zip(bounds, labels, strict=True)]
        yield replace(
            reading.video(name, rows, fps=FPS, subset=subset_named(subset, reading.path)),
            tags=tuple(sorted(set(tags))),
        )
