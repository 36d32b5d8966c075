"""What a format's reader needs besides its file: the videos at hand, and a place for findings."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline.core.errors import UserError
from pipeline.formats.labels.core import Labels, Row, Video, make_video
from pipeline.formats.names import video_name
from pipeline.segments.timeline import Timeline


def _loose(name: str) -> str:
    """ActivityNet's files add v_ to an id, and upload forms turn spaces into underscores."""
    return name.removeprefix("v_").replace(" ", "_").casefold()


@dataclass(frozen=True)
class Footage:
    """What is known of the videos that labels may speak of."""

    names: Collection[str] = ()
    fps: float | None = None  # the rate at which the labels count frames, if the user gave it
    timeline: Callable[[str], Timeline | None] = lambda name: None  # as a video's player shows it
    features_fps: Callable[[], float | None] = lambda: None  # stands in where there is no video
    fps_option: str = "--fps N"  # how the user gives `fps`, for messages

    @cached_property
    def _by_loose_name(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.names:
            names[_loose(name)].append(name)
        return dict(names)

    def find(self, url: object) -> str | None:
        """The one video at hand that goes by this name."""
        name = video_name(url)
        alike = self._by_loose_name.get(_loose(name), [])
        if name in alike:
            return name
        return alike[0] if len(alike) == 1 else None

    def find_within(self, title: str) -> str | None:
        """The video that a title such as 'match1_labels' or 'coding of match1' is about."""
        words = re.split(r"([\W_]+)", title)  # separators are at the odd positions
        for length in range(len(words), 0, -2):
            found = {
                self.find("".join(words[at : at + length]))
                for at in range(0, len(words) - length + 1, 2)
                # "match 2" is not about the video "match", nor "labels (1)" about the video "1".
                if not re.search(r"\d", "".join(words[:at] + words[at + length :]))
                and (length == len(words) or not "".join(words[at : at + length]).isdigit())
            } - {None}
            if found:
                return found.pop() if len(found) == 1 else None
        return None


class Reading:
    """One label file while it is read."""

    def __init__(self, path: Path, footage: Footage) -> None:
        self.path, self.footage = path, footage
        self.labels = Labels(path, {}, files=(path,))

    def remark(self, text: str) -> None:
        if text not in self.labels.remarks:
            self.labels.remarks.append(text)

    def video(self, url: object, rows: Iterable[Row], **facts: Any) -> Video:
        return make_video(str(self.path), url, rows, self.labels.problems, **facts)

    def videos(self, rows: Mapping[str, list[Row]]) -> Iterator[Video]:
        return (self.video(name, own) for name, own in rows.items())

    def implied_video(self, *titles: str) -> str:
        """The video of a file that names none: the one in its title, or else the only one."""
        for title in (*titles, self.path.stem):
            if found := self.footage.find_within(video_name(title)):
                return found
        if len(self.footage.names) == 1 and not re.search(r"\d", "".join(titles) or self.path.stem):
            [only] = self.footage.names
            self.remark(f"{self.path.name} names no video, so it is taken to label {only}")
            return only
        return video_name((*titles, self.path.stem)[0])

    def timeline(self, video: str) -> Timeline | None:
        return self.footage.timeline(self.footage.find(video) or video)

    def fps(self, video: str, stated: float | None = None) -> float:
        """The rate at which this file counts the video's frames."""
        fps = self.footage.fps or stated
        if not fps and (timeline := self.timeline(video)):
            fps = timeline.fps
        fps = fps or self.footage.features_fps()
        if not fps:
            raise UserError(
                f"{self.path}: it counts in frames, and their rate is unknown; give it with "
                f"{self.footage.fps_option}"
            )
        self.remark(f"frames are counted at {fps:g} fps")
        return fps
