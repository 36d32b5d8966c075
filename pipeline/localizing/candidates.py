"""A network's outputs for one video, boiled down to what any decoder could want."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.formats import files
from pipeline.formats.packed import Packed
from pipeline.segments import Array, Arrays, Segments

FEWEST_CELLS = 2000  # kept for each video; a long one keeps a cell for every two steps
_NAMED = "named_bounds", "named_scores", "names", "name_numbers"


@dataclass(frozen=True, eq=False)
class Candidates:
    segments: Segments
    windows: Array  # (n,) the window that each came from
    is_peak: Array  # (n,) whether both its boundaries are peaks, as classic BMN demands
    class_scores: Array  # (steps, classes), in the family's own unit
    step_s: float
    window_s: float
    extras: Arrays = field(default_factory=dict)  # whatever else its decoder needs
    named: Segments | None = None  # where a model gives it, the chance of each (segment, class)

    @classmethod
    def of(
        cls, segments: Segments, class_scores: Array, step_s: float, window_s: float, **more: Any
    ) -> "Candidates":
        """Of a model that weighs a video as one window, and picks no peaks."""
        windows, is_peak = np.zeros(len(segments), int), np.ones(len(segments), bool)
        return cls(segments, windows, is_peak, class_scores, step_s, window_s, **more)

    def __getitem__(self, rows: Array) -> "Candidates":
        windows, is_peak = self.windows[rows], self.is_peak[rows]
        return replace(self, segments=self.segments[rows], windows=windows, is_peak=is_peak)

    @property
    def best(self) -> Segments:
        """The highest-scoring cells, peaks or not."""
        return self.segments[best_rows(self.segments.scores, len(self.class_scores))]

    def save(self, path: Path) -> Path:
        arrays = {"bounds": self.segments.bounds, "scores": self.segments.scores.astype(np.float32)}
        arrays |= {"windows": self.windows.astype(np.int32), "is_peak": self.is_peak}
        arrays |= {"class_scores": self.class_scores, **self.extras}
        if self.named is not None:
            names, numbers = np.unique(self.named.labels, return_inverse=True)
            parts = self.named.bounds, self.named.scores.astype(np.float32), names, numbers
            arrays |= dict(zip(_NAMED, parts, strict=True))
        return files.store_arrays(
            path, "candidates", arrays, step_s=self.step_s, window_s=self.window_s
        )

    @classmethod
    def load(cls, path: Path) -> "Candidates":
        arrays, header = files.load_arrays(path, "candidates")
        segments = Segments.of(arrays.pop("bounds"), arrays.pop("scores"))
        fields: dict[str, Any] = {k: arrays.pop(k) for k in ("windows", "is_peak", "class_scores")}
        if _NAMED[0] in arrays:
            bounds, scores, names, numbers = map(arrays.pop, _NAMED)
            fields["named"] = Segments.of(bounds, scores, names[numbers])
        return cls(segments, **fields, **header, extras=arrays)


def as_stored(rows: Segments) -> Segments:
    """With scores rounded as in a file, so that fresh and stored candidates decode alike."""
    return rows.rescored(rows.scores.astype(np.float32).astype(float))


def best_rows(scores: Array, steps: int) -> Array:
    return top_rows(scores, max(steps // 2, FEWEST_CELLS))


def top_rows(scores: Array, count: int) -> Array:
    if len(scores) <= count:
        return np.arange(len(scores))
    return np.sort(np.argpartition(-scores, count)[:count])


def average_duplicates(keys: Array, scores: Array, voters: int) -> tuple[Array, Array]:
    """Each distinct row of `keys`: its first position, and its mean score, absences counting 0."""
    _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return firsts, np.bincount(groups.ravel(), scores, len(firsts)) / voters


def average_named(members: Sequence[Segments]) -> Segments:
    """Each distinct (segment, class), with its mean score."""
    joined = Segments.join(members)
    keys = np.column_stack([np.unique(joined.labels, return_inverse=True)[1], joined.bounds])
    firsts, scores = average_duplicates(keys, joined.scores, len(members))
    return as_stored(joined[firsts].rescored(scores))


def fuse(members: Sequence[Candidates]) -> Candidates:
    """The average of several models' candidates on one grid."""
    if len(members) == 1:
        return members[0]
    named = [member.named for member in members if member.named is not None]
    joined = replace(
        members[0],
        named=average_named(named) if named else None,
        segments=Segments.join([member.segments for member in members]),
        windows=np.concatenate([member.windows for member in members]),
        is_peak=np.concatenate([member.is_peak for member in members]),
        class_scores=np.mean([member.class_scores for member in members], axis=0),
        extras={
            key: np.mean([member.extras[key] for member in members], axis=0)
            for key in members[0].extras
        },
    )
    # Peaks go first, so that a cell counts as a peak if it is one for any member.
    joined = joined[np.argsort(~joined.is_peak, kind="stable")]
    keys = np.column_stack([joined.windows, joined.segments.bounds])
    firsts, scores = average_duplicates(keys, joined.segments.scores, len(members))
    return replace(joined[firsts], segments=as_stored(joined.segments[firsts].rescored(scores)))


Scan = Callable[[Packed, float], Candidates]  # from a video and its frame rate
Load = Callable[[str], Candidates]  # from a video's name
