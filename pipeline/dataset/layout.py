"""Tell whether a data set keeps its features as (frames, width) or as (channels, time)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.core.errors import UserError
from pipeline.formats.features import Features
from pipeline.formats.labels import Video
from pipeline.segments.timeline import to_frames

GLANCES = 3  # files to judge by, so that one odd file is outvoted
_SIDE = 512  # of the corner that is looked at


class Glance(NamedTuple):
    rows: int
    columns: int
    smooth_axis: int | None  # along which values change far less, as they do in time
    fps: float | None

    @classmethod
    def at(cls, features: Features) -> "Glance":
        corner = np.nan_to_num(features.values[:_SIDE, :_SIDE].astype(np.float32))
        smooth_axis = None
        if min(corner.shape) > 1:
            with np.errstate(all="ignore"):
                down, across = (np.median(np.abs(np.diff(corner, axis=axis))) for axis in (0, 1))
            if min(down, across) < max(down, across) / 2:
                smooth_axis = int(across < down)
        rows, columns = features.values.shape
        return cls(rows, columns, smooth_axis, features.fps)


def _vote(glance: Glance, video: Video, fps: float | None) -> int:
    """1 if the labels fit only the columns as frames, -1 if only the rows, and otherwise 0."""
    fps = video.fps or glance.fps or fps
    length_s = video.duration_s or video.covered_s
    frames = video.frames or (to_frames(length_s, fps) if length_s and fps else None)
    sizes = glance.rows, glance.columns
    if frames:
        by_rows, by_columns = (abs(size - frames) <= max(10, 0.1 * frames) for size in sizes)
        if by_rows or by_columns:
            return int(by_columns) - int(by_rows)
    if not fps or not len(video.actions):
        return 0
    by_rows, by_columns = (size >= to_frames(video.actions.starts.max(), fps) for size in sizes)
    # Labels also overrun the rows when the fps is wrong, so rows that look like time settle it.
    return int(by_columns and glance.smooth_axis != 0) - int(by_rows)


def is_channels_first(
    seen: Sequence[tuple[Glance, Video]], fps: float | None, data: object
) -> bool:
    """From a few labelled files. All videos share one width, while their lengths may differ."""
    rows, columns = ({glance[axis] for glance, _ in seen} for axis in (0, 1))
    votes = sum(_vote(glance, video, fps) for glance, video in seen)
    if len(columns) == 1 and len(rows) > 1:
        return False
    if len(rows) == 1 and len(columns) > 1:
        return votes >= 0
    if not votes and all(glance.smooth_axis == 1 for glance, _ in seen):
        raise UserError(
            f"{data}: features of shape {seen[0][0][:2]} could be (frames, width) or (channels, "
            "time); say which with --set channels_first=false or true"
        )
    return votes > 0
