"""Stretches of time: the gaps between them, and the frames inside one."""

import numpy as np
from numpy.typing import ArrayLike

from pipeline.segments.core import Array
from pipeline.segments.matching import merged


def gaps(bounds: ArrayLike, duration: float) -> Array:
    """(n, 2) the time in [0, duration] that no span covers. An instant covers none."""
    spans = np.asarray(bounds, np.float64).reshape(-1, 2).clip(0, duration)
    between = np.r_[0, merged(spans[spans[:, 1] > spans[:, 0]]).ravel(), duration].reshape(-1, 2)
    return between[between[:, 1] > between[:, 0]]


def first_and_last(start_s: float, end_s: float, frame_s: float) -> tuple[float, float]:
    """The moments at which a span's first and last frames are on show.

    Its frames are those that lie at least half inside it. An instant has the one on show.
    """
    half_s = min(frame_s, end_s - start_s) / 2
    rounding_s = min(1e-3, frame_s / 4)  # many files keep whole milliseconds
    return start_s + half_s + rounding_s, end_s - half_s + rounding_s
