"""Which windows make up each training batch."""

import math
from dataclasses import dataclass

import numpy as np

from pipeline.bmn.grid import Grid
from pipeline.bmn.instances import BMNMaterial
from pipeline.bmn.settings import Train
from pipeline.core.errors import UserError
from pipeline.segments import Array, Segments
from pipeline.training.loop import batch_rows

RANGE_SHARES = {"action": 0.6, "near": 0.15, "background": 0.25}
# Larger sets need more steps, but far fewer passes over each action.
WINDOWS_PER_ROOT_ACTION = 240
CHAIN_WINDOWS_PER_ROOT_ACTION, FEWEST_CHAIN_WINDOWS = 115, 2100


@dataclass(frozen=True, eq=False)
class Window:
    video: str
    start_frame: float
    step_frames: float
    actions: Segments  # in steps of the network's input
    extent: Array  # (2,) where the video begins and ends, likewise
    noise_offset: float


class Sampler:
    def __init__(self, given: BMNMaterial, grid: Grid) -> None:
        self.videos = videos = {n: given.instances.videos[n] for n in given.training.videos}
        self.layout, self.grid = given.instances.layout, grid
        self.settings, self.seed = given.settings.train, given.settings.seed
        self.actions = {
            n: Segments.of(v.action_frames, labels=v.action_labels) for n, v in videos.items()
        }
        self.action_count = sum(map(len, self.actions.values()))
        self.fixed = [
            (name, w.start_frame) for name, video in videos.items() for w in video.windows
        ]
        self.ranges = [
            (n, low, high) for n, v in videos.items() for k in v.ranges for low, high in v.ranges[k]
        ]
        if self.fixed:
            windows = float(len(self.fixed))
        elif self.ranges:
            self.chances = self._chances()
            root = math.sqrt(self.action_count)
            in_all = WINDOWS_PER_ROOT_ACTION * root
            if given.settings.network.is_chain:
                in_all = max(CHAIN_WINDOWS_PER_ROOT_ACTION * root, FEWEST_CHAIN_WINDOWS)
            windows = in_all / Train().epochs
        else:
            raise UserError(
                "no training window holds an action; raise windows.length or "
                "windows.frames_per_step"
            )
        one_pass = math.ceil(windows / self.settings.batch_size)
        self.steps_per_epoch = self.settings.steps_per_epoch or one_pass

    def _chances(self) -> Array:
        kinds = np.array(
            [k for video in self.videos.values() for k in video.ranges for _ in video.ranges[k]]
        )
        sizes = np.where(
            kinds == "background", [self.videos[name].frames for name, _, _ in self.ranges], 1.0
        )
        for kind, share in RANGE_SHARES.items():
            sizes[kinds == kind] *= share / max(sizes[kinds == kind].sum(), 1)
        return sizes / sizes.sum()

    def _window(self, name: str, start_frame: float, rng: np.random.Generator) -> Window:
        frames, actions = self.videos[name].frames, self.actions[name]
        plain = self.layout.step_frames(frames)
        step = plain * self.settings.stretch ** rng.uniform(-1, 1)
        start_frame += self.grid.window * (plain - step) / 2  # stretch about the window's centre

        def to_steps(values: Array) -> Array:
            return (values - start_frame) / step + self.grid.before

        in_steps = Segments(to_steps(actions.bounds), actions.scores, actions.labels)
        in_view = in_steps[(in_steps.ends > self.grid.before) & (in_steps.starts < self.grid.steps)]
        return Window(
            name, start_frame, step, in_view, to_steps(np.array([0, frames])), rng.random()
        )

    def batch(self, epoch: int, step: int, rng: np.random.Generator) -> list[Window]:
        size = self.settings.batch_size
        if self.fixed:
            places = [
                self.fixed[row] for row in batch_rows(len(self.fixed), size, self.seed, epoch, step)
            ]
        else:
            drawn = [self.ranges[row] for row in rng.choice(len(self.ranges), size, p=self.chances)]
            places = [(name, float(round(rng.uniform(low, high)))) for name, low, high in drawn]
        return [self._window(name, start, rng) for name, start in places]
