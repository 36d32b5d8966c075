"""The streams and their fusion as the training loop sees them. The last checkpoint is kept."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from functools import partial

import numpy as np
import paddle
from paddle import nn

from pipeline.core import runtime
from pipeline.core.parallel import in_parallel
from pipeline.engine.tensors import freeze
from pipeline.formats.clip_frames import Clip
from pipeline.segments import Array
from pipeline.training.loop import Piece, Task, batch_rows
from pipeline.two_stream import sampling
from pipeline.two_stream.clips import ClipSet, Example
from pipeline.two_stream.fusion import Fusion
from pipeline.two_stream.inputs import stream_inputs
from pipeline.two_stream.network import Stream
from pipeline.two_stream.settings import STREAMS, Schedule, TwoStreamSettings

FEWEST_STEPS = 12  # an epoch of a small data set repeats it, or batch norm would not settle


class ClipTask(Task):
    def __init__(
        self, name: str, settings: TwoStreamSettings, schedule: Schedule, clips: ClipSet
    ) -> None:
        self.name, self.settings, self.schedule, self.clips = name, settings, schedule, clips
        steps = math.ceil(schedule.passes * len(clips.train) / schedule.batch_size)
        self.steps_per_epoch = schedule.steps_per_epoch or max(steps, FEWEST_STEPS)

    @abstractmethod
    def _frames(self, clip: Clip, rng: np.random.Generator) -> Array: ...

    def _inputs(self, drawn: tuple[Example, int]) -> list[Array]:
        (example, seed), settings = drawn, self.settings
        clip, rng = self.clips.open(example), np.random.default_rng(seed)
        frames = self._frames(clip, rng)
        shape = clip.flow(frames[:1]).shape[2:]
        view = sampling.draw_view(shape, settings.views.crops, self.name, settings.flips, rng)
        streams = [self.name] if self.name in STREAMS else STREAMS
        return [stream_inputs(clip, stream, frames, view, settings) for stream in streams]

    def _piece(self, drawn: list[tuple[Example, int]]) -> list[Array]:
        """(clips, classes) targets, then each stream's (clips * samples, channels, H, W)."""
        count, smoothing = len(self.clips.classes), self.schedule.label_smoothing
        own = [self.clips.classes.index(example.label) for example, _ in drawn]
        targets = np.eye(count, dtype=np.float32)[own] * (1 - smoothing) + smoothing / count
        return [targets, *map(np.concatenate, zip(*in_parallel(self._inputs, drawn), strict=True))]

    def batch(self, epoch: int, step: int) -> list[Piece]:
        size, seed, train = self.schedule.batch_size, self.settings.seed, self.clips.train
        places = batch_rows(max(self.steps_per_epoch * size, len(train)), size, seed, epoch, step)
        seeds = np.random.default_rng([seed, epoch, step]).integers(2**63, size=size)
        drawn = [(train[p % len(train)], int(s)) for p, s in zip(places, seeds, strict=True)]
        at_once = min(self.schedule.clips_at_once, math.ceil(size / runtime.world_size()))
        return [partial(self._piece, drawn[i : i + at_once]) for i in range(0, size, at_once)]

    def _cross_entropy(self, logits: paddle.Tensor, targets: paddle.Tensor) -> paddle.Tensor:
        """Summed over each clip's (predictions, classes) logits, and averaged over the batch."""
        chances = nn.functional.log_softmax(logits.astype("float32"))
        return -(targets.unsqueeze(1) * chances).sum() / self.schedule.batch_size


class StreamTask(ClipTask):
    def __init__(
        self, name: str, settings: TwoStreamSettings, clips: ClipSet, model: Stream, trained: bool
    ) -> None:
        """Only a network that is already `trained` is worth freezing."""
        own = settings.stream(name)
        super().__init__(name, settings, own, clips)
        self.model, self.thaw_epoch = model, own.frozen_epochs if trained else 0
        self.frozen = (
            [model.stages] if own.frozen == "stages" else [model.stages, model.head.hidden]
        )

    def before_steps(self, epoch: int) -> None:
        self.model.train()
        for layer in self.frozen:
            freeze(layer, self.thaw_epoch is None or epoch < self.thaw_epoch)

    def _frames(self, clip: Clip, rng: np.random.Generator) -> Array:
        first, last = sampling.stream_range(clip.frames, self.name)
        return sampling.draw_samples(first, last, self.schedule.samples, rng)

    def loss(self, epoch: int, *piece: paddle.Tensor) -> paddle.Tensor:
        targets, inputs = piece
        logits = self.model.head(self.model.stages(inputs))
        logits = logits.reshape([len(targets), self.schedule.samples, -1])
        return self._cross_entropy(logits.mean(axis=1, keepdim=True), targets)


class FusionTask(ClipTask):
    def __init__(
        self, settings: TwoStreamSettings, clips: ClipSet, streams: Mapping[str, Stream]
    ) -> None:
        super().__init__("fusion", settings, settings.fusion, clips)
        paddle.seed(settings.seed)
        self.streams, self.model = streams, Fusion(streams, settings.fusion)
        freeze(self.model, False)  # its copies of the streams' layers may have been frozen
        self.towers = 2 if settings.fusion.other_head == "trained" else 1
        self.before_steps(0)

    def before_steps(self, epoch: int) -> None:
        self.model.train()
        for layer in self.streams.values():
            freeze(layer)
        if self.settings.fusion.other_head == "fixed":
            freeze(self.model.other)

    def _frames(self, clip: Clip, rng: np.random.Generator) -> Array:
        return sampling.draw_group(clip.frames, self.settings.fusion, rng)

    def loss(self, epoch: int, *piece: paddle.Tensor) -> paddle.Tensor:
        targets, *inputs = piece
        maps = [self.streams[name].trunk(own) for name, own in zip(STREAMS, inputs, strict=True)]
        towers = self.model(*maps)[: self.towers]
        return paddle.add_n([self._cross_entropy(logits, targets) for logits in towers])
