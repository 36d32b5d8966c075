"""BMN as the training loop sees it."""

import math
from abc import abstractmethod
from functools import partial
from pathlib import Path

import numpy as np
import paddle

from pipeline.bmn.grid import Grid
from pipeline.bmn.instances import BMNMaterial
from pipeline.bmn.loss import bmn_loss
from pipeline.bmn.network import BMN, Scorer, windows_at_once
from pipeline.bmn.paddlevideo import read_initial_weights
from pipeline.bmn.sampling import Sampler, Window
from pipeline.bmn.scanning import make_scanner
from pipeline.bmn.targets import Targets, make_targets
from pipeline.core import runtime
from pipeline.engine.tensors import run_eagerly, weights_of
from pipeline.localizing.decoding import VideoDecoding, rows_to_rank
from pipeline.localizing.task import LocalizerTask
from pipeline.localizing.tuning import first_decoder, noise_margin, try_decoder
from pipeline.segments import Array, Arrays, Segments
from pipeline.segments.timeline import to_seconds
from pipeline.training import distributed
from pipeline.training.loop import Piece

NOISE_OFFSETS = 2**20


def sized_noise(width: int, actions: int) -> float:
    """More for wide features, whose projection averages it away, and less as the data grows."""
    return min(0.1 * math.sqrt(width), 1.2) * min(math.sqrt(400 / actions), 1)


class WindowTask(LocalizerTask):
    """What every BMN recipe does: draw windows, and validate on whole videos."""

    metric = "AUC"

    def __init__(self, given: BMNMaterial, grid: Grid) -> None:
        super().__init__(given)
        self.settings, self.blueprint, self.grid = given.settings, given.blueprint, grid
        self.validation, self.chain = given.validation.videos, given.settings.network.is_chain
        self.sampler = Sampler(given, grid)
        self.steps_per_epoch = self.sampler.steps_per_epoch

    @abstractmethod
    def scorer(self) -> paddle.nn.Layer:
        """The model as it would be exported now."""

    def read_weights(self, path: Path) -> Arrays:
        return read_initial_weights(path)

    def pieces(self, windows: int) -> list[slice]:
        share = math.ceil(windows / runtime.world_size())
        size = min(windows_at_once(self.blueprint, self.grid), share)
        return [slice(first, first + size) for first in range(0, windows, size)]

    def validate(self) -> float | None:
        if not self.validation:
            return None
        forward, size = partial(run_eagerly, self.scorer()), windows_at_once(self.blueprint)
        scan = make_scanner(self.blueprint, forward, weights_of(self.model), size)
        settings, truth = self.settings, {n: video.actions for n, video in self.validation.items()}
        decoder = first_decoder(settings.checkpoint_decode, truth, self.chain)

        def rank(name: str) -> Segments:
            candidates = scan(self.open_video(name), self.validation[name].timeline.fps)
            video = VideoDecoding(candidates, settings.thresholds)
            return video.ranked(decoder, rows_to_rank(decoder, settings.max_proposals))

        names = list(self.validation)
        lists = dict(zip(names, distributed.shared_out(rank, names), strict=True))
        frame_s = to_seconds(1, self.validation[names[0]].timeline.fps)
        recall = try_decoder(settings, decoder, truth, lists, frame_s)[1]
        # The last weights have had the whole schedule, so only a sure lead unseats them.
        if self.chain and not settings.train.patience:
            self.margin = noise_margin(recall)
        return recall.auc


class BMNTask(WindowTask):
    """A BMN that scores each cell alone."""

    class_weights = ("classifier.",)

    def __init__(self, given: BMNMaterial) -> None:
        settings, blueprint = given.settings, given.blueprint
        super().__init__(given, blueprint.grid)
        self.model = BMN(blueprint)
        self.fit_normalizer(settings.network.normalize)

        # Drawing fresh noise would take longer than the step, so windows take slices of one draw.
        size = self.grid.steps * blueprint.width + NOISE_OFFSETS
        noise = np.random.default_rng(settings.seed).standard_normal(size, np.float32)
        self.noise_level = settings.train.feature_noise
        if self.noise_level is None:
            self.noise_level = sized_noise(blueprint.width, self.sampler.action_count)
        self.noise = noise * np.float32(self.noise_level)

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
        return [partial(self._piece, windows, targets, rows) for rows in self.pieces(len(windows))]

    def loss(self, epoch: int, *piece: paddle.Tensor) -> paddle.Tensor:
        return bmn_loss(self.model, piece[0], Targets(*piece[1:]))

    def scorer(self) -> paddle.nn.Layer:
        return Scorer(self.model)
