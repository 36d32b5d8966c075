"""What cutting and reviewing need to know about a video file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.segments.timeline import Timeline, to_frames, to_seconds
from pipeline.video.reader import duration_s, open_video, origin_s, own_rate, timed_frames
from pipeline.video.sound import has_sound

BROWSER_CONTAINERS = {"mp4", "webm"}
BROWSER_CODECS = {"h264", "vp8", "vp9", "av1", "aac", "mp3", "opus", "vorbis"}
BROWSER_PIXELS = {"yuv420p", "yuvj420p"}
MOST_OFFSET_FRAMES = 0.3  # between a browser's clock and ours


@dataclass(frozen=True)
class Facts:
    path: Path
    duration_s: float
    fps: float
    first_frame_s: float  # above zero where the sound begins before the picture
    has_sound: bool
    timecode: str | None  # of the first frame, where the camera recorded one
    plays_in_browser: bool

    @classmethod
    def of(cls, path: Path) -> "Facts":
        with open_video(path) as (container, stream):
            frame, first_s, _ = next(timed_frames(path, container, stream))
            tags = [part.metadata for part in (*container.streams, container)]
            timecode = next((own["timecode"] for own in tags if "timecode" in own), None)
            plays = _plays_in_browser(container, stream, frame)
            rate = own_rate(stream)
        return cls(path, duration_s(path), rate, first_s, has_sound(path), timecode, plays)

    @property
    def timeline(self) -> Timeline:
        return Timeline(round(to_frames(self.duration_s, self.fps)), self.fps)


def _plays_in_browser(container: Any, stream: Any, frame: Any) -> bool:
    """Whether every browser shows it whole, and on our clock."""
    decoders = [part.codec_context for part in (stream, *container.streams.audio[:1])]
    return (
        bool(BROWSER_CONTAINERS & set(container.format.name.split(",")))
        and all(own and own.codec.canonical_name in BROWSER_CODECS for own in decoders)
        and frame.format.name in BROWSER_PIXELS
        and not frame.interlaced_frame
        and abs(origin_s(container)) < to_seconds(MOST_OFFSET_FRAMES, own_rate(stream))
    )
