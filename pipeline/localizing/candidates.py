"""A network's outputs for one video, boiled down to what any decoder could want."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.bmn.grid import Grid, Layout
from pipeline.bmn.windows import inference_starts
from pipeline.dataset.normalizer import Normalizer
from pipeline.formats import files
from pipeline.formats.packed import Packed
from pipeline.segments import Array, Segments
from pipeline.segments.timeline import to_seconds

FEWEST_CELLS = 2000  # kept for each video; a long one keeps a cell for every two steps


@dataclass(frozen=True, eq=False)
class Candidates:
    segments: Segments
    windows: Array  # (n,) the window that each came from
    is_peak: Array  # (n,) whether both its boundaries are peaks, as classic BMN demands
    class_scores: Array  # (steps, classes) log-probabilities
    step_s: float
    window_s: float

    def __getitem__(self, rows: Array) -> "Candidates":
        return replace(
            self,
            segments=self.segments[rows],
            windows=self.windows[rows],
            is_peak=self.is_peak[rows],
        )

    @property
    def best(self) -> Segments:
        """The highest-scoring cells, peaks or not."""
        return self.segments[_best_rows(self.segments.scores, len(self.class_scores))]

    def save(self, path: Path) -> Path:
        arrays = {"bounds": self.segments.bounds, "scores": self.segments.scores.astype(np.float32)}
        arrays |= {
            "windows": self.windows.astype(np.int32),
            "is_peak": self.is_peak,
            "class_scores": self.class_scores,
        }
        return files.store_arrays(
            path, "candidates", arrays, step_s=self.step_s, window_s=self.window_s
        )

    @classmethod
    def load(cls, path: Path) -> "Candidates":
        arrays, header = files.load_arrays(path, "candidates")
        fields: dict[str, Any] = arrays | header
        return cls(Segments.of(fields.pop("bounds"), fields.pop("scores")), **fields)


def _best_rows(scores: Array, steps: int) -> Array:
    count = max(steps // 2, FEWEST_CELLS)
    if len(scores) <= count:
        return np.arange(len(scores))
    return np.sort(np.argpartition(-scores, count)[:count])


def average_duplicates(keys: Array, scores: Array, voters: int) -> tuple[Array, Array]:
    """Each distinct row of `keys`: its first position, and its mean score, absences counting 0."""
    _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return firsts, np.bincount(groups.ravel(), scores, len(firsts)) / voters


def fuse(members: Sequence[Candidates]) -> Candidates:
    """The average of several models' candidates on one grid."""
    if len(members) == 1:
        return members[0]
    joined = replace(
        members[0],
        segments=Segments.join([member.segments for member in members]),
        windows=np.concatenate([member.windows for member in members]),
        is_peak=np.concatenate([member.is_peak for member in members]),
        class_scores=np.mean([member.class_scores for member in members], axis=0),
    )
    joined = joined[np.argsort(~joined.is_peak, kind="stable")]  # a peak for one is a peak
    keys = np.column_stack([joined.windows, joined.segments.bounds])
    firsts, scores = average_duplicates(keys, joined.segments.scores, len(members))
    return replace(
        joined[firsts],
        segments=joined.segments[firsts].rescored(scores.astype(np.float32).astype(float)),
    )


def peaks(probabilities: Array) -> Array:
    """Strict local maxima, and whatever exceeds half of the highest value."""
    found = probabilities > probabilities.max() / 2
    middle = probabilities[1:-1]
    found[1:-1] |= (middle > probabilities[:-2]) & (middle > probabilities[2:])
    return found


def _peak_cells(boundaries: Array, cells: Array) -> Array:
    starts, ends = peaks(boundaries[0]), peaks(boundaries[1])
    starts[0] = ends[-1] = True
    return starts[cells[:, 0]] & ends[cells[:, 1] - 1]


@dataclass(frozen=True, eq=False)
class Scanner:
    """Runs a `Scorer`, eager or exported, over whole videos."""

    forward: Callable[[Array], list[Array]]
    normalizer: Normalizer
    layout: Layout
    grid: Grid
    stride: int | None
    batch_size: int

    def __call__(self, video: Packed, fps: float) -> Candidates:
        grid, step = self.grid, self.layout.step_frames(video.frames)
        steps = math.ceil(video.frames / step - 1e-9)
        starts = inference_starts(self.layout, self.stride, video.frames)
        outputs = []
        for first in range(0, len(starts), self.batch_size):
            batch = starts[first : first + self.batch_size]
            outputs.append(
                self.forward(np.stack([grid.read(video, self.normalizer, s, step) for s in batch]))
            )
        boundaries, scores, classes = (
            np.concatenate(parts) for parts in zip(*outputs, strict=True)
        )

        offsets = np.round(starts / step).astype(int) - grid.before  # input step 0, in the video
        room = steps - offsets  # input steps before the padding begins
        inside = grid.cells[:, 1] <= room[:, None]  # (windows, cells)
        chosen = np.zeros(scores.shape, bool)
        scores[~inside] = -1
        chosen.flat[_best_rows(scores.ravel(), steps)] = True
        chosen &= inside
        is_peak = chosen.copy()  # peaks are relative to a window, which would bring seams back
        class_scores = np.zeros((steps, classes.shape[1]), np.float32)
        for window, offset in enumerate(offsets):
            own = slice(grid.before, min(grid.before + grid.window, room[window]))
            class_scores[offset + own.start : offset + own.stop] = classes[window, :, own].T
            if not self.layout.seamless:
                fitting = grid.cells[inside[window]]
                is_peak[window, inside[window]] = _peak_cells(boundaries[window, :, own], fitting)

        windows, cells = np.nonzero(chosen | is_peak)
        frames = np.minimum((grid.cells[cells] + offsets[windows, None]) * step, video.frames)
        segments = Segments.of(to_seconds(frames, fps), scores[windows, cells])
        step_s = float(to_seconds(step, fps))
        return Candidates(
            segments, windows, is_peak[windows, cells], class_scores, step_s, step_s * grid.window
        )
