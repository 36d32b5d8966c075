"""The checks that labels must pass before training."""

from dataclasses import replace

import numpy as np

from pipeline.core.errors import UserError
from pipeline.formats.labels.core import Labels
from pipeline.segments.timeline import to_frames


def refuse_wrong_units(labels: Labels) -> None:
    """A stray action past a video's end is a slip, but many mean another unit or another rate."""
    videos = [v for v in labels.videos.values() if v.is_measured and len(v.actions)]
    outside = [int((v.actions.starts >= v.timeline.duration_s).sum()) for v in videos]
    total = sum(len(video.actions) for video in videos)
    for video, count in zip(videos, outside, strict=True):
        last_s, line = video.actions.ends.max(), video.timeline
        in_frames = (
            2 * line.duration_s < last_s <= line.frames + 1
            and (video.actions.bounds % 1 == 0).all()
        )
        if (in_frames and 2 * count > len(video.actions)) or (
            count and sum(outside) > max(2, 0.05 * total)
        ):
            remedy = (
                "the times look like frames; divide them by the fps to give seconds"
                if in_frames
                else "check that the times are in seconds and that the fps is right"
            )
            raise UserError(
                f"{labels.path}: {sum(outside)} of {total} actions start after their video ends, "
                f"as in {video.name}, which lasts {line.duration_s:g} s at {line.fps:g} fps but "
                f"has an action ending at {last_s:g}: {remedy}"
            )


def cleaned(labels: Labels) -> Labels:
    """Measured labels in time order and inside their videos, with the changes counted in notes."""
    refuse_wrong_units(labels)
    notes, videos = labels.notes.copy(), []
    for video in labels.videos.values():
        actions, duration_s = video.actions.in_time_order(), video.timeline.duration_s
        inside = actions.clipped(duration_s)
        notes["actions skipped as empty or outside their video"] += len(actions) - len(inside)
        notes["starts clipped to zero"] += int(((actions.starts < 0) & (actions.ends > 0)).sum())
        overrun = to_frames(actions.ends, video.timeline.fps) > video.timeline.frames
        notes["ends clipped to the video's end"] += int(
            (overrun & (actions.starts < duration_s)).sum()
        )
        overlapping = inside.starts[1:] < np.maximum.accumulate(inside.ends)[:-1]
        notes["overlapping actions kept"] += int(overlapping.sum())
        notes["videos without timed actions"] += not len(inside)
        videos.append(replace(video, actions=inside))
    return replace(labels.having(videos), notes=+notes)
