"""The checks that labels must pass before training."""

from collections import Counter
from dataclasses import replace

import numpy as np

from pipeline.core.errors import UserError
from pipeline.formats.labels.core import Labels
from pipeline.segments import Segments
from pipeline.segments.timeline import to_frames

LEAST_INSTANT_SHARE, FEWEST_INSTANTS = 0.2, 3  # of a class that also has spans


def instant_classes(labels: Labels) -> set[str]:
    """Classes that are marked as instants. Elsewhere, a stray row of no length is a slip."""
    actions = Segments.join(list(labels.truth.values()))
    totals = Counter(actions.labels.tolist())
    instants = Counter(actions.labels[actions.lengths == 0].tolist())
    return {
        name
        for name, count in instants.items()
        if count == totals[name]
        or count >= max(FEWEST_INSTANTS, LEAST_INSTANT_SHARE * totals[name])
    }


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
                "the times look like frames; give seconds, or call the columns start_frame and "
                "end_frame"
                if in_frames
                else "check that the fps is right, and that the times are in seconds or name their "
                "unit in the heading, as in start_ms"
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
    marked_as_instants = list(instant_classes(labels))
    for video in labels.videos.values():
        actions, duration_s = video.actions.in_time_order(), video.timeline.duration_s
        inside = replace(actions, bounds=actions.bounds.clip(0, duration_s))
        is_instant = np.isin(actions.labels, marked_as_instants) & (actions.lengths == 0)
        inside = inside[(inside.lengths > 0) | (is_instant & (inside.starts == actions.starts))]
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
