"""The default BMN as the training loop sees it."""

from functools import partial
from pathlib import Path

import numpy as np
import paddle

from pipeline.bmn.augmentation import Augmentation, looks_fitted
from pipeline.bmn.chain_network import ChainBMN
from pipeline.bmn.chain_targets import ChainTargets, TargetMaker
from pipeline.bmn.feeding import Feeder, flattened, unflattened
from pipeline.bmn.grid import Grid
from pipeline.bmn.instances import BMNMaterial
from pipeline.bmn.sampling import Window
from pipeline.bmn.task import WindowTask
from pipeline.engine.tensors import full_precision, set_weights, weights_of
from pipeline.localizing.habits import Habits
from pipeline.segments import Array
from pipeline.training.loop import Piece

TEM_OUTPUTS = "tem.output.", "tem.ts_conv2.", "tem.te_conv2."


class ChainTask(WindowTask):
    # These follow the number of kinds or of tracks.
    class_weights = ("classifier.", "map.output.", *TEM_OUTPUTS, *Habits._fields)

    def __init__(self, given: BMNMaterial) -> None:
        settings, blueprint, layout = given.settings, given.blueprint, given.instances.layout
        # A seamless window would spend half of each step on context that earns no loss.
        grid, kinds = Grid(layout.window, layout.durations), blueprint.kinds
        super().__init__(given, grid)
        self.model = ChainBMN(blueprint, grid)
        self.fit_normalizer(settings.network.normalize)

        frames = {name: video.frames for name, video in self.sampler.videos.items()}
        step = {name: layout.step_frames(count) for name, count in frames.items()}
        in_steps = [video.in_steps(layout) for video in self.sampler.videos.values()]
        self.habits = Habits.of(in_steps, kinds)
        self._store_habits()
        steps = sum(frames[name] / step[name] for name in frames)
        self.make_targets = TargetMaker(grid, kinds, in_steps, steps)
        fitted = looks_fitted(self.sampler.actions, kinds, self.open_video, self.normalizer)
        actions = self.sampler.action_count
        sized = Augmentation.sized(settings.train, blueprint.width, actions, fitted)
        shape, usual_step = (grid.steps, blueprint.width), float(np.median(list(step.values())))
        self.feeder = Feeder(frames, self.open_video, shape, usual_step, sized, settings.seed)

    def _store_habits(self) -> None:
        for name, values in self.habits._asdict().items():
            getattr(self.model, name).set_value(values)

    def start_from(self, path: Path) -> str:
        kept = super().start_from(path)
        self._store_habits()  # they describe labels, and these labels are not that model's
        return kept

    def _piece(self, windows: list[Window], targets: ChainTargets, rows: slice) -> list[Array]:
        codes, tables = self.feeder.pack(windows[rows], self.normalizer)
        return [codes, flattened([*(target[rows] for target in targets), *tables])]

    def batch(self, epoch: int, step: int) -> list[Piece]:
        rng = np.random.default_rng([self.settings.seed, epoch, step])
        windows = self.sampler.batch(epoch, step, rng)
        targets = self.make_targets(windows)
        return [partial(self._piece, windows, targets, rows) for rows in self.pieces(len(windows))]

    def loss(self, epoch: int, *piece: paddle.Tensor) -> paddle.Tensor:
        codes, flat = piece
        shapes = self.make_targets.shapes(len(codes))
        parts = unflattened(flat, shapes + self.feeder.shapes(len(codes)))
        with full_precision():
            features = self.feeder.unpack(codes, parts[len(shapes) :])
        return self.model.loss(features, ChainTargets(*parts[: len(shapes)]))

    def scorer(self) -> paddle.nn.Layer:
        seamless = ChainBMN(self.blueprint, self.blueprint.grid)
        set_weights(seamless, weights_of(self.model), "the model in training")
        return seamless
