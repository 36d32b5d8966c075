"""Turn packed frames into a network's input: normalised, resampled and padded."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from pipeline.formats.packed import Packed
from pipeline.segments import Array


@dataclass(frozen=True, eq=False)
class Normalizer:
    centre: Array  # (width,)
    scale: Array  # (width,)
    per_video: bool = False  # centre each video on its own mean instead

    @classmethod
    def fit(cls, videos: Iterable[Packed], mode: str) -> "Normalizer":
        """From the moments that packing recorded, so no frame is read."""
        count, mean, within, between = 0, np.zeros(1), np.zeros(1), np.zeros(1)
        for video in videos:
            count += video.frames
            shift = video.mean - mean
            mean = mean + shift * (video.frames / count)
            between = between + video.frames * shift * (video.mean - mean)
            within = within + video.frames * video.deviation.astype(np.float64) ** 2
        if mode == "none":
            return cls(np.zeros_like(mean, np.float32), np.ones_like(mean, np.float32))
        variance = (within if mode == "video" else within + between) / count
        # A channel that barely moves in training must not be blown up on other videos.
        floor = 0.01 * np.median(variance[variance > 0]) if variance.any() else 1
        return cls(
            mean.astype(np.float32), np.sqrt(variance + floor).astype(np.float32), mode == "video"
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], mode: str) -> "Normalizer":
        return cls(arrays["centre"], arrays["scale"], mode == "video")

    def centre_of(self, video: Packed) -> Array:
        return video.mean if self.per_video else self.centre

    def read(self, video: Packed, first_frame: float, step_frames: float, steps: int) -> Array:
        """(steps, width): each step is the mean of evenly spaced frames within it."""
        taps = max(round(step_frames), 1)
        frames = np.floor(first_frame + (np.arange(steps * taps) + 0.5) * (step_frames / taps))
        values = video.read(frames.astype(int), self.centre_of(video), self.scale)
        return values if taps == 1 else values.reshape(steps, taps, -1).mean(axis=1)

    def read_all(self, video: Packed, multiple: int) -> Array:
        """Every frame, with the last repeated up to a multiple of `multiple`."""
        return np.pad(
            self.read(video, 0, 1, video.frames), ((0, -video.frames % multiple), (0, 0)), "edge"
        )
