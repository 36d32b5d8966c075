"""Overlap measures. Each takes (..., 2) bounds and broadcasts over the leading axes."""

from collections.abc import Callable

import numpy as np

from pipeline.segments.core import Array

Overlap = Callable[[Array, Array], Array]
_TINY = np.finfo(np.float64).tiny  # keeps 0 / 0 at 0 and changes no other quotient


def length(bounds: Array) -> Array:
    return bounds[..., 1] - bounds[..., 0]


def intersection(a: Array, b: Array) -> Array:
    start, end = np.maximum(a[..., 0], b[..., 0]), np.minimum(a[..., 1], b[..., 1])
    return np.maximum(end - start, 0)


def iou(a: Array, b: Array) -> Array:
    shared = intersection(a, b)
    return shared / np.maximum(length(a) + length(b) - shared, _TINY)


def diou(a: Array, b: Array) -> Array:
    """IoU less the squared distance between centres, relative to the covering interval."""
    start, end = np.minimum(a[..., 0], b[..., 0]), np.maximum(a[..., 1], b[..., 1])
    distance = (a[..., 0] + a[..., 1] - b[..., 0] - b[..., 1]) / 2
    return iou(a, b) - (distance / np.maximum(end - start, _TINY)) ** 2


OVERLAPS: dict[str, Overlap] = {"iou": iou, "diou": diou}
