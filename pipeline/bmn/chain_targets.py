"""The default BMN's targets, with the weights that make its loss a plain sum.

Boundaries and cells are not balanced against their background, so their outputs are true log-odds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.bmn.grid import Grid
from pipeline.bmn.sampling import Window
from pipeline.localizing.kinds import INSTANT_STEPS, Kind, kind_numbers, tracks_of, widened
from pipeline.segments import Array, Segments
from pipeline.segments.overlap import length

BOUNDARY_WEIGHT, CELL_WEIGHT = 0.15, 0.3  # for each action; the classes weigh one in all
LEAST_BLUR, MOST_BLUR, BLUR_A_STEP = 0.6, 1.5, 0.03  # long actions have vaguer boundaries
LEAST_BACKGROUND = 0.05  # of the steps, so that a scrap of background does not weigh like a class


class ChainTargets(NamedTuple):
    label: Array  # (B, steps, kinds), weight included
    step_weight: Array  # (B, steps, tracks)
    boundary: Array  # (B, 2 tracks, steps): starts, then ends
    boundary_weight: Array
    cell: Array  # (B, tracks, cells)
    cell_weight: Array


def painted(bounds: Array, numbers: Array, centres: Array) -> Array:
    """The kind at each of some ascending times, or -1."""
    kinds = np.full(len(centres), -1)
    for (first, last), number in zip(np.searchsorted(centres, bounds), numbers, strict=True):
        kinds[first:last] = number
    return kinds


class TargetMaker:
    def __init__(
        self, grid: Grid, kinds: Sequence[Kind], videos: Sequence[Segments], steps: float
    ) -> None:
        """`videos` hold the training actions in steps, and last `steps` together."""
        self.grid, self.kinds, self.tracks = grid, kinds, tracks_of(kinds)
        self.track_of = np.array([kind.track for kind in kinds])
        actions = Segments.join(videos)
        spent = np.bincount(
            kind_numbers(actions, kinds), length(widened(actions.bounds)), len(kinds)
        )
        # (tracks, kinds + 1), background last. A rare class counts for more, by a square root.
        idle = [max(steps - spent[track].sum(), LEAST_BACKGROUND * steps) for track in self.tracks]
        self.weights = np.array([np.append(spent, own).clip(1) ** -0.5 for own in idle])

    def shapes(self, windows: int) -> list[tuple[int, ...]]:
        steps, tracks = self.grid.steps, len(self.tracks)
        label, step = (windows, steps, len(self.kinds)), (windows, steps, tracks)
        boundary, cell = (windows, 2 * tracks, steps), (windows, tracks, len(self.grid.cells))
        return [label, step, boundary, boundary, cell, cell]

    def _spans(self, window: Window) -> Array:
        """An instant near a video's edge moves inwards, so that its span fits."""
        bounds, (first, last) = window.actions.bounds.copy(), window.extent
        instants, room = window.actions.lengths == 0, INSTANT_STEPS / 2
        bounds[instants] = bounds[instants].clip(first + room, last - room)
        return widened(bounds)

    def _mark(self, targets: ChainTargets, row: int, window: Window) -> None:
        grid, steps = self.grid, np.arange(self.grid.steps, dtype=np.float32)
        inside = (steps + 0.5 > window.extent[0]) & (steps + 0.5 < window.extent[1])
        firsts, lasts = grid.cells[:, 0], grid.cells[:, 1] - 1
        targets.boundary_weight[row] = inside
        targets.cell_weight[row] = inside.take(firsts) & inside.take(lasts)

        bounds, numbers = self._spans(window), kind_numbers(window.actions, self.kinds)
        blur = np.clip(BLUR_A_STEP * length(bounds), LEAST_BLUR, MOST_BLUR)[:, None]
        # (2, actions, steps): each action's one unit of chance, over its first and its last steps.
        distance = ((steps - (bounds - [0, 1]).T[..., None]) / blur).clip(-6, 6)
        bumps = (np.exp(-(distance**2) / 2) / (np.sqrt(2 * np.pi) * blur)).astype(np.float32)
        for track in range(len(self.tracks)):
            own = self.track_of[numbers] == track
            starts, ends = bumps[:, own]
            targets.boundary[row, track :: len(self.tracks)] = starts.sum(axis=0), ends.sum(axis=0)
            targets.cell[row, track] = (starts.T @ ends).take(firsts * grid.steps + lasts)
            kinds = painted(bounds[own], numbers[own], steps + 0.5)
            weights = self.weights[track, kinds] * inside
            targets.step_weight[row, :, track] = weights
            targets.label[row, kinds >= 0, kinds[kinds >= 0]] = weights[kinds >= 0]

    def __call__(self, windows: Sequence[Window]) -> ChainTargets:
        targets = ChainTargets(*(np.zeros(s, np.float32) for s in self.shapes(len(windows))))
        for row, window in enumerate(windows):
            self._mark(targets, row, window)
        label, step_weight, boundary, boundary_weight, cell, cell_weight = targets
        actions, total = max(boundary.sum(), len(windows)) / 2, max(step_weight.sum(), 1e-9)
        return ChainTargets(
            label / total,
            step_weight / total,
            np.minimum(boundary, 1),
            boundary_weight * (BOUNDARY_WEIGHT / actions),
            np.minimum(cell, 1),
            cell_weight * (CELL_WEIGHT / actions),
        )
