"""The snippet-affinity model as the training loop sees it. It is given classes, never times."""

import math
from functools import partial

import numpy as np
import paddle

from pipeline.engine.tensors import full_precision
from pipeline.localizing.task import LocalizerTask
from pipeline.segments import Array
from pipeline.training.loop import Piece, batch_rows
from pipeline.weak.affinity_loss import (
    FIRST_MEMORY_EPOCH,
    memory_momentum,
    video_targets,
    weak_loss,
)
from pipeline.weak.affinity_network import AffinityNetwork, attend
from pipeline.weak.card import WeakMaterial

FEWEST_STEPS = 15  # an epoch of a small data set repeats it


class AffinityTask(LocalizerTask):
    """It does not validate, since picking a checkpoint by localization would need times."""

    class_weights = ("head.prototypes", "memory.")

    def __init__(self, given: WeakMaterial) -> None:
        super().__init__(given)
        self.settings, self.blueprint = settings, blueprint = given.settings, given.blueprint
        self.videos = [
            (name, list(map(blueprint.classes.index, video.classes)))
            for name, video in self.training.items()
        ]
        one_pass = math.ceil(len(self.videos) / settings.train.batch_size)
        self.steps_per_epoch = settings.train.steps_per_epoch or max(one_pass, FEWEST_STEPS)
        self.model = AffinityNetwork(blueprint)
        self.fit_normalizer(blueprint.network.normalize)

    def _piece(self, row: int) -> list[Array]:
        name, own = self.videos[row]
        features = self.normalizer.read_all(
            self.open_video(name), self.blueprint.frames_per_snippet
        )
        piece = [features, video_targets(own, len(self.blueprint.classes))]
        return [*piece, np.array(own, np.int64)] if own else piece

    def batch(self, epoch: int, step: int) -> list[Piece]:
        rows = batch_rows(
            len(self.videos), self.settings.train.batch_size, self.settings.seed, epoch, step
        )
        return [partial(self._piece, row) for row in rows]

    def momentum(self, epoch: int) -> float:
        train, rule = self.settings.train, self.blueprint.network.memory_update
        late = rule == "ranked" and epoch > train.momentum_after * train.epochs
        return memory_momentum(epoch, train.epochs) if late or rule == "momentum" else 0.0

    def loss(self, epoch: int, *piece: paddle.Tensor) -> paddle.Tensor:
        (features, targets, *own), model = piece, self.model
        embedded, mask, changes = model.embed(features)
        sequences = [embedded]
        remembers = model.memory is not None and own and epoch >= FIRST_MEMORY_EPOCH
        if model.intra is not None:
            sequences.append(model.intra(embedded, mask, changes))
        with full_precision():
            sequences = [rows.astype("float32") for rows in sequences]
            if remembers:
                sequences.append(attend(sequences[1], model.memory.read(own[0])))
            branches = [model.head(rows) for rows in sequences]
            if remembers:
                model.memory.update(
                    own[0], embedded, branches[0].snippets, mask, self.momentum(epoch)
                )
            return weak_loss(branches, targets, epoch, self.settings.train)

    def after_epoch(self, epoch: int) -> None:
        """Fill the memory once, with dropout off, just before it is first read."""
        model = self.model
        if model.memory is None or epoch != FIRST_MEMORY_EPOCH - 1:
            return
        model.eval()
        with paddle.no_grad():
            for row in range(len(self.videos)):
                features, _, *own = map(paddle.to_tensor, self._piece(row))
                if own:
                    embedded, mask, _ = model.embed(features)
                    model.memory.update(own[0], embedded, model.head(embedded).snippets, mask, 0.0)
