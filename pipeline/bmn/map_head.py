"""The layers that turn matched features into a few logits a cell.

Cells are rows of a table, not pixels of an image, so the invalid half of the map costs nothing.
"""

import numpy as np
import paddle
from paddle import nn
from paddle.nn.functional import relu

from pipeline.bmn.grid import Grid
from pipeline.bmn.matching import BoundaryMatching
from pipeline.bmn.settings import Network
from pipeline.engine.tensors import add_constant, normal_parameter
from pipeline.segments import Array

TILE = 4
PATCH = TILE + 2


def _winograd_matrices() -> tuple[Array, Array, Array]:
    """Input, kernel and output transforms of F(4x4, 3x3), a quarter of the usual products."""
    points = np.array([0, 1, -1, 0.5, -2])  # with infinity: a set that rounds well in float32

    def evaluate(terms: int) -> Array:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    into, kernel, out = np.linalg.inv(evaluate(PATCH)).T, evaluate(3), evaluate(TILE).T
    return np.kron(into, into), np.kron(kernel, kernel), np.kron(out, out)


class CellConv(nn.Layer):
    """A zero-padded 3x3 convolution and ReLU, computed on the 4x4 tiles that hold `wanted` cells.

    `rows` places the input table's rows on the map, and `self.rows` does so for the output.
    """

    def __init__(self, rows: Array, row_count: int, wanted: Array, channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.weight = normal_parameter(self, [9, channels * channels], 9 * channels)
        self.bias = self.create_parameter([channels], is_bias=True)
        for name, matrix in zip(("into", "kernel", "out"), _winograd_matrices(), strict=True):
            add_constant(self, name, matrix)

        tops, lefts = np.unique(np.argwhere(wanted) // TILE * TILE, axis=0).T  # (tiles,)
        down, across = np.divmod(np.arange(PATCH**2), PATCH)
        patches = np.pad(rows, (1, PATCH), constant_values=-1)[
            tops + down[:, None], lefts + across[:, None]
        ]
        add_constant(self, "patches", np.where(patches < 0, row_count, patches).ravel())

        down, across = np.divmod(np.arange(TILE**2), TILE)
        self.row_count = TILE**2 * len(tops)
        placed = np.full(np.add(rows.shape, TILE), -1)
        placed[tops + down[:, None], lefts + across[:, None]] = np.arange(self.row_count).reshape(
            TILE**2, -1
        )
        self.rows = placed[: rows.shape[0], : rows.shape[1]]

    def forward(self, table: paddle.Tensor, zero_row: paddle.Tensor) -> paddle.Tensor:
        patches = paddle.gather(paddle.concat([table, zero_row]), self.patches)
        patches = paddle.matmul(self.into, patches.reshape([PATCH**2, -1]))
        kernel = paddle.matmul(self.kernel, self.weight).reshape([-1, self.channels, self.channels])
        tiles = paddle.matmul(patches.reshape([PATCH**2, -1, self.channels]), kernel)
        tiles = paddle.matmul(self.out, tiles.reshape([PATCH**2, -1]))  # (16, tiles * B * C)
        cells = relu(tiles.reshape([-1, self.channels]) + self.bias)
        return cells.reshape([self.row_count, -1])  # (cells, B * C)


def _widened(mask: Array, cells: int) -> Array:
    size = 2 * cells + 1
    around = np.lib.stride_tricks.sliding_window_view(np.pad(mask, cells), (size, size))
    return np.asarray(around.any(axis=(2, 3)))


def _pointwise(inputs: int, outputs: int) -> nn.Linear:
    start = nn.initializer.Normal(0, (2 / inputs) ** 0.5)  # as Paddle starts a convolution
    return nn.Linear(inputs, outputs, weight_attr=start)


class MapHead(nn.Layer):
    """(B, channels, steps) features to (B, outputs, cells) logits."""

    def __init__(self, grid: Grid, settings: Network, outputs: int = 2) -> None:
        super().__init__()
        self.outputs = outputs
        self.hidden, self.channels = settings.match_hidden, settings.map_channels
        self.matching = BoundaryMatching(
            grid,
            settings.match_channels,
            settings.match_samples,
            self.hidden,
            settings.duration_codes,
        )
        self.reduce = _pointwise(self.hidden, self.channels)
        rows, row_count = self.matching.rows, self.matching.row_count
        if settings.map_convs:  # cells that sample nothing share one last row, which convs read
            rows, row_count = np.where(rows < 0, row_count, rows), row_count + 1
        self.convs = nn.LayerList()
        for later in reversed(range(settings.map_convs)):
            conv = CellConv(rows, row_count, _widened(grid.scored, later), self.channels)
            self.convs.append(conv)
            rows, row_count = conv.rows, conv.row_count
        self.output = _pointwise(self.channels, outputs)
        self.row_count = row_count
        add_constant(self, "scored", rows[grid.scored])

    def _reduced(self, block: paddle.Tensor, rows: int) -> paddle.Tensor:
        return relu(self.reduce(relu(block).reshape([-1, self.hidden]))).reshape([rows, -1])

    def forward(self, features: paddle.Tensor) -> paddle.Tensor:
        blocks = [self._reduced(block, block.shape[0]) for block in self.matching(features)]
        if len(self.convs):
            blank = paddle.tile(self.matching.bias[:1], [1, paddle.shape(features)[0]])
            blocks.append(self._reduced(blank, 1))
        table = paddle.concat(blocks) if len(blocks) > 1 else blocks[0]  # (cells, B * channels)
        for conv in self.convs:
            table = conv(table, paddle.zeros_like(blocks[-1]))
        logits = self.output(table.reshape([-1, self.channels])).reshape([self.row_count, -1])
        logits = paddle.gather(logits, self.scored)  # (cells, B * outputs)
        return logits.reshape([self.scored.shape[0], -1, self.outputs]).transpose([1, 2, 0])
