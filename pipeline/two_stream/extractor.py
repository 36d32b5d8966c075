"""The trained streams as an extractor: each frame's RGB features, then its flow features."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from more_itertools import chunked

from pipeline.core.console import progress
from pipeline.core.parallel import prefetch
from pipeline.runs.paths import export_folder
from pipeline.segments import Array
from pipeline.segments.timeline import to_frames, to_seconds
from pipeline.two_stream.inputs import flow_input, rgb_input
from pipeline.two_stream.model import FRAMES_AT_ONCE, Classifier
from pipeline.two_stream.sampling import PAPER_SIDE, REACH, View
from pipeline.two_stream.settings import STREAMS
from pipeline.video.extract import Extractor
from pipeline.video.flow import with_flow
from pipeline.video.reader import neighbourhoods, open_video, own_rate, read_frames, shorter_side


class StreamExtractor(Extractor):
    """It reads a video at the rate that the streams know, and repeats or skips rows to suit."""

    def __init__(self, run: Path) -> None:
        self.model = Classifier(export_folder(run))
        self.name = f"two-stream-{self.model.card.digest[:8]}"

    def _inputs(self, video: Path, fps: float) -> Iterator[tuple[Array, Array, int]]:
        """Both streams' inputs, and how many rows they stand for."""
        card, box, done = self.model.card, View().box, 0
        with open_video(video) as (_, stream):
            rate = card.fps or own_rate(stream)
        pictures = progress(read_frames(video, shorter_side(PAPER_SIDE), rate), video.name)
        frames = with_flow(pictures, card.flow.method, card.flow.side)
        for count, around in enumerate(neighbourhoods(frames, REACH), start=1):
            due = max(math.ceil(to_frames(to_seconds(count, rate), fps) - 0.5), 1)
            if due > done:
                stack, size = np.array([flow for _, flow in around[:-1]]), card.temporal.size
                yield (
                    rgb_input(around[REACH][0], box, (card.spatial.size,) * 2, False),
                    flow_input(stack, box, (size, size), False, card.views.steady_flow),
                    due - done,
                )
            done = due

    def batches(self, video: Path, fps: float) -> Iterator[Array]:
        inputs = prefetch(self._inputs(video, fps), 2 * FRAMES_AT_ONCE)
        for group in chunked(inputs, FRAMES_AT_ONCE):
            *planes, repeats = map(np.array, zip(*group, strict=True))
            features = [
                self.model.streams[n](own)[1] for n, own in zip(STREAMS, planes, strict=True)
            ]
            yield np.hstack(features).repeat(repeats, axis=0)
