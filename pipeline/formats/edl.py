"""CMX 3600 edit decision lists, which video editors import."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.core.errors import UserError, import_extra
from pipeline.formats.files import write_text
from pipeline.segments.spans import first_and_last
from pipeline.segments.timeline import to_frames, to_seconds

TITLE = "TITLE: paddle-tal cut"


@dataclass(frozen=True)
class Source:
    path: Path
    fps: float
    has_sound: bool
    timecode: str | None  # of its first frame, where the camera recorded one


@dataclass(frozen=True)
class Event:
    source: Source
    start_s: float  # from the first frame
    end_s: float
    label: str

    @property
    def frames(self) -> tuple[int, int]:
        """The first frame, and the one after the last."""
        fps = self.source.fps
        first_s, last_s = first_and_last(self.start_s, self.end_s, to_seconds(1, fps))
        return math.floor(to_frames(first_s, fps)), math.floor(to_frames(last_s, fps)) + 1


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _drops_frames(source: Source) -> bool:
    return bool(re.search(r"[;.]\d+$", source.timecode or ""))


def _timecode(source: Source, first: str | None, frames: int) -> str:
    # Timecode counts whole frames a second. Drop-frame timecode skips numbers to follow the clock.
    whole = max(round(source.fps), 1)
    rate = f"{whole * 1000}/1001" if _drops_frames(source) else str(whole)
    start = (first or "00:00:00:00").replace(".", ";")
    return str(import_extra("timecode", "video").Timecode(rate, start) + frames)


def write_edl(path: Path, events: Sequence[Event]) -> Path:
    """The events one after another, at the rate of their videos."""
    lead, lines, length = events[0].source, [TITLE], 0
    mode = None
    for number, event in enumerate(events, start=1):
        source, (first, after) = event.source, event.frames
        if round(source.fps) != round(lead.fps):
            raise UserError(
                f"{source.path}: it has {source.fps:.4g} frames a second and {lead.path} has "
                f"{lead.fps:.4g}, but an EDL has one rate; write an EDL for each rate"
            )
        if mode != (mode := "DROP FRAME" if _drops_frames(source) else "NON-DROP FRAME"):
            lines.append(f"FCM: {mode}")
        taken = [_timecode(source, source.timecode, frame) for frame in (first, after)]
        placed = [_timecode(lead, None, frame) for frame in (length, length + after - first)]
        length += after - first
        tracks = "AA/V" if source.has_sound else "V"
        lines += [
            "",
            f"{number:03}  AX       {tracks:<5} C        {' '.join(taken + placed)}",
            f"* FROM CLIP NAME: {_one_line(source.path.name)}",
            f"* COMMENT: {_one_line(event.label or 'action')}",
        ]
    return write_text(path, "\r\n".join([*lines, ""]))
