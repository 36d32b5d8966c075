"""BMN: a base, a temporal evaluation module (TEM) for boundaries, and a map of proposals."""

import pkgutil

import numpy as np
import paddle
from paddle import nn
from paddle.nn.functional import embedding, log_softmax, relu, sigmoid

from pipeline.bmn.card import BMNBlueprint
from pipeline.bmn.grid import Grid
from pipeline.bmn.map_head import MapHead
from pipeline.bmn.settings import ENCODERS, Network
from pipeline.engine.tensors import add_constant, full_precision
from pipeline.localizing.task import add_normalization

GROUPS = 4
CELL_PRIOR_LOGIT = -8.0  # about one cell in 3,000 is an action


def _conv(
    inputs: int, outputs: int, kernel: int, groups: int = 1, fan_in: int | None = None
) -> nn.Conv1D:
    """A length-keeping convolution, started as PaddleVideo starts it."""
    bound = (fan_in or inputs * kernel) ** -0.5
    start = nn.initializer.Uniform(-bound, bound)
    return nn.Conv1D(
        inputs,
        outputs,
        kernel,
        padding=kernel // 2,
        groups=groups,
        weight_attr=start,
        bias_attr=start,
    )


class StockBase(nn.Layer):
    def __init__(self, width: int, steps: int, settings: Network) -> None:
        super().__init__()
        self.spare = -width % GROUPS  # zero channels that make any width divisible
        self.b_conv1 = _conv(width + self.spare, settings.hidden, 3, GROUPS)
        self.b_conv2 = _conv(settings.hidden, settings.hidden, 3, GROUPS)

    def forward(self, features: paddle.Tensor) -> paddle.Tensor:
        if self.spare:
            features = paddle.concat([features] + [features[:, :, :1] * 0] * self.spare, axis=2)
        return relu(self.b_conv2(relu(self.b_conv1(features.transpose([0, 2, 1])))))


class Taps(nn.Layer):
    """(B, steps, C) to (B, steps, 3 C): each step between its neighbours `dilation` away.

    With a matmul, this runs a convolution several times faster than Paddle's CPU kernel does.
    """

    def __init__(self, steps: int, dilation: int) -> None:
        super().__init__()
        taps = np.add.outer(np.arange(steps), [-dilation, 0, dilation])
        add_constant(self, "taps", taps.clip(0, steps - 1).ravel())
        self._rows: dict[int, paddle.Tensor] = {}  # of all taps, for each size of batch

    def forward(self, hidden: paddle.Tensor) -> paddle.Tensor:
        windows, steps, channels = hidden.shape
        if self.training:  # on a GPU, the repeatable gradient of index_select runs on one thread
            if windows not in self._rows:
                firsts = paddle.arange(0, windows * steps, steps)
                self._rows[windows] = firsts.unsqueeze(1) + self.taps
            taps = embedding(self._rows[windows], hidden.reshape([-1, channels]))
        else:
            taps = paddle.index_select(hidden, self.taps, axis=1)
        return taps.reshape([-1, steps, 3 * channels])


class DilatedBlock(nn.Layer):
    """A residual block on (B, steps, hidden). Its norm is per step, so tiles leave no seams."""

    def __init__(self, steps: int, dilation: int, settings: Network) -> None:
        super().__init__()
        hidden, normed = settings.hidden, not settings.is_chain
        # A norm takes a third of a block's time on a CPU. Starting small does its job as well.
        small = None if normed else nn.initializer.Normal(0, 0.3 / hidden**0.5)
        self.norm = nn.LayerNorm(hidden) if normed else nn.Identity()
        self.taps = Taps(steps, dilation)
        self.spread = nn.Linear(3 * hidden, hidden)
        self.dropout = nn.Dropout(settings.dropout) if settings.dropout else nn.Identity()
        self.merge = nn.Linear(hidden, hidden, weight_attr=small)

    def forward(self, hidden: paddle.Tensor) -> paddle.Tensor:
        return hidden + self.merge(self.dropout(relu(self.spread(self.taps(self.norm(hidden))))))


class DilatedBase(nn.Layer):
    def __init__(self, width: int, steps: int, settings: Network) -> None:
        super().__init__()
        self.project = nn.Linear(width, settings.hidden, bias_attr=False)
        self.inside = nn.Linear(1, settings.hidden)
        self.blocks = nn.Sequential(
            *(DilatedBlock(steps, dilation, settings) for dilation in settings.dilations),
            nn.LayerNorm(settings.hidden),
        )

    def forward(self, features: paddle.Tensor) -> paddle.Tensor:
        hidden = self.project(features)  # (B, steps, hidden)
        # Padding is exactly zero, which tells the network where a video begins and ends.
        inside = paddle.sign(hidden.detach().abs().sum(axis=2, keepdim=True))
        return self.blocks(hidden + self.inside(inside)).transpose([0, 2, 1])


class StockTEM(nn.Layer):
    def __init__(self, hidden: int, tracks: int = 1) -> None:
        super().__init__()
        self.ts_conv1, self.ts_conv2 = _conv(hidden, hidden, 3, GROUPS), _conv(hidden, tracks, 1)
        self.te_conv1, self.te_conv2 = _conv(hidden, hidden, 3, GROUPS), _conv(hidden, tracks, 1)

    def forward(self, hidden: paddle.Tensor) -> paddle.Tensor:
        start = self.ts_conv2(relu(self.ts_conv1(hidden)))
        end = self.te_conv2(relu(self.te_conv1(hidden)))
        return paddle.concat([start, end], axis=1)  # (B, 2 tracks, steps)


class DualBranchTEM(nn.Layer):
    """Start and end branches on a shared stem, which both outputs read."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        half = hidden // 2
        self.t_conv1 = _conv(hidden, hidden, 3, GROUPS)
        self.ts_conv1 = _conv(hidden, half, 3, fan_in=hidden)
        self.ts_conv2 = _conv(half, half, 3, fan_in=half)
        self.te_conv1 = _conv(hidden, half, 3, fan_in=hidden)
        self.te_conv2 = _conv(half, half, 3, fan_in=half)
        self.t_conv2 = _conv(hidden, 2, 1)

    def forward(self, hidden: paddle.Tensor) -> paddle.Tensor:
        stem = self.t_conv1(hidden)
        start = relu(self.ts_conv2(relu(self.ts_conv1(stem))))
        end = relu(self.te_conv2(relu(self.te_conv1(stem))))
        return self.t_conv2(paddle.concat([start, end], axis=1))  # (B, 2, steps)


class BMN(nn.Layer):
    """(B, steps, width) features to logits of boundaries, cells and classes."""

    def __init__(self, blueprint: BMNBlueprint) -> None:
        super().__init__()
        width, grid, settings = blueprint.width, blueprint.grid, blueprint.network
        classes = len(blueprint.classes)
        add_normalization(self, width)
        hidden, self.joint = settings.hidden, settings.score == "joint"
        self.base = pkgutil.resolve_name(ENCODERS[settings.base])(width, grid.steps, settings)
        self.tem = DualBranchTEM(hidden) if settings.tem == "dual" else StockTEM(hidden)
        self.p_conv1 = _conv(hidden, settings.match_channels, 3)
        self.map = MapHead(grid, settings)
        self.classifier = _conv(hidden, classes, 1) if classes > 1 else None
        add_constant(self, "first_steps", grid.cells[:, 0])
        add_constant(self, "last_steps", grid.cells[:, 1] - 1)

    def forward(self, features: paddle.Tensor) -> tuple[paddle.Tensor, ...]:
        hidden = self.base(features)  # (B, hidden, steps)
        boundaries = self.tem(hidden).astype("float32")  # (B, 2, steps): start, end
        classes = boundaries[:, :1] * 0 if self.classifier is None else self.classifier(hidden)
        sampled = relu(self.p_conv1(hidden)).astype("float32")
        with full_precision():
            cells = self.map(sampled)  # (B, 2, cells)
        return boundaries, cells, classes.astype("float32")  # classes: (B, classes, steps)

    def at_cell_ends(self, boundaries: paddle.Tensor) -> tuple[paddle.Tensor, paddle.Tensor]:
        """(B, cells) each: the start value at a cell's first step, the end value at its last."""
        # Gathered as rows: along any other axis, Paddle 2.6's gradient is wrong on a CPU.
        start = paddle.gather(boundaries[:, 0].t(), self.first_steps)
        return start.t(), paddle.gather(boundaries[:, 1].t(), self.last_steps).t()

    def joint_logits(
        self, boundaries: paddle.Tensor, classification: paddle.Tensor
    ) -> paddle.Tensor:
        """(B, cells) log-odds that a cell is an action, exactly."""
        start, end = self.at_cell_ends(boundaries)
        return start + end + classification + CELL_PRIOR_LOGIT


def windows_at_once(blueprint: BMNBlueprint, grid: Grid | None = None) -> int:
    """As many windows as keep a CPU's activations near its cache, or a GPU busy."""
    grid = grid or blueprint.grid
    values = len(grid.cells) * blueprint.network.match_hidden + grid.steps * blueprint.width
    return max((2**23 if paddle.get_device() == "cpu" else 2**26) // values, 1)


class Scorer(nn.Layer):
    """What is exported: boundary probabilities, cell scores and class log-probabilities."""

    def __init__(self, network: BMN) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: paddle.Tensor) -> tuple[paddle.Tensor, ...]:
        boundaries, cells, classes = self.network(features)
        regression, classification = cells[:, 0], cells[:, 1]
        if self.network.joint:
            scores = sigmoid(self.network.joint_logits(boundaries, classification))
        else:
            start, end = self.network.at_cell_ends(sigmoid(boundaries))
            scores = start * end * sigmoid(regression) * sigmoid(classification)
        return sigmoid(boundaries), scores, log_softmax(classes, axis=1)
