"""Optical flow from OpenCV, as bytes."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pipeline.core.errors import UserError, import_extra
from pipeline.segments import Array
from pipeline.video.reader import shorter_side

MOST_PIXELS = 20
BYTES_A_PIXEL = 255 / (2 * MOST_PIXELS)
ZERO = 128


def encode(flow: Array) -> Array:
    """Displacements in pixels, to the bytes that the paper's JPEGs hold."""
    clipped = np.clip(flow, -MOST_PIXELS, MOST_PIXELS)
    return np.floor((clipped + MOST_PIXELS) * BYTES_A_PIXEL + 0.5).astype(np.uint8)


def _estimator(cv2: Any, method: str) -> Any:
    if method == "dis":
        estimator = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        estimator.setFinestScale(0)  # the preset stops at half the size
        return estimator
    if not hasattr(cv2, "optflow"):
        raise UserError(
            "TV-L1 is missing from this OpenCV build; pip uninstall its other builds and install "
            "opencv-contrib-python-headless again, or use flow.method=dis"
        )
    return cv2.optflow.DualTVL1OpticalFlow_create()


def with_flow(pictures: Iterable[Array], method: str, side: int) -> Iterator[tuple[Array, Array]]:
    """Each picture, and the (2, H, W) bytes of flow to the next: horizontal, then vertical.

    The last picture has zero flow.
    """
    cv2 = import_extra("cv2", "video")
    estimator, before, size = _estimator(cv2, method), None, None
    for picture in pictures:
        size = size or shorter_side(side)(*picture.shape[:2])[::-1]  # a stream can change shape
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
        if before is not None:
            yield before[0], encode(estimator.calc(before[1], grey, None).transpose(2, 0, 1))
        before = picture, grey
    if before is not None:
        yield before[0], np.full((2, *before[1].shape), ZERO, np.uint8)
