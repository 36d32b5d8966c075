"""Cut spans out of videos and join them, with their sound, into an MP4.

Everything is encoded again, since a copy could only begin at a key frame.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import IO, Any

from more_itertools import mark_ends

from pipeline.core.console import progress
from pipeline.core.errors import UserError, import_extra
from pipeline.formats.files import atomic_path
from pipeline.segments.spans import first_and_last
from pipeline.video.conforming import Look, Timed
from pipeline.video.reader import open_video, timed_frames
from pipeline.video.sound import SoundTrack, has_sound

MARK = "paddle-tal cut"  # near the start of each file, so that a later cut may replace it
TICK = Fraction(1, 90_000)
PIECE_SIDE = 1280
STILL_S = 0.2  # a frame that lasts longer, as in a screen recording, is shortened to its cut


@dataclass(frozen=True)
class Cut:
    video: Path
    start_s: float
    end_s: float
    label: str = ""


def _frames(cut: Cut) -> Iterator[Timed]:
    """The cut's frames. There is always one, if only the video's first or last."""
    with open_video(cut.video) as (container, stream):
        frames, begun = timed_frames(cut.video, container, stream, cut.start_s), False
        for _, is_last, (frame, since_s, until_s) in mark_ends(frames):
            frame_s = min(until_s - since_s, STILL_S)
            first_s, last_s = first_and_last(cut.start_s, cut.end_s, frame_s)
            if begun and since_s > last_s:
                return
            if until_s > first_s or is_last:
                if frame_s == STILL_S:
                    since_s = max(since_s, cut.start_s)
                    until_s = max(min(until_s, cut.end_s), since_s + STILL_S / 2)
                begun = True
                yield frame, since_s, until_s


class _Film:
    """An MP4 that grows by one cut after another."""

    def __init__(self, output: Any, look: Look, sound: bool, options: Mapping[str, str]) -> None:
        self._output, self._look = output, look
        self._picture = look.add_stream(output, options)
        self._picture.codec_context.time_base = TICK
        self._picture.metadata["handler_name"] = MARK
        self._sound = SoundTrack(output) if sound else None
        self._ticks = 0  # the length so far
        self._durations: dict[int, int] = {}  # of the frames inside the encoder, by their times

    def add(self, cut: Cut) -> float:
        """Returns the time of the cut's first frame in its video."""
        first_s, began = None, self._ticks
        for frame, since_s, until_s in self._look.conform(cut.video, _frames(cut)):
            if first_s is None:
                first_s = since_s
                if self._sound:
                    self._sound.take_from(cut.video, first_s)
            frame.pts, frame.time_base = self._ticks, TICK
            self._ticks = max(began + round((until_s - first_s) / TICK), frame.pts + 1)
            self._durations[frame.pts] = self._ticks - frame.pts
            self._encode(frame)
            if self._sound:
                self._sound.fill_to(float(self._ticks * TICK))
        assert first_s is not None, "a video without frames cannot be opened"
        return first_s

    def finish(self) -> None:
        self._encode(None)
        if self._sound:
            self._sound.finish()

    def _encode(self, frame: Any) -> None:
        for packet in self._picture.encode(frame):
            packet.duration = self._durations.pop(packet.pts)
            self._output.mux(packet)


def write_reel(cuts: Sequence[Cut], path: Path) -> Path:
    """The cuts one after another, at the size and in the colours of the first one's video."""
    videos = list(dict.fromkeys(cut.video for cut in cuts))
    look = Look.of(videos[0])
    for video in videos[1:]:
        if Look.of(video).hdr_transfer != look.hdr_transfer:
            raise UserError(
                f"{video}: it and {videos[0]} differ in dynamic range (HDR), so one reel cannot "
                "show both rightly; cut a reel from each, or clips into a folder"
            )
    av, sound = import_extra("av", "video"), any(map(has_sound, videos))
    with (
        atomic_path(path) as partial,
        av.open(str(partial.resolve()), "w", "mp4", {"movflags": "faststart"}) as output,
    ):
        film = _Film(output, look, sound, {"crf": "18", "preset": "fast"})
        for cut in progress(cuts, "cutting") if len(cuts) > 1 else cuts:
            film.add(cut)
        film.finish()
    return path


def write_piece(cut: Cut, file: IO[bytes]) -> float:
    """A quick copy that browsers can stream. Returns the time of its first frame in the video."""
    look = Look.of(cut.video).for_browsers(PIECE_SIDE)
    streamable = {"movflags": "empty_moov+delay_moov+default_base_moof+frag_keyframe"}
    with import_extra("av", "video").open(file, "w", "mp4", streamable) as output:
        quick = {"crf": "23", "preset": "ultrafast", "g": "25"}
        film = _Film(output, look, has_sound(cut.video), quick)
        first_s = film.add(cut)
        film.finish()
    return first_s
