"""The class-set model as the training loop sees it. It is given classes, never times."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import paddle

from pipeline.engine.tensors import full_precision
from pipeline.localizing.task import LocalizerTask
from pipeline.segments import Array
from pipeline.training.loop import Piece, batch_rows
from pipeline.weak.card import WeakMaterial
from pipeline.weak.set_loss import lifts, set_loss
from pipeline.weak.set_network import SetNetwork

FEWEST_STEPS = 40  # an epoch of a small data set repeats it
PIECE_VALUES = 2**24  # features in one pass through the network, unless one video has more
NOISE_ROWS = 2048
PRESENCE_RAMP = 0.6  # of the training


def alike_groups(lengths: Array, most_frames: int) -> Iterator[Array]:
    """Positions in `lengths`, in groups that padding to their longest at most doubles."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        count = min((2 * lengths[order] >= longest).sum(), max(most_frames // longest, 1))
        yield order[:count]
        order = order[count:]


class SetTask(LocalizerTask):
    """It does not validate, since picking a checkpoint by localization would need times."""

    class_weights = ("classifier.",)

    def __init__(self, given: WeakMaterial) -> None:
        super().__init__(given)
        self.settings, self.blueprint = settings, blueprint = given.settings, given.blueprint
        self.names, videos = list(self.training), self.training.values()
        self.listed = np.array([np.isin(blueprint.classes, video.classes) for video in videos])
        frames = np.array([self.open_video(name).frames for name in self.names])
        self.snippets = -(-frames // blueprint.frames_per_snippet)
        self.lifts = lifts(self.listed, self.snippets)
        one_pass = math.ceil(len(self.names) / settings.train.batch_size)
        self.steps_per_epoch = settings.train.steps_per_epoch or max(one_pass, FEWEST_STEPS)
        # Drawing rows from a table is several times as fast as drawing every number.
        rng = np.random.default_rng(settings.seed)
        self.noise = rng.standard_normal((NOISE_ROWS, blueprint.width), np.float32)
        self.model = SetNetwork(blueprint)
        self.fit_normalizer(blueprint.network.normalize)

    def _presence_weight(self, epoch: int, step: int) -> float:
        """It starts at 0: an untrained member's best window is arbitrary, and would stick."""
        done = (epoch + step / self.steps_per_epoch) / self.settings.train.epochs
        return self.settings.train.presence_weight * min(done / PRESENCE_RAMP, 1)

    def _piece(self, epoch: int, step: int, rows: Array, batch: Array) -> list[Array]:
        train, pooled = self.settings.train, self.blueprint.frames_per_snippet
        rng = np.random.default_rng([self.settings.seed, epoch, step, rows[0]])
        longest, width = self.snippets[rows].max(), self.blueprint.width
        kept_share = 1 - train.channel_dropout
        features = np.empty((len(rows), longest * pooled, width), np.float32)
        means = np.empty((len(rows), 1, width), np.float32)
        for place, row in enumerate(rows):
            values = self.normalizer.read_all(self.open_video(self.names[row]), pooled)
            values += train.noise * self.noise[rng.integers(NOISE_ROWS, size=len(values))]
            values += train.drift * rng.standard_normal(width, np.float32)
            values *= (rng.random(width) >= train.channel_dropout) / np.float32(kept_share)
            features[place, : len(values)], features[place, len(values) :] = values, values[-1]
            means[place] = values.mean(axis=0)
        inside = np.arange(longest) < self.snippets[rows, None]
        snippet_weights = inside / self.snippets[batch].sum()
        listed = np.pad(self.listed[rows], ((0, 0), (0, 1)))  # background need not occur
        presence = self._presence_weight(epoch, step) / np.maximum(self.listed[batch].sum(), 1)
        return [
            features,
            means,
            snippet_weights[:, :, None].astype(np.float32),
            self.lifts[rows, None],
            (presence * listed[:, None]).astype(np.float32),
        ]

    def batch(self, epoch: int, step: int) -> list[Piece]:
        size, seed = self.settings.train.batch_size, self.settings.seed
        rows = batch_rows(len(self.names), size, seed, epoch, step)
        frames = self.snippets[rows] * self.blueprint.frames_per_snippet
        channels = max(self.blueprint.width, self.model.members * self.model.hidden)
        groups = alike_groups(frames, PIECE_VALUES // channels)
        return [partial(self._piece, epoch, step, rows[group], rows) for group in groups]

    def loss(self, epoch: int, *piece: paddle.Tensor) -> paddle.Tensor:
        features, means, *targets = piece
        logits, _ = self.model.classify(self.model.embed(features, means))
        with full_precision():
            return set_loss(logits.astype("float32"), *targets)
