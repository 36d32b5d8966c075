"""The training instances that stage 2 writes and stage 4 reads. Times are in frames."""

import zlib
from pathlib import Path

import numpy as np

from pipeline.bmn import windows
from pipeline.bmn.grid import Layout
from pipeline.bmn.settings import Settings
from pipeline.core.settings import Section
from pipeline.formats import files
from pipeline.formats.labels import Video
from pipeline.segments.timeline import to_frames


class FixedWindow(Section):
    start_frame: float
    actions: list[int]  # positions in the video's actions


class VideoInstances(Section):
    frames: int
    action_frames: list[tuple[float, float]]
    action_labels: list[str]
    windows: list[FixedWindow] = []  # noqa: RUF012
    ranges: dict[str, list[tuple[float, float]]] = {}  # noqa: RUF012

    @classmethod
    def of(cls, video: Video, layout: Layout, settings: Settings) -> "VideoInstances":
        rule, frames = settings.windows.rule, video.timeline.frames
        span = layout.window * layout.step_frames(frames)
        actions, labels = to_frames(video.actions.bounds, video.timeline.fps), video.actions.labels
        starts, ranges = np.zeros(0), {}
        if rule == "random":
            ranges = windows.drawing_ranges(actions, span, frames)
        elif rule == "grouped":
            fitting = actions[:, 1] - actions[:, 0] <= span
            actions, labels = actions[fitting], labels[fitting]
            rng = np.random.default_rng([settings.seed, zlib.crc32(video.name.encode())])
            starts = windows.grouped_starts(actions, span, frames, rng)
        else:
            starts = windows.sliding_starts(layout, settings.windows.train_stride, frames)
        held = [windows.held_actions(actions, start, span).tolist() for start in starts]
        fixed = [
            FixedWindow(start_frame=s, actions=h)
            for s, h in zip(starts, held, strict=True)
            if h or rule == "grouped"
        ]
        return cls(
            frames=frames,
            action_frames=actions.tolist(),
            action_labels=labels.tolist(),
            windows=fixed,
            ranges=ranges,
        )


class Instances(Section):
    layout: Layout
    videos: dict[str, VideoInstances]

    @staticmethod
    def path(run: Path) -> Path:
        return run / "instances" / "instances.json"

    @classmethod
    def load(cls, run: Path) -> "Instances":
        return cls(**files.load_json(cls.path(run), "instances"))

    def save(self, run: Path) -> Path:
        return files.store_json(self.path(run), "instances", self.model_dump(mode="json"))
