"""From activations to labelled segments, by their chances or as the affinity paper does."""

from collections.abc import Sequence

import numpy as np

from pipeline.segments import Array, Segments
from pipeline.segments.nms import hard_nms
from pipeline.segments.overlap import intersection, iou, length
from pipeline.weak.settings import WeakDecode

SHORTEST_RUN = 2
CHANCE_LEVELS = np.append([0.005, 0.02], np.linspace(0.05, 0.95, 19))


def covered_share(kept: Array, others: Array) -> Array:
    """The published overlap: the share of the lower-scored segment, counting both its ends."""
    kept, others = kept + np.array([0, 1]), others + np.array([0, 1])
    return intersection(kept, others) / length(others)


def _runs(activation: Array, levels: Array) -> tuple[Array, Array]:
    """(n, 2) distinct maximal runs above any level, and (n,) the span of their levels."""
    above = np.pad(activation > levels[:, None], ((0, 0), (1, 1)))
    positions, edges = np.nonzero(above[:, 1:] != above[:, :-1])
    # One number for each run sorts much faster than its pair of bounds.
    base = len(activation) + 1
    keys, groups = np.unique(edges[::2] * base + edges[1::2], return_inverse=True)
    runs = np.column_stack(np.divmod(keys, base))
    return runs, np.bincount(groups, np.diff(levels, prepend=0)[positions[::2]], len(runs))


def _smoothed(activation: Array, reach: int) -> Array:
    around = np.pad(activation, reach, "edge")
    return np.lib.stride_tricks.sliding_window_view(around, 2 * reach + 1).mean(axis=1)


def weigh_runs(chances: Array, classes: Sequence[str]) -> Segments:
    """From (T, C) chances of classes to the chance of each (segment, class), in snippets.

    A cut at a level drawn at random from 0 to 1 takes each snippet with its own chance, and
    neighbours together. So a run's chance is the share of all levels that give it.
    """
    parts = []
    for label, own in zip(classes, chances.T, strict=True):
        runs, shares = _runs(_smoothed(own, 1), CHANCE_LEVELS)
        parts.append(Segments.of(runs, shares, [label] * len(runs)))
    return Segments.join(parts)


def class_segments(activation: Array, settings: WeakDecode) -> Segments:
    """One class's segments, in snippets, scored by how far they stand above their surroundings."""
    published, count = settings.convention == "published", len(activation)
    activation = _smoothed(activation, settings.smoothing)
    runs, _ = _runs(activation, settings.levels)
    starts, ends = runs[length(runs) >= SHORTEST_RUN].T
    margin = (ends - starts) / 4
    left = np.maximum(np.floor(starts - margin), 0).astype(int)
    if published:
        right, ends = np.minimum(np.floor(ends + margin + 1), count - 1), ends + 1
    else:
        right = np.minimum(np.ceil(ends + margin), count)
    last = np.minimum(ends, count)
    right = np.maximum(right, last).astype(int)
    total = np.append(0, np.cumsum(activation, dtype=np.float64))
    inner = (total[last] - total[starts]) / (last - starts)
    outer = (total[starts] - total[left] + total[right] - total[last]) / np.maximum(
        starts - left + right - last, 1
    )
    found = Segments.of(np.column_stack([starts, ends]), inner - outer)
    return hard_nms(found, settings.overlap_limit, covered_share if published else iou)


def detect(
    video_scores: Array,
    activations: Array,
    classes: Sequence[str],
    snippet_s: float,
    settings: WeakDecode,
) -> Segments:
    parts = []
    for column in np.flatnonzero(video_scores >= settings.class_threshold).tolist():
        found = class_segments(activations[:, column], settings)
        parts.append(
            Segments.of(found.bounds * snippet_s, found.scores, [classes[column]] * len(found))
        )
    return Segments.join(parts).ranked()
