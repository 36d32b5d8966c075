"""Run a BMN over a whole video, window by window, and keep its best cells."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from pipeline.bmn.card import BMNBlueprint
from pipeline.bmn.windows import inference_starts
from pipeline.dataset.normalizer import Normalizer
from pipeline.formats.packed import Packed
from pipeline.localizing.candidates import Candidates, Scan, best_rows
from pipeline.localizing.habits import Habits
from pipeline.localizing.kinds import tracks_of
from pipeline.localizing.posterior import Evidence, weigh_segments
from pipeline.segments import Array, Arrays, Segments
from pipeline.segments.timeline import to_seconds

Forward = Callable[[Array], list[Array]]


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


class Scanner:
    """Runs a network, eager or exported, over whole videos."""

    def __init__(
        self, blueprint: BMNBlueprint, forward: Forward, weights: Arrays, batch_size: int
    ) -> None:
        self.blueprint, self.layout, self.grid = blueprint, blueprint.layout, blueprint.grid
        self.forward, self.weights, self.batch_size = forward, weights, batch_size
        self.normalizer = Normalizer.from_arrays(weights, blueprint.network.normalize)

    def outputs(self, video: Packed) -> Iterator[tuple[Array, ...]]:
        """For each batch of windows: where input step 0 is in the video, then the outputs."""
        grid, step = self.grid, self.layout.step_frames(video.frames)
        starts = inference_starts(self.layout, self.blueprint.test_stride, video.frames)
        for first in range(0, len(starts), self.batch_size):
            batch = starts[first : first + self.batch_size]
            # One read for the whole batch, since its windows overlap.
            offsets = np.round(batch / step).astype(int)
            count = offsets[-1] - offsets[0] + grid.steps
            values = self.normalizer.read(video, batch[0] - grid.before * step, step, count)
            windows = values[(offsets - offsets[0])[:, None] + np.arange(grid.steps)]
            yield offsets - grid.before, *self.forward(windows)

    def steps(self, video: Packed) -> int:
        return math.ceil(video.frames / self.layout.step_frames(video.frames) - 1e-9)

    def __call__(self, video: Packed, fps: float) -> Candidates:
        grid, step, steps = self.grid, self.layout.step_frames(video.frames), self.steps(video)
        offsets, boundaries, scores, classes = (
            np.concatenate(parts) for parts in zip(*self.outputs(video), strict=True)
        )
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

        windows, cells = np.argwhere(chosen | is_peak).T
        frames = np.minimum((grid.cells[cells] + offsets[windows, None]) * step, video.frames)
        segments = Segments.of(to_seconds(frames, fps), scores[windows, cells])
        step_s = float(to_seconds(step, fps))
        return Candidates(
            segments, windows, is_peak[windows, cells], class_scores, step_s, step_s * grid.window
        )


class ChainScanner(Scanner):
    """Joins the default network's windows into one timeline, and weighs its segments."""

    def evidence(self, video: Packed) -> Evidence:
        grid, steps, kinds = self.grid, self.steps(video), self.blueprint.kinds
        room, tracks = steps + grid.window, len(tracks_of(kinds))
        classes = np.zeros((room, len(kinds)), np.float32)
        boundaries = np.zeros((room, 2 * tracks), np.float32)
        cells = np.zeros((room, grid.durations, tracks), np.float32)
        own = slice(grid.before, grid.before + grid.window)
        durations, starts = np.nonzero(grid.scored)
        for batch in self.outputs(video):
            for offset, own_boundaries, own_cells, own_classes in zip(*batch, strict=True):
                place = slice(offset + own.start, offset + own.stop)
                classes[place], boundaries[place] = own_classes[own], own_boundaries[:, own].T
                cells[offset + starts, durations] = own_cells.T
        boundaries = boundaries[:steps]
        return Evidence(
            classes[:steps], boundaries[:, :tracks], boundaries[:, tracks:], cells[:steps]
        )

    def __call__(self, video: Packed, fps: float) -> Candidates:
        step, kinds = self.layout.step_frames(video.frames), self.blueprint.kinds
        habits = Habits(*(self.weights[name] for name in Habits._fields))
        return weigh_segments(self.evidence(video), habits, kinds, step, video.frames, fps)


def make_scanner(blueprint: BMNBlueprint, forward: Forward, weights: Arrays, batch: int) -> Scan:
    kind = ChainScanner if blueprint.network.is_chain else Scanner
    return kind(blueprint, forward, weights, batch)
