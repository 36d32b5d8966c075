"""Non-maximum suppression, soft and hard."""

import numpy as np

from pipeline.segments.core import Segments
from pipeline.segments.overlap import Overlap, iou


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
    # Only a run of neighbours can overlap a pick, which keeps long videos cheap.
    firsts = np.searchsorted(np.maximum.accumulate(segments.ends), segments.starts)
    lasts = np.searchsorted(segments.starts, segments.ends)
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


def hard_nms(segments: Segments, limit: float, overlap: Overlap = iou) -> Segments:
    """Best first, without any segment that overlaps a better kept one by more than `limit`."""
    segments = segments.ranked()
    waiting, kept = np.arange(len(segments)), []
    while len(waiting):
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        waiting = waiting[overlap(segments.bounds[best], segments.bounds[waiting]) <= limit]
    return segments[np.array(kept, int)]
