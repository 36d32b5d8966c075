"""Targets, and the weight of each in the loss.

Weights depend on the whole batch but not on the network, so they are worked out here. That
leaves the loss a plain weighted sum: finite for any batch, and exact in pieces.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.bmn.grid import Grid
from pipeline.segments import Array, Segments
from pipeline.segments.overlap import iou

BOUNDARY_BAND = 3
REGRESSION_WEIGHT = 10
JOINT_WEIGHT = 0.3
CLASS_WEIGHT = 0.5


class Targets(NamedTuple):
    boundary: Array  # (B, 2, steps): start, end
    boundary_weight: Array
    iou: Array  # (B, cells)
    iou_weight: Array
    cell: Array  # (B, cells)
    cell_weight: Array
    label: Array  # (B, classes, steps), weight included


def _balanced(positive: Array, counted: Array) -> Array:
    """Weights that give half of the total to each side, or nothing to an absent side."""
    positive, negative = positive & counted, ~positive & counted
    positives, negatives = max(int(positive.sum()), 1), max(int(negative.sum()), 1)
    return positive / (2 * positives) + negative / (2 * negatives)


def _regression_weights(overlap: Array, counted: Array, rng: np.random.Generator) -> Array:
    """Every cell above 0.7, and as many drawn from (0.3, 0.7] and from [0, 0.3]."""
    chosen = (overlap > 0.7) & counted
    wanted = int(chosen.sum())
    for band in ((overlap > 0.3) & (overlap <= 0.7), overlap <= 0.3):
        pool = np.flatnonzero(band & counted)
        chosen.flat[rng.choice(pool, min(wanted, len(pool)), replace=False)] = True
    return chosen * (REGRESSION_WEIGHT / 2 / max(int(chosen.sum()), 1))


def _likelihood(grid: Grid, actions: Segments) -> Array:
    """(cells,) each action's one unit of probability, spread over the cells around it."""
    spread = np.zeros((grid.durations, grid.steps), np.float32)
    durations, steps = np.arange(grid.durations)[:, None], np.arange(grid.steps)
    for start, end in actions.bounds:
        sigma = max(0.6, 0.03 * (end - start))  # long actions have vaguer boundaries
        near = steps[np.abs(steps - start) < 4 * sigma]
        distance = (near - start) ** 2 + (near + durations + 1 - end) ** 2
        spread[:, near] += np.exp(-distance / (2 * sigma**2)) / (2 * np.pi * sigma**2)
    return np.minimum(spread[grid.scored], 1)


def make_targets(
    grid: Grid,
    windows: Sequence[Segments],
    extents: Array,
    classes: Sequence[str],
    joint: bool,
    rng: np.random.Generator,
) -> Targets:
    """`windows` hold actions, and `extents` (B, 2) the videos, in steps of each window's input."""
    count, centres = len(windows), np.arange(grid.steps) + 0.5
    boundary = np.zeros((count, 2, grid.steps), bool)
    overlap = np.zeros((count, len(grid.cells)), np.float32)
    label = np.zeros((count, max(len(classes), 1), grid.steps), np.float32)
    cells = np.asfortranarray(grid.cells, np.float32)
    for row, actions in enumerate(windows):
        for bounds, name in zip(actions.bounds, actions.labels, strict=True):
            boundary[row] |= np.abs(centres - bounds[:, None]) < BOUNDARY_BAND / 2
            np.maximum(overlap[row], iou(cells, bounds), out=overlap[row])
            if name in classes and (inside := (centres > bounds[0]) & (centres < bounds[1])).any():
                label[row, classes.index(name), inside] = 1 / inside.sum()

    steps_counted = np.zeros((count, grid.steps), bool)
    steps_counted[:, grid.before : grid.before + grid.window] = True
    cells_counted = np.ones(overlap.shape, bool)
    # Seamless windows learn nothing from padding. Plain ones treat it as background.
    if grid.before:
        steps_counted &= (centres > extents[:, :1]) & (centres < extents[:, 1:])
        cells_counted = (cells[:, 0] >= extents[:, :1] - 0.5) & (cells[:, 1] <= extents[:, 1:] + 1)
    boundary_weight = np.stack(
        [_balanced(boundary[:, side], steps_counted) for side in (0, 1)], axis=1
    )
    label *= steps_counted[:, None]
    label *= CLASS_WEIGHT / np.maximum(label.sum(), 1)
    iou_weight = _regression_weights(overlap, cells_counted, rng)
    if joint:
        # Unbalanced, so that scores are probabilities and confident false alarms cost the most.
        cell = np.stack([_likelihood(grid, actions) for actions in windows])
        cell_weight = cells_counted / max((cell * cells_counted).sum(), count / 2) * JOINT_WEIGHT
    else:
        cell = overlap > 0.9
        cell_weight = _balanced(cell, cells_counted)
    parts = boundary, boundary_weight, overlap, iou_weight, cell, cell_weight, label
    return Targets(*(part.astype(np.float32) for part in parts))
