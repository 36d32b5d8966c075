"""BMN as the training loop sees it."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import paddle

from pipeline.bmn.card import BMNBlueprint
from pipeline.bmn.instances import VideoInstances
from pipeline.bmn.loss import bmn_loss
from pipeline.bmn.network import BMN, Scorer, windows_at_once
from pipeline.bmn.paddlevideo import read_initial_weights
from pipeline.bmn.sampling import Sampler, Window
from pipeline.bmn.scanning import Scanner
from pipeline.bmn.settings import Settings
from pipeline.bmn.targets import Targets, make_targets
from pipeline.core import runtime
from pipeline.core.console import progress
from pipeline.engine.tensors import run_eagerly
from pipeline.formats.labels import Video
from pipeline.formats.packed import Packed
from pipeline.localizing.decoding import Decoder, VideoDecoding
from pipeline.localizing.task import LocalizerTask
from pipeline.segments import Array
from pipeline.segments.recall import measure_recall
from pipeline.training.loop import Piece

NOISE_OFFSETS = 2**20


def sized_noise(width: int, actions: int) -> float:
    """More for wide features, whose projection averages it away, and less as the data grows."""
    return min(0.1 * math.sqrt(width), 1.2) * min(math.sqrt(400 / actions), 1)


class BMNTask(LocalizerTask):
    metric = "AUC"
    class_weights = ("classifier.",)

    def __init__(
        self,
        settings: Settings,
        blueprint: BMNBlueprint,
        training: Mapping[str, VideoInstances],
        validation: Mapping[str, Video],
        open_video: Callable[[str], Packed],
    ) -> None:
        self.settings, self.blueprint, self.grid = settings, blueprint, blueprint.grid
        self.validation, self.open_video = validation, open_video
        self.sampler = Sampler(training, blueprint.layout, self.grid, settings.train, settings.seed)
        self.steps_per_epoch = self.sampler.steps_per_epoch

        paddle.seed(settings.seed)
        self.model = BMN(blueprint)
        self.fit_normalizer(map(open_video, training), settings.network.normalize)

        # Drawing fresh noise would take longer than the step, so windows take slices of one draw.
        size = self.grid.steps * blueprint.width + NOISE_OFFSETS
        noise = np.random.default_rng(settings.seed).standard_normal(size, np.float32)
        self.noise_level = settings.train.feature_noise
        if self.noise_level is None:
            self.noise_level = sized_noise(blueprint.width, self.sampler.action_count)
        self.noise = noise * np.float32(self.noise_level)

    def read_weights(self, path: Path) -> dict[str, Array]:
        return read_initial_weights(path)

    def _features(self, window: Window) -> Array:
        video = self.open_video(window.video)
        values = self.grid.read(video, self.normalizer, window.start_frame, window.step_frames)
        if self.noise_level:
            first, last = np.maximum(window.extent, 0)
            inside = values[math.ceil(first) : int(last)].reshape(-1)  # padding must stay zero
            inside += self.noise[int(window.noise_offset * NOISE_OFFSETS) :][: len(inside)]
        return values

    def _piece(self, windows: list[Window], targets: Targets, rows: slice) -> list[Array]:
        features = np.stack([self._features(window) for window in windows[rows]])
        return [features, *(target[rows] for target in targets)]

    def batch(self, epoch: int, step: int) -> list[Piece]:
        rng = np.random.default_rng([self.settings.seed, epoch, step])
        windows = self.sampler.batch(epoch, step, rng)
        actions, extents = [w.actions for w in windows], np.array([w.extent for w in windows])
        targets = make_targets(
            self.grid, actions, extents, self.blueprint.classes, self.model.joint, rng
        )
        size = min(windows_at_once(self.blueprint), -(-len(windows) // runtime.world_size()))
        return [
            partial(self._piece, windows, targets, slice(i, i + size))
            for i in range(0, len(windows), size)
        ]

    def loss(self, epoch: int, *piece: paddle.Tensor) -> paddle.Tensor:
        return bmn_loss(self.model, piece[0], Targets(*piece[1:]))

    def validate(self) -> float | None:
        if not self.validation:
            return None
        settings, forward = self.settings, partial(run_eagerly, Scorer(self.model))
        scan = Scanner(
            forward,
            self.normalizer,
            self.blueprint.layout,
            self.grid,
            settings.windows.test_stride,
            windows_at_once(self.blueprint),
        )
        decoder, proposals = Decoder(**settings.checkpoint_decode.model_dump()), {}
        for name, video in progress(self.validation.items(), "validating"):
            candidates = scan(self.open_video(name), video.timeline.fps)
            proposals[name] = VideoDecoding(candidates, settings.thresholds).proposals(
                decoder, settings.max_proposals
            )
        truth = {name: video.actions for name, video in self.validation.items()}
        return measure_recall(truth, proposals, settings.max_proposals, settings.thresholds).auc
