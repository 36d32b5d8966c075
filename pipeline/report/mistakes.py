"""Pair detections with true actions, and name what went wrong with the rest."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pipeline.formats.labels import Video
from pipeline.segments import Segments
from pipeline.segments.matching import close_pairs, lie_in
from pipeline.segments.overlap import iou

LEAST_TIOU = 0.5


@dataclass(frozen=True)
class Row:
    """One row of a video's actions or of its detections."""

    rows: Segments
    position: int

    @property
    def bounds(self) -> tuple[float, float]:
        return self.rows.starts[self.position], self.rows.ends[self.position]

    @property
    def label(self) -> str:
        return str(self.rows.labels[self.position])

    @property
    def score(self) -> float:
        return float(self.rows.scores[self.position])


@dataclass(frozen=True)
class Pair:
    """A miss has no detection, and a false alarm has no action."""

    video: str
    action: Row | None
    detection: Row | None
    overlap: float  # the best tIoU with the other side

    @property
    def labels(self) -> tuple[str | None, str | None]:
        """The true class and the detected one."""
        return (
            self.action.label if self.action else None,
            self.detection.label if self.detection else None,
        )


def _partners(actions: Segments, found: Segments, tolerance_s: float | None) -> dict[int, int]:
    """Each matched action's detection. The right class goes first, and then the best score."""
    near = close_pairs(actions.bounds, found.bounds, LEAST_TIOU, tolerance_s)
    differs = actions.labels[near.actions] != found.labels[near.rows]
    order = np.lexsort((-near.closeness, -found.scores[near.rows], differs))
    partners: dict[int, int] = {}
    taken = set()
    for action, row in zip(near.actions[order].tolist(), near.rows[order].tolist(), strict=True):
        if action not in partners and row not in taken:
            partners[action] = row
            taken.add(row)
    return partners


def pair_up(video: Video, found: Segments, tolerance_s: float | None) -> Iterator[Pair]:
    def best_overlap(row: Row, others: Segments) -> float:
        return float(iou(np.array(row.bounds), others.bounds).max(initial=0))

    partners = _partners(video.actions, found, tolerance_s)
    for position in range(len(video.actions)):
        action = Row(video.actions, position)
        detection = Row(found, partners[position]) if position in partners else None
        yield Pair(video.name, action, detection, best_overlap(action, found))
    if video.tags and not len(video.actions):  # without its times, no detection can be judged
        return
    judged = np.flatnonzero(~lie_in(found, video.ignored)).tolist()
    for position in sorted(set(judged) - set(partners.values())):
        alarm = Row(found, position)
        yield Pair(video.name, None, alarm, best_overlap(alarm, video.actions))


@dataclass(frozen=True)
class Mistakes:
    """Each list has the worst first."""

    misses: list[Pair]
    false_alarms: list[Pair]
    wrong_classes: list[Pair]
    classes: list[str]
    # Rows are true classes and then no action. Columns are detected classes and then none.
    confusion: list[list[int]]

    @classmethod
    def among(cls, pairs: list[Pair]) -> "Mistakes":
        counts = Counter(pair.labels for pair in pairs)
        classes = sorted({label for both in counts for label in both if label is not None})
        sides = [*classes, None]
        confusion = [[counts[true, found] for found in sides] for true in sides]
        by_score = sorted(pairs, key=lambda pair: -pair.detection.score if pair.detection else 0)
        misses = sorted((pair for pair in pairs if not pair.detection), key=lambda p: p.overlap)
        false_alarms = [pair for pair in by_score if not pair.action]
        wrong = [p for p in by_score if p.action and p.detection and len(set(p.labels)) > 1]
        return cls(misses, false_alarms, wrong, classes, confusion)
