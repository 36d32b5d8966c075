"""The one place where frames and seconds are converted."""

from dataclasses import dataclass
from typing import Any

import numpy as np


def to_frames(seconds: Any, fps: float) -> Any:
    return np.round(seconds * fps, 6)  # 0.28 s at 25 fps is frame 7, not 7.000000000000001


def to_seconds(frames: Any, fps: float) -> Any:
    return frames / fps


@dataclass(frozen=True)
class Timeline:
    frames: int
    fps: float

    @property
    def duration_s(self) -> float:
        return float(to_seconds(self.frames, self.fps))
