"""From activations to labelled segments, plainly or by the published code's conventions."""

from collections.abc import Sequence

import numpy as np

from pipeline.segments import Array, Segments
from pipeline.segments.nms import hard_nms
from pipeline.segments.overlap import intersection, iou, length
from pipeline.weak.settings import WeakDecode

SHORTEST_RUN = 2


def covered_share(kept: Array, others: Array) -> Array:
    """The published overlap: the share of the lower-scored segment, counting both its ends."""
    kept, others = kept + np.array([0, 1]), others + np.array([0, 1])
    return intersection(kept, others) / length(others)


def _runs(activation: Array, levels: Array) -> Array:
    """(n, 2) distinct maximal runs above any of the levels."""
    above = np.pad(activation > levels[:, None], ((0, 0), (1, 1)))
    runs = np.nonzero(above[:, 1:] != above[:, :-1])[1].reshape(-1, 2)
    return np.unique(runs[length(runs) >= SHORTEST_RUN], axis=0)


def class_segments(activation: Array, settings: WeakDecode) -> Segments:
    """One class's segments, in snippets, scored by how far they stand above their surroundings."""
    published, count = settings.convention == "published", len(activation)
    around = np.pad(activation, settings.smoothing, "edge")
    activation = np.lib.stride_tricks.sliding_window_view(around, 2 * settings.smoothing + 1).mean(
        axis=1
    )
    starts, ends = _runs(activation, settings.levels).T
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
