"""Cut recordings into parts, so that no model ever sees time that is ignored or held apart.

From stage 1 on, a part is a video like any other. Its name says where it was cut from.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from pipeline.core.errors import UserError
from pipeline.formats.labels import Labels, Video
from pipeline.segments import Array, Segments
from pipeline.segments.matching import lie_in, merged
from pipeline.segments.overlap import length
from pipeline.segments.spans import gaps
from pipeline.segments.timeline import to_frames, to_seconds

FEWEST_FRAMES = 8  # of a gap, and of a part without actions
MOST_BARE_ACTIONS = 2
FEWEST_TO_SPLIT = 4  # actions
FEWEST_TO_VALIDATE = 5  # actions, or a quarter of all if that is fewer


class Part(NamedTuple):
    recording: str
    first: int  # frames
    end: int

    @property
    def name(self) -> str:
        return f"{self.recording}@{self.first}-{self.end}"

    @classmethod
    def named(cls, name: str) -> "Part | None":
        match = re.fullmatch(r"(.+)@(\d+)-(\d+)", name, re.DOTALL)
        return match and cls(match[1], int(match[2]), int(match[3]))


def ignoring(video: Video, spans: Array) -> Video:
    return replace(video, ignored=Segments.join([video.ignored, Segments.of(spans)]))


def _kept_frames(video: Video, left_out: Array) -> list[tuple[int, int]]:
    """The stretches of whole frames between the spans."""
    line = video.timeline
    stretches = gaps(to_frames(left_out, line.fps), line.frames)
    return [(math.floor(a + 0.5), math.floor(b + 0.5)) for a, b in stretches if b - a >= 1]


def cut(video: Video) -> list[Video]:
    """The parts of a measured video between its ignored spans."""
    spans = video.ignored.clipped(video.timeline.duration_s)
    # Classes without times cannot be shared out among parts.
    if not len(spans) or video.blank_row:
        return [replace(video, ignored=Segments.of())]
    # What is left of an action that is mostly ignored must not pass for background.
    is_lost = lie_in(video.actions, spans)
    actions, lost = video.actions[~is_lost], video.actions[is_lost]
    fps, parts = video.timeline.fps, []
    for first, end in _kept_frames(video, np.r_[spans.bounds, lost.bounds[lost.lengths > 0]]):
        start_s, length_s = to_seconds(first, fps), to_seconds(end - first, fps)
        shifted = (actions.bounds - start_s).round(9)
        inside = replace(actions, bounds=shifted.clip(0, length_s))
        is_instant = (actions.lengths == 0) & (inside.starts == shifted[:, 0])
        own = inside[(inside.lengths > 0) | is_instant]
        if len(own) or end - first >= FEWEST_FRAMES:
            name = Part(video.name, first, end).name
            parts.append(
                Video(
                    name,
                    own,
                    fps=fps,
                    frames=end - first,
                    subset=video.subset,
                    model_made=video.model_made,
                )
            )
    return parts


def in_parts(labels: Labels) -> Labels:
    return labels.having(part for video in labels.videos.values() for part in cut(video))


def part_of(video: Video) -> Part:
    """A video that was not cut is the one part of itself, even if its name looks like a part's."""
    part, frames = Part.named(video.name), video.timeline.frames
    return part if part and part.end - part.first == frames else Part(video.name, 0, frames)


def by_recording(labels: Labels) -> dict[str, list[Video]]:
    """Each recording's parts, in time order."""
    groups: dict[str, list[Video]] = {}
    for video in sorted(labels.videos.values(), key=part_of):
        groups.setdefault(part_of(video).recording, []).append(video)
    return groups


def on_recording_clock(parts: list[Video], rows: Mapping[str, Segments]) -> Segments:
    def shifted(part: Video) -> Segments:
        offset_s = to_seconds(part_of(part).first, part.timeline.fps)
        return replace(rows[part.name], bounds=rows[part.name].bounds + offset_s)

    return Segments.join(list(map(shifted, parts)))


def rejoined(parts: list[Video], frames: int = 0) -> Video:
    """The recording, at least `frames` long, with all time outside these parts ignored."""
    places = list(map(part_of, parts))
    frames = max(frames, *(place.end for place in places))
    left_out = gaps([(place.first, place.end) for place in places], frames)
    return replace(
        parts[0],
        name=places[0].recording,
        actions=on_recording_clock(parts, {part.name: part.actions for part in parts}),
        frames=frames,
        ignored=Segments.of(to_seconds(left_out, parts[0].timeline.fps)),
    )


def is_bare(video: Video) -> bool:
    """Whether it is a part that an action or two fill, so that its edges give the answer away."""
    if Part.named(video.name) is None or not 0 < len(video.actions) <= MOST_BARE_ACTIONS:
        return False
    busy_s = length(merged(video.actions.bounds)).sum()
    return bool(video.timeline.frames - to_frames(busy_s, video.timeline.fps) < 2)


def provable_actions(video: Video) -> Segments:
    """The actions that a model can be validated on: those neither ignored nor in a bare part."""
    if not len(video.ignored):
        return video.actions
    places = [part_of(part) for part in cut(video) if is_bare(part)]
    bare = to_seconds(np.array([(place.first, place.end) for place in places]), video.timeline.fps)
    return video.actions[~lie_in(video.actions, ignoring(video, bare).ignored)]


def _gap_before(actions: Segments, position: int, gap_s: float) -> tuple[float, float]:
    """A gap in the pause before this action, or reaching back from it if the pause is short."""
    pause_start, pause_end = actions.ends[:position].max(), actions.starts[position]
    end = min(pause_end, (pause_start + pause_end + gap_s) / 2)
    return end - gap_s, end


def split_in_time(video: Video, folds: int, share: float) -> tuple[list[Video], list[list[str]]]:
    """The parts of the only recording, and the names of those that validate in each fold.

    Neighbouring frames look alike, so a gap of an action's length is left out at each cut.
    """
    actions = provable_actions(video).in_time_order()
    count, line = len(actions), video.timeline
    if count < (needed := max(FEWEST_TO_SPLIT, 2 * folds)):
        raise UserError(
            f"{video.origin}: {video.name} is the only video with actions, and its {count} are too "
            f"few to both train and validate on; label at least {needed}"
        )
    validating = max(round(share * count), min(FEWEST_TO_VALIDATE, count // 4), 1)
    positions = [count * fold // folds for fold in range(1, folds)] or [max(count - validating, 2)]
    gap_s = max(float(np.median(actions.lengths)), to_seconds(FEWEST_FRAMES, line.fps))
    apart = np.array([_gap_before(actions, position, gap_s) for position in positions])
    parts = cut(ignoring(video, apart))
    blocks: list[list[str]] = [[] for _ in range(len(apart) + 1)]
    for part in filterfalse(is_bare, parts):
        place = part_of(part)
        middle_s = to_seconds((place.first + place.end) / 2, line.fps)
        blocks[np.searchsorted(apart[:, 1], middle_s)].append(part.name)
    return parts, blocks if folds > 1 else blocks[1:]
