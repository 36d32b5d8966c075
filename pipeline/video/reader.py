"""Decode a video as a stream of upright RGB frames at a steady rate."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pipeline.core.errors import UserError, import_extra
from pipeline.segments import Array
from pipeline.segments.timeline import to_seconds

Sizer = Callable[[float, float], tuple[int, int]]  # displayed (height, width) to the wanted ones
Item = TypeVar("Item")
MAX_SECONDS = 24 * 3600
MAX_ASPECT = 4  # a longer strip is squeezed
MAX_PIXELS = 8192 * 8192


def shorter_side(size: int) -> Sizer:
    def sizer(height: float, width: float) -> tuple[int, int]:
        scale, most = size / min(height, width), MAX_ASPECT * size
        return min(round(height * scale), most), min(round(width * scale), most)

    return sizer


def _refuse_overlong(path: Path, seconds: float, most_s: float) -> None:
    if seconds > most_s:
        raise UserError(f"{path}: it is over the limit of {timedelta(seconds=most_s)}; cut it")


@contextlib.contextmanager
def open_video(path: Path, most_s: float = MAX_SECONDS) -> Iterator[tuple[Any, Any]]:
    """The container and its first video stream. Decoding errors become one clear message."""
    av = import_extra("av", "video")
    # Before PyAV 19, metadata that is not UTF-8 is an error unless we ask for leniency.
    lenient = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        # An absolute path cannot be taken for a URL, and a disguised playlist cannot open one.
        with av.open(
            str(path.resolve()), options={"protocol_whitelist": "file"}, **lenient
        ) as container:
            if not container.streams.video:
                raise UserError(f"{path}: it has no video stream; check that it is the right file")
            stream = container.streams.video[0]
            decoder = stream.codec_context
            if decoder.width * decoder.height > MAX_PIXELS:
                raise UserError(f"{path}: it is over the limit of 8192 x 8192 pixels; scale it")
            _refuse_overlong(path, (container.duration or 0) / av.time_base, most_s)
            decoder.thread_type = "AUTO"
            yield container, stream
    except av.FFmpegError as error:
        raise UserError(
            f"{path}: cannot decode this video ({error.strerror}); copy or convert it again"
        ) from error


def own_rate(stream: Any) -> float:
    return float(stream.average_rate or stream.guessed_rate or 25)


def timed_frames(
    path: Path, container: Any, stream: Any, from_s: float = 0
) -> Iterator[tuple[Any, float, float]]:
    """Each frame, with the seconds at which it appears and disappears."""
    usual_s = 1 / own_rate(stream)
    origin_s = None if stream.start_time is None else float(stream.start_time * stream.time_base)
    if from_s and origin_s is not None:
        container.seek(int((origin_s + from_s) / stream.time_base), stream=stream)
    shown, since_s = None, -usual_s
    for frame in container.decode(stream):
        if origin_s is None and frame.time is not None:
            origin_s = frame.time
        now_s = since_s + usual_s if frame.time is None else frame.time - origin_s
        if shown is not None:
            now_s = now_s if now_s > since_s else since_s + usual_s  # AVI can repeat timestamps
            yield shown, since_s, now_s
        shown, since_s = frame, now_s
    end_s = since_s + (
        float(shown.duration * stream.time_base) if shown and shown.duration else usual_s
    )
    declared_s = float((stream.duration or 0) * stream.time_base)
    if shown is None or end_s < 0.9 * declared_s - 1:
        raise UserError(
            f"{path}: it is truncated, with {end_s:.1f} s of {declared_s:.1f} s of frames; copy "
            "it again"
        )
    yield shown, since_s, end_s


def upright(frame: Any, stream: Any, sizer: Sizer) -> Array:
    """(height, width, 3) bytes, as a player would show the frame."""
    turns = round(frame.rotation / 90) % 4
    shape = (frame.height, frame.width * float(stream.sample_aspect_ratio or 1))
    order = -1 if turns % 2 else 1
    height, width = sizer(*shape[::order])[::order]
    picture = frame.to_ndarray(format="rgb24", width=width, height=height, interpolation="AREA")
    return np.rot90(picture, turns)


def read_frames(
    path: Path, sizer: Sizer, fps: float | None = None, most_s: float = MAX_SECONDS
) -> Iterator[Array]:
    """Frame k is the picture on show in the middle of the k-th 1/fps seconds.

    Without `fps`, the video's own average rate is used, which steadies a variable one.
    """
    with open_video(path, most_s) as (container, stream):
        fps = fps or own_rate(stream)
        count = 0
        for frame, _, until_s in timed_frames(path, container, stream):
            _refuse_overlong(path, until_s, most_s)  # a header need not give the length
            picture = None
            while to_seconds(count + 0.5, fps) < until_s:
                picture = upright(frame, stream, sizer) if picture is None else picture
                yield picture
                count += 1
        if not count:
            yield upright(frame, stream, sizer)


def neighbourhoods(items: Iterable[Item], reach: int) -> Iterator[tuple[Item, ...]]:
    """Each item between `reach` others on either side, with the first and the last repeated."""

    def padded() -> Iterator[Item]:
        last: list[Item] = []
        for item in items:
            yield from [item] * (1 if last else reach + 1)
            last = [item]
        yield from last * reach

    window: deque[Item] = deque(maxlen=2 * reach + 1)
    for item in padded():
        window.append(item)
        if len(window) == window.maxlen:
            yield tuple(window)
