"""Labels, whatever file they came from, and the checks that they must pass."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.errors import UserError
from pipeline.formats.features import FEATURE_SUFFIXES
from pipeline.formats.files import write_json
from pipeline.segments import Array, Segments
from pipeline.segments.timeline import Timeline, to_frames

VIDEO_SUFFIXES = (
    ".mp4",
    ".avi",
    ".mkv",
    ".mov",
    ".webm",
    ".m4v",
    ".mpg",
    ".mpeg",
    ".flv",
    ".wmv",
    ".mts",
)
MAX_FRAMES = 10**7
_SUFFIXES = re.compile(
    f"({'|'.join(map(re.escape, VIDEO_SUFFIXES + FEATURE_SUFFIXES))})+$", re.IGNORECASE
)


def clean_text(text: object) -> str:
    """One spelling for text that looks the same: macOS and Windows compose accents differently."""
    return unicodedata.normalize("NFC", str(text)).strip()


def video_name(url: object) -> str:
    """A video's id: its file name without folders or known extensions. Other dots stay."""
    return _SUFFIXES.sub("", re.split(r"[/\\]", clean_text(url))[-1])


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


def write_labels(path: Path, labels: Labels) -> Path:
    """Write measured labels in the contest's schema. A video at another rate gets its own fps."""
    ids = dict(labels.class_ids)
    for label in labels.classes:
        ids.setdefault(label, max(ids.values(), default=-1) + 1)

    def named(label: str) -> dict[str, Any]:
        return {"label_ids": [ids[label]] if label else [], "label_names": [label] if label else []}

    fps = next((video.fps for video in labels.videos.values()), None)
    entries = []
    for video in labels.videos.values():
        timed = zip(video.actions.bounds.tolist(), video.actions.labels.tolist(), strict=True)
        actions = [named(label) | {"start_id": s, "end_id": e} for (s, e), label in timed]
        entry: dict[str, Any] = {"url": f"{video.name}.mp4", "total_frames": video.frames}
        entry |= {} if video.fps == fps else {"fps": video.fps}
        entries.append(entry | {"actions": actions + [named(tag) for tag in video.tags]})
    return write_json(path, {"fps": fps, "gts": entries}, indent=1)
