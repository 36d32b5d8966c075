"""Bring frames to one size and one colour space for an encoder, without leaving YUV."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from more_itertools import spy

from pipeline.core.errors import import_extra
from pipeline.video import hdr
from pipeline.video.pictures import orientation
from pipeline.video.reader import open_video, own_rate, timed_frames

Timed = tuple[Any, float, float]  # a frame, and the seconds at which it appears and disappears

# FFmpeg's numbers for colour tags.
BT709, LIMITED_RANGE, FULL_RANGE = 1, 1, 2
MATRICES = {1: "bt709", 4: "fcc", 5: "bt601", 6: "bt601", 7: "smpte240m", 9: "bt2020"}
TURNING_FILTERS: dict[int, list[tuple[str, str | None]]] = {
    0: [],
    1: [("transpose", "cclock")],
    2: [("hflip", None), ("vflip", None)],
    3: [("transpose", "clock")],
}


@dataclass(frozen=True)
class Look:
    """A video's upright size, rate and colours."""

    width: int
    height: int
    rate: Fraction
    deep: bool  # more than 8 bits a sample
    tags: Mapping[str, int]  # under PyAV's names

    @classmethod
    def of(cls, video: Path) -> "Look":
        with open_video(video) as (container, stream):
            frame, _, _ = next(timed_frames(video, container, stream))
            names = ("colorspace", "color_range", "color_primaries", "color_trc")
            tags = {name: int(getattr(stream.codec_context, name)) for name in names}
            if frame.format.is_rgb or frame.format.has_palette:
                tags |= {"colorspace": BT709, "color_range": LIMITED_RANGE}
            size = (frame.width * float(stream.sample_aspect_ratio or 1), frame.height)
            width, height = size[::-1] if orientation(frame).turns % 2 else size
            rate = Fraction(own_rate(stream)).limit_denominator(1001)
            return cls(_even(width), _even(height), rate, frame.format.components[0].bits > 8, tags)

    @property
    def hdr_transfer(self) -> int | None:
        return self.tags["color_trc"] if self.tags["color_trc"] in hdr.TRANSFERS else None

    @property
    def _pixels(self) -> str:
        return "yuv420p10le" if self.deep else "yuv420p"

    def _scaled(self, scale: float) -> "Look":
        return replace(self, width=_even(self.width * scale), height=_even(self.height * scale))

    def for_browsers(self, longest_side: int) -> "Look":
        scale = min(longest_side / max(self.width, self.height), 1)
        return replace(self._scaled(scale), deep=False)

    def add_stream(self, output: Any, options: Mapping[str, str]) -> Any:
        """H.264; or HEVC for 10 bits, since few players know H.264 at that depth."""
        if self.deep:
            quiet = {"x265-params": "log-level=none"}
            stream = output.add_stream("libx265", self.rate, {**options, **quiet})
            stream.codec_context.codec_tag = "hvc1"  # the tag that Apple's players need
        else:
            stream = output.add_stream("libx264", self.rate, dict(options))
        shape = {"width": self.width, "height": self.height, "pix_fmt": self._pixels}
        for name, value in {**shape, **self.tags, "thread_type": "AUTO"}.items():
            setattr(stream.codec_context, name, value)
        return stream

    def _colour_options(self, side: str) -> str:
        usual = "bt709" if self.height >= 720 else "bt601"  # what players assume without a tag
        matrix = MATRICES.get(self.tags["colorspace"], usual)
        levels = "full" if self.tags["color_range"] == FULL_RANGE else "limited"
        return f"{side}_color_matrix={matrix}:{side}_range={levels}"

    def _filters(self, source: "Look", frame: Any) -> Iterator[tuple[str, str | None]]:
        if frame.interlaced_frame:
            yield "bwdif", "mode=send_frame"
        fitted = source._scaled(min(self.width / source.width, self.height / source.height))
        pose = orientation(frame)
        width, height = min(fitted.width, self.width), min(fitted.height, self.height)
        size = f"{height}:{width}" if pose.turns % 2 else f"{width}:{height}"
        # A video that is tagged as this one keeps its values, whatever its size.
        before = self if source.tags == self.tags else source
        yield "scale", f"{size}:{before._colour_options('in')}:{self._colour_options('out')}"
        yield "format", self._pixels
        yield from TURNING_FILTERS[pose.turns]
        if pose.mirrored:
            yield "hflip", None
        yield "pad", f"{self.width}:{self.height}:-1:-1"

    def conform(self, video: Path, frames: Iterable[Timed]) -> Iterator[Timed]:
        """Frames of `video`: upright, progressive, and fitted between black bars if need be."""
        av = import_extra("av", "video")
        [(first, _, _)], frames = spy(frames)
        graph = av.filter.Graph()
        source = graph.add_buffer(
            width=first.width, height=first.height, format=first.format, time_base=1 / self.rate
        )
        steps = [graph.add(*step) for step in self._filters(Look.of(video), first)]
        graph.link_nodes(source, *steps, graph.add("buffersink")).configure()
        times: deque[tuple[float, float]] = deque()  # of the frames inside the graph

        def ready() -> Iterator[Timed]:
            while times:
                try:
                    frame = graph.pull()
                except BlockingIOError:  # the deinterlacer is waiting for the next frame
                    return
                frame.pict_type = 0  # the encoder chooses its own key frames
                yield frame, *times.popleft()

        for frame, since_s, until_s in frames:
            times.append((since_s, until_s))
            graph.push(frame)
            yield from ready()
        graph.push(None)
        yield from ready()


def _even(side: float) -> int:
    return 2 * max(round(side / 2), 1)  # as 4:2:0 video requires
