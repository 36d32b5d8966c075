"""Turn a decoded frame into the RGB picture that a player shows."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.core.errors import import_extra
from pipeline.segments import Array
from pipeline.video import hdr

Sizer = Callable[[float, float], tuple[int, int]]  # displayed (height, width) to the wanted ones


@dataclass(frozen=True)
class Orientation:
    turns: int  # quarter turns anticlockwise
    mirrored: bool  # left to right, after the turns

    def apply(self, picture: Array) -> Array:
        turned = np.rot90(picture, self.turns)
        return turned[:, ::-1] if self.mirrored else turned


def _is_mirrored(frame: Any) -> bool:
    try:
        # `frame.side_data` would tie the frame into a cycle, and so keep its pixels in memory.
        side_data = import_extra("av.sidedata.sidedata", "video").SideDataContainer(frame)
        matrix = np.frombuffer(side_data["DISPLAYMATRIX"], np.int32).reshape(3, 3)
    except (KeyError, ValueError):  # there is no matrix, or side data that PyAV cannot list
        return False
    return bool(np.linalg.det(matrix[:2, :2]) < 0)


def orientation(frame: Any) -> Orientation:
    """What the frame's display matrix asks for."""
    turns = round(frame.rotation / 90)
    if _is_mirrored(frame):  # FFmpeg's angle counts the mirror as half a turn, and runs backwards
        return Orientation((2 - turns) % 4, mirrored=True)
    return Orientation(turns % 4, mirrored=False)


def upright(frame: Any, stream: Any, sizer: Sizer, scaler: Any = None) -> Array:
    """(height, width, 3) bytes. A `VideoReformatter` kept from frame to frame saves its set-up."""
    pose = orientation(frame)
    stored_width = frame.width * float(stream.sample_aspect_ratio or 1)
    if pose.turns % 2:
        width, height = sizer(stored_width, frame.height)
    else:
        height, width = sizer(frame.height, stored_width)
    reformat = functools.partial(scaler.reformat, frame) if scaler else frame.reformat
    is_hdr = frame.color_trc in hdr.TRANSFERS
    pixels = "rgb48le" if is_hdr else "rgb24"
    picture = reformat(width, height, pixels, interpolation="AREA", threads=1).to_ndarray()
    return pose.apply(hdr.tone_mapped(picture, frame.color_trc) if is_hdr else picture)
