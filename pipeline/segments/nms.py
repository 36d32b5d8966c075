"""Non-maximum suppression, soft and hard."""

import numpy as np

from pipeline.segments.core import Array, Segments
from pipeline.segments.overlap import Overlap, iou


def _neighbours(bounds: Array) -> tuple[Array, Array]:
    """For bounds in time order, the run of rows that can overlap each. It keeps the cost linear."""
    starts, ends = bounds.T
    return np.searchsorted(np.maximum.accumulate(ends), starts), np.searchsorted(starts, ends)


def soft_nms(
    segments: Segments,
    *,
    overlap: Overlap,
    limits: tuple[float, float],
    decay: float,
    window: float,
    keep: int,
) -> Segments:
    """Pick the best segment, decay those that overlap it too much, and repeat.

    The tolerated overlap grows from `limits[0]` to `limits[1]` as the pick fills the `window`.
    """
    if not len(segments):
        return segments
    segments = segments.in_time_order()
    bounds, scores = segments.bounds, segments.scores.copy()
    firsts, lasts = _neighbours(bounds)
    tolerated = limits[0] + (limits[1] - limits[0]) * segments.lengths / window
    picks, picked_scores = [], []
    for _ in range(min(keep, len(segments))):
        best = int(scores.argmax())
        picks.append(best)
        picked_scores.append(scores[best])
        scores[best] = -1  # decay keeps it negative, so it is never picked again
        near = slice(firsts[best], lasts[best])
        overlaps = overlap(bounds[best], bounds[near])
        close = np.flatnonzero(overlaps > tolerated[best])
        scores[near][close] *= np.exp(-(overlaps[close] ** 2) / decay)
    return segments[picks].rescored(np.array(picked_scores))


def unbeaten(segments: Segments, limit: float, overlap: Overlap = iou) -> Array:
    """The rows, best first, that no better kept one overlaps by more than `limit`."""
    by_time = np.argsort(segments.starts, kind="stable")
    bounds = segments.bounds[by_time]
    firsts, lasts = _neighbours(bounds)
    places, beaten, kept = np.argsort(by_time), np.zeros(len(bounds), bool), []
    for place in places[np.argsort(-segments.scores, kind="stable")].tolist():
        if not beaten[place]:
            kept.append(place)
            near = slice(firsts[place], lasts[place])
            beaten[near] |= overlap(bounds[place], bounds[near]) > limit
    return by_time[np.array(kept, int)]


def hard_nms(segments: Segments, limit: float, overlap: Overlap = iou) -> Segments:
    return segments[unbeaten(segments, limit, overlap)]
