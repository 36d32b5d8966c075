"""Decode a video as a stream of upright RGB frames at a steady rate."""

import contextlib
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import chain, dropwhile
from pathlib import Path
from typing import Any, TypeVar

from more_itertools import mark_ends, peekable, sliding_window

from pipeline.core.errors import UserError, import_extra
from pipeline.segments import Array
from pipeline.segments.timeline import to_seconds
from pipeline.video.pictures import Sizer, upright

Item = TypeVar("Item")
MAX_SECONDS = 24 * 3600
MAX_ASPECT = 4  # a longer strip is squeezed
MAX_PIXELS = 8192 * 8192
PRIMING_S = 0.05  # audio encoders begin with up to this much silence of their own
LOOK_AHEAD = 12  # frames
MPEG_SETTLING_S = 2  # after a seek in .mpg, frames' times are guesses for up to this long
MOST_DAMAGED = 3  # frames, each of which is shown as the one before it
MOST_MISSING_S = 0.5  # a header's length can be this far out in a whole file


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
            if decoder is None:
                raise UserError(f"{path}: its video is in an unknown codec; convert it to H.264")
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


def _seconds(ticks: int | None, stream: Any) -> float:
    return float((ticks or 0) * stream.time_base)


def _ticks(packet: Any) -> int:
    return (packet.dts if packet.pts is None else packet.pts) or 0


def origin_s(container: Any) -> float:
    """The timestamp that a player shows as 0:00, where the sound or the picture begins."""
    picture = container.streams.video[0]
    picture_s = _seconds(picture.start_time, picture)
    sounds = [sound for sound in container.streams.audio if sound.start_time is not None]
    sound_s = min((_seconds(sound.start_time, sound) for sound in sounds), default=picture_s)
    return sound_s if sound_s < picture_s - PRIMING_S else picture_s


def _promise(container: Any, stream: Any) -> tuple[float, list[Any]]:
    """The timestamp at which the header says that the file ends, and the streams that it means.

    It is 0 where FFmpeg's length is only a guess from the file's size or its last bytes.
    """
    kind, everything = container.format.name.split(",")[0], list(container.streams)
    if kind in ("mov", "mxf"):
        return _seconds(stream.start_time, stream) + _seconds(stream.duration, stream), [stream]
    if kind == "avi":  # one that was written to a pipe has an absurd count
        length_s = _seconds(stream.frames, stream)
        return length_s if length_s <= MAX_SECONDS else 0, everything
    if kind in ("matroska", "flv") and stream.duration is None:  # a guess is set on the streams
        return (container.duration or 0) / 1e6, everything
    return 0, [stream]


def _from_key_frame(container: Any, stream: Any, wanted: list[Any], at_s: float) -> Iterator[Any]:
    """The packets of the `wanted` streams, from a key frame at or before the timestamp `at_s`."""
    # MPEG streams have no index, so a seek lands between key frames and must be tried earlier.
    target_s = at_s
    while True:
        container.seek(max(int(target_s / stream.time_base), 0), stream=stream)
        packets = dropwhile(
            lambda packet: packet.stream.index != stream.index or not packet.is_keyframe,
            container.demux(wanted),
        )
        key = next(packets, None)
        early_enough = key is not None and _seconds(_ticks(key), stream) <= at_s
        if early_enough or target_s <= 0:
            return packets if key is None else chain([key], packets)
        target_s -= at_s - target_s + 1


def _decoded(path: Path, container: Any, stream: Any, from_s: float) -> Iterator[Any]:
    """The frames, and then an error if the file ends before its header says."""
    av, zero_s = import_extra("av", "video"), origin_s(container)
    promised_s, wanted = _promise(container, stream)
    if from_s and stream.start_time is not None:
        lead_s = MPEG_SETTLING_S if container.format.name == "mpeg" else 0
        at_s = max(zero_s + from_s - lead_s, _seconds(stream.start_time, stream))
        packets = _from_key_frame(container, stream, wanted, at_s)
    else:
        packets = container.demux(wanted)
    reached_s, started, damaged = zero_s, False, 0
    for packet in packets:
        if packet.size:
            end_s = _seconds(_ticks(packet) + (packet.duration or 0), packet.stream)
            reached_s = max(reached_s, end_s)
        if packet.stream.index != stream.index:
            continue
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            # A recorded broadcast begins between key frames, and stops in the middle of a frame.
            if started and (damaged := damaged + 1) > MOST_DAMAGED:
                raise
            continue
        started = started or bool(frames)
        yield from frames
    slack_s = max(min(MOST_MISSING_S, (promised_s - zero_s) / 10), 2 / own_rate(stream))
    if promised_s and reached_s < promised_s - slack_s:
        raise UserError(
            f"{path}: it is truncated, with {reached_s - zero_s:.1f} s of its "
            f"{promised_s - zero_s:.1f} s; copy it again, or keep what there is with "
            "ffmpeg -i FILE -c copy whole.mkv"
        )


def _retimed(frames: Iterable[Any]) -> Iterator[Any]:
    """A .mpg stamps only some frames, and FFmpeg can time a few of the others one frame late."""
    ahead = peekable(frames)
    for frame in ahead:
        if frame.pts is not None and frame.duration:
            between = 0
            for later in ahead[:LOOK_AHEAD]:
                if later.pts == frame.pts + between:
                    frame.pts -= frame.duration
                    break
                between += later.duration or 0
        yield frame


def timed_frames(
    path: Path, container: Any, stream: Any, from_s: float = 0
) -> Iterator[tuple[Any, float, float]]:
    """Each frame, with the seconds at which it appears and disappears in a player.

    The frames begin at or before `from_s`, unless the picture itself begins later.
    """
    usual_s = 1 / own_rate(stream)
    zero_s = None if stream.start_time is None else origin_s(container)
    shown, since_s = None, -usual_s
    frames = _decoded(path, container, stream, from_s)
    for frame in _retimed(frames) if container.format.name == "mpeg" else frames:
        if zero_s is None and frame.time is not None:
            zero_s = frame.time
        now_s = since_s + usual_s if frame.time is None else frame.time - zero_s
        if shown is not None:
            now_s = now_s if now_s > since_s else since_s + usual_s  # AVI can repeat timestamps
            yield shown, since_s, now_s
        shown, since_s = frame, now_s
    if shown is None:
        raise UserError(f"{path}: none of its frames can be decoded; copy or convert it again")
    yield shown, since_s, since_s + (_seconds(shown.duration, stream) or usual_s)


def duration_s(path: Path) -> float:
    """When the last frame disappears. Only the end of the video is decoded."""
    with open_video(path) as (container, stream):
        near_end_s = max((container.duration or 0) / 1e6 - 1, 0)
        return max(until_s for _, _, until_s in timed_frames(path, container, stream, near_end_s))


def read_frames(
    path: Path, sizer: Sizer, fps: float | None = None, most_s: float = MAX_SECONDS
) -> Iterator[Array]:
    """Frame k is the picture on show in the middle of the k-th 1/fps seconds.

    Without `fps`, the video's own average rate is used, which steadies a variable one.
    """
    with open_video(path, most_s) as (container, stream):
        fps = fps or own_rate(stream)
        scaler, count = import_extra("av.video.reformatter", "video").VideoReformatter(), 0
        for frame, _, until_s in timed_frames(path, container, stream):
            _refuse_overlong(path, until_s, most_s)  # a header need not give the length
            picture = None
            while to_seconds(count + 0.5, fps) < until_s:
                picture = upright(frame, stream, sizer, scaler) if picture is None else picture
                yield picture
                count += 1
        if not count:
            yield upright(frame, stream, sizer)


def neighbourhoods(items: Iterable[Item], reach: int) -> Iterator[tuple[Item, ...]]:
    """Each item between `reach` others on either side, with the first and the last repeated."""

    def padded() -> Iterator[Item]:
        for is_first, is_last, item in mark_ends(items):
            if is_first:
                yield from [item] * reach
            yield item
            if is_last:
                yield from [item] * reach

    return sliding_window(padded(), 2 * reach + 1)
