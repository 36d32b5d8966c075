import math

import numpy as np
import paddle
import pytest
from paddle.nn import functional

from pipeline.bmn.card import BMNBlueprint
from pipeline.bmn.grid import Grid, Layout
from pipeline.bmn.loss import bmn_loss
from pipeline.bmn.map_head import MapHead
from pipeline.bmn.network import BMN
from pipeline.bmn.paddlevideo import from_paddlevideo, read_initial_weights
from pipeline.bmn.settings import Network, Settings
from pipeline.bmn.targets import Targets, make_targets
from pipeline.engine.tensors import set_weights, weights_of
from pipeline.formats.recipes import load_settings
from pipeline.segments import Segments
from scripts import peer
from tests.helpers import assert_gradient_is_slope


def build(recipe, width, window, durations):
    changes = {"network.score": "joint"} if recipe == "joint" else {}
    settings = load_settings(Settings, "default" if changes else recipe, changes)
    layout = Layout(
        window=window, durations=durations, frames_per_step=1, seamless=settings.windows.seamless
    )
    blueprint = BMNBlueprint.of(settings, layout, width, ["a", "b"])
    paddle.seed(0)
    return BMN(blueprint), blueprint.grid


def gradients(model):
    return {name: parameter.grad.numpy() for name, parameter in model.named_parameters()}


def assert_close(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert np.abs(found[name] - values).max() < 1e-4 * np.abs(values).max(), name


@pytest.mark.parametrize(("recipe", "count"), [("stock", 3_099_396), ("rank12", 3_345_412)])
def test_parameter_counts(recipe, count):
    assert sum(int(p.size) for p in build(recipe, 2048, 8, 8)[0].parameters()) == count


class LiteralMap(paddle.nn.Layer):
    """The map as BMN defines it: a sampling matrix, then ordinary convolutions."""

    def __init__(self, window, durations, samples):
        super().__init__()
        sampling = np.zeros((window, samples, durations, window), np.float32)
        for d, s in np.argwhere(np.add.outer(range(durations), range(window)) < window):
            low, high = s - (d + 1) / 2, s + d + (d + 1) / 2
            for point in range(3 * samples):
                at = low + (high - low) / (3 * samples - 1) * point
                at = 0 if -1 < at < 0 else at
                for step, share in ((math.floor(at), 1 - at % 1), (math.floor(at) + 1, at % 1)):
                    if 0 <= step < window:
                        sampling[step, point // 3, d, s] += share / 3
        self.shape = sampling.shape[1:]
        self.sampling = paddle.to_tensor(sampling.reshape(window, -1))
        self.p_conv3d1 = paddle.nn.Conv3D(3, 6, (samples, 1, 1))
        for number, (inputs, outputs, kernel) in enumerate(
            [(6, 5, 1), (5, 5, 3), (5, 5, 3), (5, 2, 1)], start=1
        ):
            self.add_sublayer(
                f"p_conv2d{number}", paddle.nn.Conv2D(inputs, outputs, kernel, padding=kernel // 2)
            )

    def forward(self, features):
        cells = self.p_conv3d1((features @ self.sampling).reshape([0, 0, *self.shape])).squeeze(2)
        for layer in self.sublayers()[1:]:
            cells = layer(functional.relu(cells))
        return cells


def on_cells(dense, grid):
    return paddle.index_select(
        dense.flatten(2), paddle.to_tensor(np.flatnonzero(grid.scored)), axis=2
    )


def randomize_biases(model):
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.set_value(paddle.uniform(parameter.shape, min=0, max=0.2))


@pytest.mark.parametrize(("window", "durations", "samples"), [(30, 30, 32), (21, 9, 4), (5, 2, 1)])
def test_the_map_equals_its_definition(window, durations, samples):
    paddle.seed(window)
    literal, grid = LiteralMap(window, durations, samples), Grid(window, durations)
    randomize_biases(literal)
    sizes = {
        "match_channels": 3,
        "match_hidden": 6,
        "map_channels": 5,
        "map_convs": 2,
        "duration_codes": 1,
    }
    holder = paddle.nn.LayerDict({"map": MapHead(grid, Network(match_samples=samples, **sizes))})
    set_weights(holder, from_paddlevideo(weights_of(literal)), "literal")
    features, probe = paddle.randn([2, 3, window]), paddle.randn([2, 2, len(grid.cells)])
    found, expected = holder["map"](features), on_cells(literal(features), grid)
    assert_close({"cells": found.numpy()}, {"cells": expected.numpy()})
    ((found + expected) * probe).sum().backward()
    assert_close(gradients(holder), from_paddlevideo(gradients(literal)))


@pytest.mark.skipif(not peer.is_installed(), reason="ppvideo is not installed")
def test_outputs_and_gradients_equal_paddlevideos(tmp_path):
    ours, grid = build("stock", 400, 100, 100)
    theirs = peer.network(400, 100, 100)
    randomize_biases(theirs)
    paddle.save(
        {f"backbone.{k}": v for k, v in theirs.state_dict().items()}, str(tmp_path / "m.pdparams")
    )
    set_weights(ours, weights_of(ours) | read_initial_weights(tmp_path / "m.pdparams"), "peer")
    features = paddle.randn([1, 100, 400])
    boundaries, cells, _ = map(functional.sigmoid, ours(features))
    dense, start, end = theirs(features.transpose([0, 2, 1]))
    found = paddle.concat([boundaries, cells], axis=2)
    expected = paddle.concat([paddle.stack([start, end], axis=1), on_cells(dense, grid)], axis=2)
    assert_close({"all": found.numpy()}, {"all": expected.numpy()})
    ((found + expected) * paddle.rand(found.shape)).sum().backward()
    assert_close(gradients(ours), from_paddlevideo(gradients(theirs)))


def targets_for(grid, windows, joint):
    extents = np.array([[0, grid.steps]] * len(windows))
    return make_targets(
        grid, windows, extents, ("a", "b") if joint else (), joint, np.random.default_rng(0)
    )


def test_classic_targets_follow_their_definition():
    grid = Grid(20, 20)
    targets = targets_for(grid, [Segments.of([(5, 15)]), Segments.of()], False)
    assert np.flatnonzero(targets.boundary[0, 0]).tolist() == [4, 5]
    assert np.flatnonzero(targets.boundary[0, 1]).tolist() == [14, 15]
    assert grid.cells[targets.cell[0] > 0].tolist() == [[5, 15], [4, 15], [5, 16]]
    assert targets.cell_weight[targets.cell > 0].sum() == pytest.approx(0.5)
    assert targets.cell_weight.sum() == pytest.approx(1)
    drawn = targets.iou[targets.iou_weight > 0]
    assert (drawn > 0.7).sum() == (drawn <= 0.3).sum() == len(drawn) / 3
    assert targets.iou_weight.sum() == pytest.approx(10 / 2)


@pytest.mark.parametrize("recipe", ["joint", "rank12"])
@pytest.mark.parametrize("actions", [[], [(0, 900)], [(3.2, 3.3)]])
def test_the_loss_is_finite_for_any_batch(recipe, actions):
    model, grid = build(recipe, 7, 12, 6)
    targets = Targets(
        *map(paddle.to_tensor, targets_for(grid, [Segments.of(actions)], model.joint))
    )
    loss = bmn_loss(model, 100 * paddle.randn([1, grid.steps, 7]), targets)
    loss.backward()
    assert math.isfinite(float(loss))
    assert all(np.isfinite(values).all() for values in gradients(model).values())


def test_the_joint_networks_gradient_is_the_slope_of_its_loss():
    model, grid = build("joint", 7, 12, 6)
    model.eval()
    actions = Segments.of([(grid.before + 2, grid.before + 6)], labels=["b"])
    targets = Targets(*map(paddle.to_tensor, targets_for(grid, [actions] * 2, True)))
    features, weight = paddle.randn([2, grid.steps, 7]), model.base.project.weight
    bmn_loss(model, features, targets).backward()
    assert_gradient_is_slope(lambda: bmn_loss(model, features, targets), weight, 0.02)
