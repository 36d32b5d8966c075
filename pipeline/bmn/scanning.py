"""Run a BMN over a whole video, window by window, and keep its best cells."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.bmn.grid import Grid, Layout
from pipeline.bmn.windows import inference_starts
from pipeline.dataset.normalizer import Normalizer
from pipeline.formats.packed import Packed
from pipeline.localizing.candidates import Candidates, best_rows
from pipeline.segments import Array, Segments
from pipeline.segments.timeline import to_seconds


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
        chosen.flat[best_rows(scores.ravel(), steps)] = True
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
