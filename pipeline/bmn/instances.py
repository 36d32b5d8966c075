"""The training instances that stage 2 writes and stage 4 reads. Times are in frames."""

import zlib

import numpy as np

from pipeline.bmn import windows
from pipeline.bmn.card import BMNBlueprint
from pipeline.bmn.grid import Layout
from pipeline.bmn.settings import Settings
from pipeline.core.settings import Section
from pipeline.formats.labels import Labels, Video
from pipeline.localizing.family import Instances, Material
from pipeline.segments import Segments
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
            ranges = windows.drawing_ranges(actions, span, frames, settings.network.is_chain)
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

    def in_steps(self, layout: Layout) -> Segments:
        bounds = np.divide(self.action_frames, layout.step_frames(self.frames))
        return Segments.of(bounds, labels=self.action_labels)


class BMNInstances(Instances):
    layout: Layout
    videos: dict[str, VideoInstances]

    def summary(self, labelled: Labels) -> str:
        fixed = sum(len(video.windows) for video in self.videos.values())
        ranges = sum(len(own) for video in self.videos.values() for own in video.ranges.values())
        too_long, too_short = windows.unreachable_shares(
            self.layout, list(labelled.videos.values())
        )
        listed = f"{ranges} ranges to draw windows from" if ranges else f"{fixed} windows"
        return (
            f"{listed}\n  the grid is {self.layout}; {too_long:.1%} of actions are longer than "
            f"its map, and {too_short:.1%} shorter than a step"
        )

    def test_windows(self, settings: Settings, frames: int) -> tuple[tuple[float, ...], float]:
        layout = windows.scanning_layout(self.layout, settings.network.is_chain)
        starts = windows.inference_starts(layout, settings.windows.test_stride, frames).tolist()
        padding = starts[-1] + layout.window * layout.step_frames(frames) - frames
        return tuple(starts), round(padding, 6)


BMNMaterial = Material[Settings, BMNInstances, BMNBlueprint]
