"""Boundary matching and the layer after it, without the (channels, samples, D, T) tensor.

Both are linear, so the features can be projected first. For one duration, sampling is then a
correlation along time, which is one small matrix product per frequency. The transforms are real
matrices, so all of it is matmuls: differentiable, exportable and at home on a GPU.
"""

import numpy as np
import paddle
from paddle import nn

from pipeline.bmn.grid import Grid
from pipeline.engine.tensors import add_constant, normal_parameter
from pipeline.segments import Array

POINTS_PER_SAMPLE = 3
BAND = 25  # durations computed together; longer ones have fewer valid starts


def sample_points(starts: Array, durations: Array, samples: int) -> Array:
    """(..., samples, 3) positions that a cell reads: itself, and half its length to each side."""
    low = starts - (durations + 1) / 2
    high = starts + durations + (durations + 1) / 2
    count = samples * POINTS_PER_SAMPLE
    points = low[..., None] + ((high - low) / (count - 1))[..., None] * np.arange(count)
    return points.reshape(*points.shape[:-1], samples, POINTS_PER_SAMPLE)


def duration_basis(durations: int, codes: int) -> Array:
    """(durations, codes) overlapping bumps over log duration. One code is a plain bias."""
    position = np.log1p(np.arange(durations)) / np.log(durations) * (codes - 1)
    return np.maximum(1 - np.abs(position[:, None] - np.arange(codes)), 0)


class _Band(nn.Layer):
    """The cells of some durations and starts, from the projected features' spectrum."""

    def __init__(
        self, starts: Array, durations: Array, period: int, samples: int, bias: Array
    ) -> None:
        super().__init__()
        turns = 2 * np.pi * np.arange(period // 2 + 1) / period  # (F,)
        offsets = sample_points(np.zeros(len(durations)), durations, samples)
        below, part = np.floor(offsets), offsets % 1
        phase = 1j * turns[:, None, None, None]
        response = (np.exp(phase * below) * (1 - part + part * np.exp(phase))).mean(axis=-1)
        mix = np.block([[response.real, -response.imag], [response.imag, response.real]])
        add_constant(self, "mix", mix)  # (F, 2 durations, 2 samples)

        # The period is odd, so every frequency but the first stands for two.
        wave = np.exp(1j * starts[:, None] * turns) * np.where(turns == 0, 1, 2) / period
        inverse = np.stack([wave.real, -wave.imag], axis=2).reshape(len(starts), -1)
        add_constant(self, "inverse", inverse)  # (starts, 2 F)

        # BMN counts a point between -1 and 0 wholly as step 0: all that is not shift-invariant.
        points = sample_points(starts[:, None], durations, samples)
        edge = np.where((points > -1) & (points < 0), -points, 0).mean(axis=-1)
        extra = np.concatenate([edge, np.tile(bias[durations], (len(starts), 1, 1))], axis=2)
        add_constant(self, "extra", extra.reshape(-1, extra.shape[2]))  # (cells, samples + codes)

    def forward(self, spectrum: paddle.Tensor, edge_and_bias: paddle.Tensor) -> paddle.Tensor:
        mixed = paddle.matmul(self.mix, spectrum)  # (F, 2 durations, B * H)
        cells = paddle.matmul(self.inverse, mixed.reshape([self.inverse.shape[1], -1]))
        return cells.reshape([self.extra.shape[0], -1]) + paddle.matmul(self.extra, edge_and_bias)


class BoundaryMatching(nn.Layer):
    """(B, channels, steps) features to one (cells, B * hidden) block per band of durations.

    `rows` gives each matched cell's row in the stacked blocks, and -1 for the others.
    """

    def __init__(self, grid: Grid, channels: int, samples: int, hidden: int, codes: int) -> None:
        super().__init__()
        self.channels, self.samples, self.hidden, self.steps = channels, samples, hidden, grid.steps
        self.weight = normal_parameter(self, [channels, samples * hidden], channels * samples)
        self.bias = self.create_parameter([codes, hidden], is_bias=True)

        durations, starts = np.nonzero(grid.matched)
        first = int(np.floor((starts - (durations + 1) / 2).min()))
        last = int(np.ceil((starts + durations + (durations + 1) / 2).max()))
        read = np.arange(max(first, 0), min(last + 1, grid.steps))
        # Long enough that points outside the window wrap around onto zeros.
        period = int(max(read[-1] - first, last - read[0]) + 1) | 1
        angles = 2 * np.pi * np.arange(period // 2 + 1)[:, None] * read / period
        transform = np.zeros((len(angles), 2, grid.steps))
        transform[:, 0, read], transform[:, 1, read] = np.cos(angles), -np.sin(angles)
        self.frequencies = len(angles)
        add_constant(self, "transform", transform.reshape(-1, grid.steps))

        rectangular = grid.matched[-1].sum() == grid.matched[0].sum()
        count = 1 if rectangular else -(-grid.durations // BAND)
        self.bands = nn.LayerList()
        self.rows, self.row_count = np.full(grid.matched.shape, -1), 0
        for band in np.array_split(np.arange(grid.durations), count):
            own = np.flatnonzero(grid.matched[band[0]])
            self.bands.append(
                _Band(own, band, period, samples, duration_basis(grid.durations, codes))
            )
            numbers = self.row_count + np.arange(len(own) * len(band))
            self.rows[np.ix_(band, own)] = numbers.reshape(len(own), len(band)).T
            self.row_count += len(numbers)
        self.rows[~grid.matched] = -1

    def _project(self, features: paddle.Tensor, rows: int) -> paddle.Tensor:
        """(rows, B * channels) to (rows * samples * B, hidden)."""
        projected = paddle.matmul(features.reshape([-1, self.channels]), self.weight)
        projected = projected.reshape([-1, self.hidden])
        # Gathering whole rows swaps B and samples several times faster than a transpose does.
        order = paddle.arange(paddle.shape(projected)[0]).reshape([rows, -1, self.samples])
        return paddle.gather(projected, order.transpose([0, 2, 1]).flatten())

    def forward(self, features: paddle.Tensor) -> list[paddle.Tensor]:
        by_step = features.transpose([2, 0, 1]).reshape([self.steps, -1])  # (steps, B * channels)
        spectrum = self._project(paddle.matmul(self.transform, by_step), 2 * self.frequencies)
        spectrum = spectrum.reshape([self.frequencies, 2 * self.samples, -1])
        edge = self._project(by_step[:1], 1).reshape([self.samples, -1])  # (samples, B * hidden)
        bias = paddle.tile(self.bias, [1, paddle.shape(features)[0]])
        edge_and_bias = paddle.concat([edge, bias])
        return [band(spectrum, edge_and_bias) for band in self.bands]
