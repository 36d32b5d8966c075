"""Labels, whatever file they came from."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.core.errors import UserError, noting, raise_all
from pipeline.formats.names import class_key, video_name
from pipeline.segments import Array, Segments
from pipeline.segments.timeline import Timeline, to_frames

MAX_FRAMES = 10**7
IGNORE = "ignore"  # the class of spans that stay out of training and scoring


class NotLabels(UserError):
    """The file is something else, as opposed to a label file with a mistake in it."""


class NoHeader(NotLabels):
    """A table in which no row names the columns."""


class Predictions(NotLabels):
    """The file holds a model's scored rows."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path}: it holds a model's predictions, not labels; to use rows that you have "
            "checked, save them as a CSV without the score column"
        )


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
    ignored: Segments = field(default_factory=Segments.of)  # neither action nor background
    covered_s: float | None = None  # how far a file with a class for each frame goes
    origin: str = ""  # the file that labels it, for messages
    blank_row: str = ""  # where its first row with a class and no times is, for messages

    @property
    def classes(self) -> list[str]:
        return sorted({*self.actions.labels.tolist(), *self.tags} - {""})

    @property
    def labelling(self) -> object:
        """Equal for two videos that are labelled alike."""
        times = self.actions.bounds.round(3), self.ignored.bounds
        return *(own.tobytes() for own in times), tuple(self.actions.labels)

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
    path: Path  # the first of its files
    videos: dict[str, Video]
    class_ids: dict[str, int] = field(default_factory=dict)
    notes: Counter[str] = field(default_factory=Counter)  # what was clipped or skipped
    remarks: list[str] = field(default_factory=list)  # how the files were understood
    problems: list[str] = field(default_factory=list)  # rows that could not be read
    files: tuple[Path, ...] = ()  # every file that it was read from
    needs_subsets: bool = False  # its layout keeps the subsets in another file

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

    def plus(self, videos: Iterable[Video]) -> "Labels":
        return self.having([*self.videos.values(), *videos])

    def sound(self) -> "Labels":
        raise_all([UserError(problem) for problem in self.problems])
        return self


class Row(NamedTuple):
    """One action as a file gives it, in seconds."""

    start: Any
    end: Any
    label: str
    where: str = ""  # its line, for messages


def _bounds(row: Row) -> tuple[float, float]:
    start = number(row.start, f"{row.where}: the start")
    end = number(row.end, f"{row.where}: the end")
    if end < start:
        raise UserError(
            f"{row.where}: it ends at {end:g} s, before its start at {start:g} s; correct it"
        )
    return start, end


def make_video(
    origin: str,
    url: object,
    rows: Iterable[tuple[Any, ...]],
    problems: list[str] | None = None,
    **facts: Any,
) -> Video:
    """A video from (start, end, class) rows. A row without times only says that a class occurs.

    Given a list of `problems`, a bad row goes there and the others are still read.
    """
    name = video_name(url)
    where = f"{origin}: video {name}"
    bounds, labels, ignored, tags = [], [], [], set()
    for position, values in enumerate(rows, start=1):
        row = Row(*values)
        row = row._replace(where=row.where or f"{where}: action {position}")
        with noting(problems):
            if class_key(row.label) == IGNORE:
                ignored.append(_bounds(row))
            elif row.start is not None or row.end is not None:
                bounds.append(_bounds(row))
                labels.append(row.label)
            elif row.label:
                tags.add(row.label)
                facts.setdefault("blank_row", row.where)
            else:
                raise UserError(f"{row.where} has no times and no class; complete it")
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
    actions = Segments.of(bounds, labels=labels)
    return Video(
        name, actions, tuple(sorted(tags)), ignored=Segments.of(ignored), origin=origin, **facts
    )
