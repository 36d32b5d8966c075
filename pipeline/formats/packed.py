"""Packed features: one byte a value, with a float32 range per channel and block of frames.

A block's values span its own range, so nothing overflows, and an outlier costs precision only
in its own channel and block.
"""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.core import runtime
from pipeline.core.errors import UserError
from pipeline.core.parallel import in_parallel
from pipeline.formats.files import atomic_file
from pipeline.segments import Array

BLOCK = 64
MAX_MAGNITUDE = 1e18  # squares of these still fit in float32
# In spans of a channel's usual values, which leave out the most extreme tenth of its blocks.
GLITCH_SPANS, KEPT_SPANS, ODD_BLOCKS = 50, 2, 0.1


@dataclass(frozen=True, eq=False)
class Packed:
    codes: Array  # (frames, width) uint8
    ranges: Array  # (1 + blocks, 2, width): mean and deviation, then each block's low and step

    @classmethod
    def of(cls, values: Array, name: object) -> "Packed":
        """A glitch, such as a frame of -9999, is clipped: it would swamp the channel's scale."""
        packed = cls._of(values, name)
        if (limits := packed._glitch_limits()) is None:
            return packed
        return cls._of(np.clip(values, *limits, dtype=np.float32), name)

    def _glitch_limits(self) -> tuple[Array, Array] | None:
        """Each channel's limits, if a value lies far beyond what nearly all blocks hold."""
        lows, steps = self.ranges[1:, 0], self.ranges[1:, 1]
        if len(lows) < 2:
            return None
        highs, odd = lows + 255 * steps, math.ceil(ODD_BLOCKS * len(lows))
        low, high = np.sort(lows.T.copy())[:, odd], np.sort(highs.T.copy())[:, -1 - odd]
        # A channel that seldom fires is judged by the others, and noiseless features not at all.
        usual = np.median(high - low)
        span = np.maximum(high - low, usual)
        beyond = np.maximum(low - lows.min(axis=0), highs.max(axis=0) - high) > GLITCH_SPANS * span
        if usual < 1e-20 or not beyond.any():
            return None
        room = np.where(beyond, KEPT_SPANS * span, np.inf)
        return low - room, high + room

    @classmethod
    def _of(cls, values: Array, name: object) -> "Packed":
        frames, width = values.shape
        codes = np.empty((frames, width), np.uint8)
        ranges = np.empty((1 + -(-frames // BLOCK), 2, width), np.float32)
        sums, squares = np.empty((2, len(ranges) - 1, width))  # of each block's levels

        def pack(block: int) -> None:
            rows = slice(block * BLOCK, (block + 1) * BLOCK)
            low, high = values[rows].min(axis=0), values[rows].max(axis=0)
            if not (float(low.min()) > -MAX_MAGNITUDE and float(high.max()) < MAX_MAGNITUDE):
                bad = ~(np.abs(values[rows].astype(np.float64)) < MAX_MAGNITUDE)
                raise UserError(
                    f"{name}: frame {rows.start + bad.any(axis=1).argmax()} holds a non-finite "
                    f"value (NaN, infinite, or beyond {MAX_MAGNITUDE:g}); extract these features "
                    "again"
                )
            low = low.astype(np.float32)
            step = np.maximum((high.astype(np.float32) - low) / 255, np.float32(1e-30))
            levels = np.subtract(values[rows], low, dtype=np.float32)
            levels /= step
            codes[rows], ranges[1 + block] = np.rint(levels, out=levels), (low, step)
            sums[block], squares[block] = levels.sum(axis=0), np.einsum("fw,fw->w", levels, levels)

        shares = np.array_split(np.arange(len(sums)), runtime.threads())
        list(in_parallel(lambda blocks: list(map(pack, blocks.tolist())), shares))
        # Moments about the first block's low, so that a large offset cancels nothing.
        sizes = np.minimum(frames - BLOCK * np.arange(len(sums)), BLOCK)
        shifts, steps = ranges[1:, 0].astype(float) - ranges[1, 0], ranges[1:, 1].astype(float)
        sums *= steps
        mean = (sums.sum(axis=0) + sizes @ shifts) / frames
        power = (squares * steps**2 + 2 * shifts * sums).sum(axis=0) + sizes @ shifts**2
        ranges[0] = ranges[1, 0] + mean, np.sqrt(np.maximum(power / frames - mean**2, 0))
        return cls(codes, ranges)

    @staticmethod
    def paths(stem: Path) -> tuple[Path, Path]:
        return stem.with_suffix(".npy"), stem.with_suffix(".ranges.npy")

    @classmethod
    def open(cls, stem: Path) -> "Packed":
        """Memory-mapped. Drop it after use, so that its pages leave the process."""
        codes, ranges = (np.asarray(np.load(path, mmap_mode="r")) for path in cls.paths(stem))
        return cls(codes, ranges)

    def save(self, stem: Path) -> None:
        for path, array in zip(self.paths(stem), (self.codes, self.ranges), strict=True):
            with atomic_file(path) as file:
                np.save(file, array)

    @property
    def frames(self) -> int:
        return len(self.codes)

    @property
    def width(self) -> int:
        return int(self.codes.shape[1])

    @property
    def mean(self) -> Array:
        return self.ranges[0, 0]

    @property
    def deviation(self) -> Array:
        return self.ranges[0, 1]

    def digest(self) -> str:
        digest = hashlib.sha256(self.codes.data)
        digest.update(self.ranges[1:].data)
        return digest.hexdigest()[:20]

    def read(self, frames: Array, centre: Array | float = 0.0, scale: Array | float = 1.0) -> Array:
        """(len(frames), width) of (value - centre) / scale, for ascending frame numbers.

        Frames outside the video are zeros: padding is never stored.
        """
        values = np.empty((len(frames), self.width), np.float32)
        limits = np.minimum(np.arange(len(self.ranges)) * BLOCK, self.frames)
        edges = np.searchsorted(frames, limits)
        values[: edges[0]] = values[edges[-1] :] = 0
        for block in np.flatnonzero(np.diff(edges)):
            rows, (low, step) = slice(edges[block], edges[block + 1]), self.ranges[1 + block]
            values[rows] = self.codes[frames[rows]]  # converting while multiplying is slower
            values[rows] *= step / scale
            values[rows] += (low - centre) / scale
        return values
