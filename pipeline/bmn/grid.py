"""The geometry of a window: which steps the network reads, and which cells it scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.bmn.settings import Network
from pipeline.core.settings import Section
from pipeline.dataset.normalizer import Normalizer
from pipeline.formats.packed import Packed
from pipeline.segments import Array


class Layout(Section):
    """The window settings, with everything that depends on the data filled in."""

    window: int  # T, in steps
    durations: int  # D, in steps
    frames_per_step: int | None  # None stretches each video over one window
    seamless: bool

    def step_frames(self, video_frames: int) -> float:
        return self.frames_per_step or video_frames / self.window

    def __str__(self) -> str:
        step = (
            f"{self.frames_per_step}-frame steps"
            if self.frames_per_step
            else "steps spanning each video"
        )
        return f"T = {self.window}, D = {self.durations}, in {step}"


@dataclass(frozen=True)
class Grid:
    """Cell (d, s) is the segment [s, s + d + 1), in steps of the network's input.

    A plain window scores the cells that fit in it. A seamless one scores every cell that starts
    in it, and reads enough steps `before` and `after` that no score can feel the input's edges.
    """

    window: int
    durations: int
    before: int = 0
    after: int = 0
    halo: int = 0  # starts beyond the window that the map's 3x3 convolutions read

    @classmethod
    def of(cls, layout: Layout, network: Network) -> "Grid":
        if not layout.seamless:
            return cls(layout.window, layout.durations)
        base_reach = 2 if network.base == "stock" else sum(network.dilations)
        # Boundaries pass three more convolutions; cells pass one, and sample half a length out.
        reach = base_reach + max(3, 2 + layout.durations // 2 + network.map_convs)
        return cls(
            layout.window, layout.durations, reach, reach + layout.durations, network.map_convs
        )

    @property
    def steps(self) -> int:
        return self.before + self.window + self.after

    def read(
        self, video: Packed, normalizer: Normalizer, start_frame: float, step_frames: float
    ) -> Array:
        """(steps, width) input of the window that starts at `start_frame`."""
        return normalizer.read(
            video, start_frame - self.before * step_frames, step_frames, self.steps
        )

    def _mask(self, halo: int) -> Array:
        duration, start = np.ogrid[: self.durations, : self.steps]
        in_window = (start >= self.before - halo) & (start < self.before + self.window + halo)
        return in_window & (start + duration < self.steps)

    @cached_property
    def scored(self) -> Array:
        """(durations, steps) mask of the cells that the network outputs, in row-major order."""
        return self._mask(0)

    @cached_property
    def matched(self) -> Array:
        """(durations, steps) mask of the cells that sample features; the others sample zeros."""
        return self._mask(self.halo)

    @cached_property
    def cells(self) -> Array:
        """(cells, 2) start and end step of each scored cell."""
        duration, start = np.nonzero(self.scored)
        return np.stack([start, start + duration + 1], axis=1)
