"""How often each class occurs, and for how long in all."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from pipeline.formats.tables import write_table
from pipeline.segments import Segments
from pipeline.segments.matching import merged


def _totals(detections: Mapping[str, Segments]) -> Iterator[tuple[str, str, int, float]]:
    """Video, class, count and seconds. Time that two actions of a class share counts once."""
    classes = sorted({str(label) for rows in detections.values() for label in rows.labels})
    for video, rows in detections.items():
        for label in classes or [""]:
            bounds = rows.bounds[rows.labels == label]
            yield video, label, len(bounds), round(float(np.diff(merged(bounds)).sum()), 3)


def write_totals(path: Path, detections: Mapping[str, Segments]) -> Path:
    return write_table(path, [("video", "label", "count", "seconds"), *_totals(detections)])


def describe_totals(detections: Mapping[str, Segments]) -> str:
    """A table over all the videos. The class comes last, where wide characters shift nothing."""
    counts: Counter[str] = Counter()
    seconds: dict[str, float] = defaultdict(float)
    for _, label, count, own_s in _totals(detections):
        counts[label] += count
        seconds[label] += own_s
    rows = [f"{n:7} {seconds[c]:9.1f}  {c or 'action'}" for c, n in counts.most_common()]
    return "\n".join(["  count   seconds  class", *rows])
