"""Training windows go to the device as packed bytes, and are unpacked and disturbed there.

The host only chooses frames and draws a few small tables. Normalisation, drift and dropped
channels all fold into each block's gain and offset, so they cost nothing for each value.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import paddle
from paddle.nn.functional import embedding

from pipeline.bmn.augmentation import Augmentation
from pipeline.bmn.sampling import Window
from pipeline.dataset.normalizer import Normalizer
from pipeline.formats.packed import BLOCK, Packed
from pipeline.segments import Array

MOST_TAPS = 8  # frames averaged into a training step
NOISE_ROWS = 2048  # drawing fresh noise would take longer than the step, so rows are picked
SMALL_SET_BYTES, SMALL_SET_VIDEOS = 2**27, 100  # stays open, at two file handles a video
MIX_STEPS = 7  # between fresh draws of the mixing weight, so that a wrong class wins for a while


class Feeder:
    def __init__(
        self,
        frames: Mapping[str, int],
        open_video: Callable[[str], Packed],
        shape: tuple[int, int],
        step_frames: float,
        augmentation: Augmentation,
        seed: int,
    ) -> None:
        """`frames` has each training video's length, and `shape` is a window's (steps, width)."""
        self.names, self.open_video, self.augmentation = list(frames), open_video, augmentation
        self.video_ends = np.cumsum(list(frames.values()))
        self.steps, self.width = shape
        if self.video_ends[-1] * self.width <= SMALL_SET_BYTES and len(frames) <= SMALL_SET_VIDEOS:
            self.open_video = functools.cache(open_video)
        self.own_taps = min(max(round(step_frames), 1), MOST_TAPS)
        self.taps = self.own_taps * (2 if augmentation.mix else 1)
        noise = np.random.default_rng(seed).standard_normal((NOISE_ROWS, self.width), np.float32)
        noise[0] = 0  # for padding, which must stay zero
        self.noise = paddle.to_tensor(noise * np.float32(augmentation.feature_noise))

    def _sources(
        self, window: Window, rng: np.random.Generator
    ) -> tuple[list[tuple[Packed, Array]], Array]:
        """Videos with the (steps, own taps) frames to read, and the (steps, taps) weights."""
        video, steps, taps = self.open_video(window.video), self.steps, self.own_taps
        offsets = (np.arange(steps * taps).reshape(steps, taps) + 0.5) * (window.step_frames / taps)
        frames = np.floor(window.start_frame + offsets).astype(int)
        weights = ((frames >= 0) & (frames < video.frames)) / taps
        sources = [(video, frames.clip(0, video.frames - 1))]
        if not self.augmentation.mix:
            return sources, weights
        place = np.searchsorted(self.video_ends, rng.integers(self.video_ends[-1]), side="right")
        other = self.open_video(self.names[place])
        sources.append((other, (rng.integers(other.frames) + offsets.astype(int)) % other.frames))
        knots = np.arange(0, steps + MIX_STEPS, MIX_STEPS)
        drawn = rng.uniform(0, self.augmentation.mix, len(knots))
        share = np.interp(np.arange(steps), knots, drawn)[:, None]
        return sources, np.hstack([weights * (1 - share), weights * share])

    def pack(self, windows: Sequence[Window], normalizer: Normalizer) -> tuple[Array, list[Array]]:
        """(windows, steps, taps, width) bytes, and the tables that `unpack` needs."""
        _, drift, dropout, _ = self.augmentation
        codes = np.empty((len(windows), self.steps, self.taps, self.width), np.uint8)
        rows, weights = np.empty((2, *codes.shape[:3]), np.float32)
        noise_rows, tables, count = np.empty(codes.shape[:2], np.float32), [], 0
        for position, window in enumerate(windows):
            # Seeded by the window, so that it looks the same in any piece of its batch.
            rng = np.random.default_rng(int(window.noise_offset * 2**53))
            sources, weights[position] = self._sources(window, rng)
            inside = weights[position].any(axis=1)
            noise_rows[position] = rng.integers(1, NOISE_ROWS, self.steps) * inside
            kept = (rng.random(self.width, np.float32) >= dropout) / np.float32(1 - dropout)
            shift = rng.standard_normal(self.width, np.float32) * np.float32(drift)
            for number, (video, frames) in enumerate(sources):
                taps = slice(number * self.own_taps, (number + 1) * self.own_taps)
                codes[position, :, taps] = video.codes[frames]
                blocks = np.unique(frames // BLOCK)
                rows[position, :, taps] = count + blocks.searchsorted(frames // BLOCK)
                table = video.ranges[1 + blocks]  # (blocks, 2, width): low and step
                table[:, 0] += shift * normalizer.scale - normalizer.centre_of(video)
                tables.append(table * (kept / normalizer.scale))
                count += len(blocks)
        return codes, [rows, weights, noise_rows, np.concatenate(tables)]

    def shapes(self, windows: int) -> list[tuple[int, ...]]:
        """Of the tables."""
        steps = windows * self.steps
        return [(steps, self.taps), (steps, 1, self.taps), (steps,), (-1, 2, self.width)]

    def unpack(self, codes: paddle.Tensor, tables: Sequence[paddle.Tensor]) -> paddle.Tensor:
        """(windows, steps, width) features."""
        rows, weights, noise_rows, ranges = tables
        rows, (offsets, gains) = rows.astype("int64"), paddle.unbind(ranges, axis=1)
        frames = codes.astype("float32").reshape([-1, self.taps, self.width])
        # Rows are looked up, since Paddle's CPU kernels broadcast several times more slowly.
        frames = frames.multiply_(embedding(rows, gains)).add_(embedding(rows, offsets))
        steps = paddle.bmm(weights, frames).reshape([-1, self.width])
        steps = steps.add_(embedding(noise_rows.astype("int64"), self.noise))
        return steps.reshape([-1, self.steps, self.width])


def flattened(arrays: Sequence[Array]) -> Array:
    """Several arrays as one, which is one upload."""
    return np.concatenate([values.ravel() for values in arrays], dtype=np.float32)


def unflattened(flat: paddle.Tensor, shapes: Sequence[tuple[int, ...]]) -> list[paddle.Tensor]:
    """The last shape may hold a -1."""
    parts = paddle.split(flat, [*(math.prod(shape) for shape in shapes[:-1]), -1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
