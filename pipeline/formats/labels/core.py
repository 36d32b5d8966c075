"""Labels, whatever file they came from."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pipeline.core.errors import UserError
from pipeline.formats.names import video_name
from pipeline.segments import Array, Segments
from pipeline.segments.timeline import Timeline, to_frames

MAX_FRAMES = 10**7


def number(value: Any, what: str) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(parsed := float(value)):
            return parsed
    except (TypeError, ValueError, OverflowError):
        pass
    raise UserError(
        f"{what} is {'missing' if value is None else repr(value)}; give a finite number"
    )


@dataclass(frozen=True)
class Video:
    """One video's labels. Files may leave out its rate and its length; features then give them."""

    name: str
    actions: Segments
    tags: tuple[str, ...] = ()  # classes that occur, at times not given
    fps: float | None = None
    frames: int | None = None
    duration_s: float | None = None
    subset: str | None = None  # "train", "validation" or "test"
    model_made: bool = False  # a model placed these actions, so they prove nothing in validation

    @property
    def classes(self) -> list[str]:
        return sorted({*self.actions.labels.tolist(), *self.tags} - {""})

    @property
    def lengths_frames(self) -> Array:
        return to_frames(self.actions.lengths, self.timeline.fps)

    @property
    def is_measured(self) -> bool:
        return self.frames is not None and self.fps is not None

    @property
    def timeline(self) -> Timeline:
        assert self.frames is not None and self.fps is not None, f"{self.name} was never measured"
        return Timeline(self.frames, self.fps)


@dataclass(frozen=True)
class Labels:
    path: Path
    videos: dict[str, Video]
    class_ids: dict[str, int] = field(default_factory=dict)
    notes: Counter[str] = field(default_factory=Counter)  # what was clipped or skipped

    @property
    def truth(self) -> dict[str, Segments]:
        return {name: video.actions for name, video in self.videos.items()}

    @property
    def classes(self) -> list[str]:
        return sorted({label for video in self.videos.values() for label in video.classes})

    @property
    def action_count(self) -> int:
        return sum(len(video.actions) for video in self.videos.values())

    def having(self, videos: Iterable[Video]) -> "Labels":
        return replace(self, videos={video.name: video for video in videos})


def make_video(
    where: str, url: object, rows: Iterable[tuple[Any, Any, str]], **facts: Any
) -> Video:
    """A video from (start, end, class) rows. A row without times only says that a class occurs."""
    name = video_name(url)
    where = f"{where}: video {name}"
    bounds, labels, tags = [], [], set()
    for position, (start, end, label) in enumerate(rows, start=1):
        if start is None and end is None:
            if not label:
                raise UserError(
                    f"{where}: action {position} has no times and no class; complete it"
                )
            tags.add(label)
            continue
        start = number(start, f"{where}: the start of action {position}")
        end = number(end, f"{where}: the end of action {position}")
        if end < start:
            raise UserError(
                f"{where}: an action ends at {end:g} s, before its start at {start:g} s; correct it"
            )
        bounds.append((start, end))
        labels.append(label)
    for key in ("fps", "frames", "duration_s"):
        if facts.get(key) is not None:
            facts[key] = number(facts[key], f"{where}: its {key}")
            if not 0 < facts[key] <= MAX_FRAMES:
                raise UserError(
                    f"{where}: its {key} is {facts[key]:g}; it must be above 0 and at most "
                    f"{MAX_FRAMES:,}"
                )
    if facts.get("frames") is not None:
        facts["frames"] = math.ceil(facts["frames"])
    return Video(name, Segments.of(bounds, labels=labels), tuple(sorted(tags)), **facts)
