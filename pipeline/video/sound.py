"""A video's sound, on the same clock as its frames."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, groupby, repeat
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.errors import import_extra
from pipeline.segments import Array
from pipeline.video.reader import open_video, origin_s

RATE = 48_000
LEAD_S = 2  # a file may store sound this far from the frames that it belongs to
SLACK_S = 0.03  # timestamps are rounded, so a smaller gap is no gap


def has_sound(video: Path) -> bool:
    with open_video(video) as (container, _):
        return bool(container.streams.audio and container.streams.audio[0].codec_context)


def _silence(samples: int) -> Iterator[Array]:
    for done in range(0, samples, RATE):
        yield np.zeros((2, min(RATE, samples - done)), np.float32)


def _stereo_frames(container: Any) -> Iterator[Any]:
    av = import_extra("av", "video")

    def decoded() -> Iterator[Any]:
        for packet in container.demux(container.streams.audio[0]):
            with contextlib.suppress(av.InvalidDataError):  # a seek can land inside a packet
                yield from packet.decode()

    # A broadcast changes its channels between programmes, and a resampler takes only one kind.
    for _, frames in groupby(decoded(), lambda f: (f.format.name, f.layout.name, f.sample_rate)):
        resampler = av.AudioResampler("fltp", "stereo", RATE)
        for frame in chain(frames, [None]):
            yield from resampler.resample(frame)


def _blocks(video: Path, from_s: float) -> Iterator[Array]:
    """(2, samples) blocks of the sound from `from_s` on, with silence in its gaps."""
    if not has_sound(video):
        return
    with open_video(video) as (container, picture):
        zero_s, done = origin_s(container) + from_s, 0
        if from_s > LEAD_S and picture.start_time is not None:
            container.seek(int((zero_s - LEAD_S) / picture.time_base), stream=picture)
        for frame in _stereo_frames(container):
            gap = 0 if frame.time is None else round((frame.time - zero_s) * RATE) - done
            if done and abs(gap) < SLACK_S * RATE:
                gap = 0
            for block in chain(_silence(gap), [frame.to_ndarray()[:, max(-gap, 0) :]]):
                done += block.shape[1]
                yield block


class SoundTrack:
    """The sound of a file being written, which keeps pace with its frames."""

    def __init__(self, output: Any) -> None:
        self._output, self._stream = output, output.add_stream("aac", RATE, layout="stereo")
        self._stream.codec_context.bit_rate = 192_000
        self._written = 0  # samples

    def take_from(self, video: Path, from_s: float) -> None:
        self._source = chain(_blocks(video, from_s), repeat(next(_silence(RATE))))
        self._spare = next(self._source)

    def fill_to(self, seconds: float) -> None:
        while (missing := round(seconds * RATE) - self._written) > 0:
            if not self._spare.size:
                self._spare = next(self._source)
                continue
            block, self._spare = np.split(self._spare, [missing], axis=1)
            frame = import_extra("av", "video").AudioFrame.from_ndarray(
                np.ascontiguousarray(block), "fltp", "stereo"
            )
            frame.sample_rate, frame.pts, frame.time_base = RATE, self._written, Fraction(1, RATE)
            self._written += frame.samples
            self._output.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._output.mux(self._stream.encode())
