"""The default BMN: log-odds of classes, boundaries and cells, for `localizing.posterior`."""

import pkgutil

import numpy as np
import paddle
from paddle import nn
from paddle.nn.functional import binary_cross_entropy_with_logits, relu

from pipeline.bmn.card import BMNBlueprint
from pipeline.bmn.chain_targets import ChainTargets
from pipeline.bmn.grid import Grid
from pipeline.bmn.map_head import MapHead
from pipeline.bmn.network import StockTEM, Taps
from pipeline.bmn.settings import ENCODERS
from pipeline.engine.tensors import add_constant, full_precision
from pipeline.localizing.habits import Habits
from pipeline.localizing.task import add_normalization

BOUNDARY_PRIOR_LOGIT = -3.0
LARGEST_LOGIT = 30.0  # its exponential fits float32, summed over any number of classes


class LightDualTEM(nn.Layer):
    """Start and end branches on shared taps, and outputs that read both."""

    def __init__(self, steps: int, hidden: int, tracks: int) -> None:
        super().__init__()
        self.taps = Taps(steps, 1)
        self.start, self.end = (nn.Linear(3 * hidden, hidden // 2) for _ in range(2))
        self.output = nn.Linear(hidden, 2 * tracks)

    def forward(self, hidden: paddle.Tensor) -> paddle.Tensor:
        taps = self.taps(hidden.transpose([0, 2, 1]))  # (B, steps, 3 hidden)
        branches = relu(paddle.concat([self.start(taps), self.end(taps)], axis=2))
        return self.output(branches).transpose([0, 2, 1])  # (B, 2 tracks, steps)


class ChainBMN(nn.Layer):
    """Its weights suit any grid, so it trains on plain windows and predicts on seamless ones."""

    def __init__(self, blueprint: BMNBlueprint, grid: Grid) -> None:
        super().__init__()
        width, settings, kinds = blueprint.width, blueprint.network, blueprint.kinds
        on_track = np.array([kind.track for kind in kinds])
        hidden, tracks = settings.hidden, int(on_track.max()) + 1
        add_normalization(self, width)
        for name, values in Habits.blank(len(kinds))._asdict().items():
            self.register_buffer(name, paddle.to_tensor(values))
        self.base = pkgutil.resolve_name(ENCODERS[settings.base])(width, grid.steps, settings)
        if settings.tem == "dual":
            self.tem = LightDualTEM(grid.steps, hidden, tracks)
        else:
            self.tem = StockTEM(hidden, tracks)
        self.classifier = nn.Linear(hidden, len(kinds))
        self.to_map = nn.Linear(hidden, settings.match_channels)
        self.map = MapHead(grid, settings, tracks)
        add_constant(self, "members", np.eye(tracks)[on_track])  # (kinds, tracks)
        add_constant(self, "first_steps", grid.cells[:, 0])
        add_constant(self, "last_steps", grid.cells[:, 1] - 1)

    def forward(self, features: paddle.Tensor) -> tuple[paddle.Tensor, ...]:
        hidden = self.base(features)  # (B, hidden, steps)
        boundaries = self.tem(hidden).astype("float32") + BOUNDARY_PRIOR_LOGIT  # starts, then ends
        by_step = hidden.transpose([0, 2, 1])
        sampled = relu(self.to_map(by_step)).transpose([0, 2, 1]).astype("float32")
        with full_precision():
            cells = self.map(sampled)  # (B, tracks, cells)
        return boundaries, cells, self.classifier(by_step).astype("float32")  # (B, steps, kinds)

    def _at_cells(self, values: paddle.Tensor, steps: paddle.Tensor) -> paddle.Tensor:
        """(B, tracks, steps) to (B, tracks, cells)."""
        by_step = values.reshape([-1, values.shape[2]]).t()
        return nn.functional.embedding(steps, by_step).t().reshape([*values.shape[:2], -1])

    def loss(self, features: paddle.Tensor, targets: ChainTargets) -> paddle.Tensor:
        boundaries, cells, classes = self(features)
        with full_precision():
            starts, ends = paddle.split(boundaries, 2, axis=1)
            cells += self._at_cells(starts, self.first_steps)
            cells += self._at_cells(ends, self.last_steps)
            # A softmax over each track's kinds and its background, whose logit is zero.
            classes = classes.clip(-LARGEST_LOGIT, LARGEST_LOGIT)
            totals = paddle.matmul(classes.exp(), self.members).log1p()  # (B, steps, tracks)
            loss = (totals * targets.step_weight).sum() - (classes * targets.label).sum()
            for logits, target, weight in (
                (boundaries, targets.boundary, targets.boundary_weight),
                (cells, targets.cell, targets.cell_weight),
            ):
                errors = binary_cross_entropy_with_logits(logits, target, reduction="none")
                loss += (errors * weight).sum()
            return loss
