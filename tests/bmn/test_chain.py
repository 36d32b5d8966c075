"""The default recipe's inputs, targets and network, and a run of it."""

import json
from functools import partial

import numpy as np
import paddle
import pytest

from pipeline import api
from pipeline.bmn.augmentation import Augmentation, looks_fitted
from pipeline.bmn.card import BMNBlueprint
from pipeline.bmn.chain_network import ChainBMN
from pipeline.bmn.chain_targets import ChainTargets, TargetMaker
from pipeline.bmn.feeding import Feeder, flattened, unflattened
from pipeline.bmn.grid import Grid, Layout
from pipeline.bmn.sampling import Window
from pipeline.bmn.scanning import make_scanner
from pipeline.bmn.settings import Network, Train
from pipeline.dataset.normalizer import Normalizer
from pipeline.engine.tensors import run_eagerly, weights_of
from pipeline.formats.packed import Packed
from pipeline.formats.submission import read_submission
from pipeline.localizing.kinds import Kind
from pipeline.segments import Segments
from pipeline.training.history import best_row, read_log
from scripts import shapes
from tests.helpers import BRIEF, TEST, TINY, assert_gradient_is_slope, tal

KINDS = Kind(label="a"), Kind(label="b"), Kind(label="b", instant=True, track=1)
ACTIONS = Segments.of([(4, 9), (12, 20), (15, 15)], labels=["a", "b", "b"])
VIDEO = Packed.of(np.random.default_rng(0).normal(3, 2, (150, 5)), "v")
NORMALIZER = Normalizer.fit([VIDEO], "dataset")


def blueprint_of(window, **changes):
    layout = Layout(window=window, durations=9, frames_per_step=1, seamless=True)
    network = Network(hidden=16, dilations=(1, 3), **changes)
    return BMNBlueprint(width=5, layout=layout, network=network, classes=("a", "b"), kinds=KINDS)


def fed(augmentation, start, step):
    feeder = Feeder({"v": 150}, lambda _: VIDEO, (40, 5), step, augmentation, 0)
    window = Window("v", start, step, Segments.of(), np.zeros(2), 0.5)
    codes, tables = feeder.pack([window], NORMALIZER)
    tables = unflattened(paddle.to_tensor(flattened(tables)), feeder.shapes(1))
    return feeder.unpack(paddle.to_tensor(codes), tables).numpy()[0]


@pytest.mark.parametrize(("start", "step"), [(-7, 1), (50.3, 1.3), (60, 3)])
def test_the_device_unpacks_what_prediction_reads_and_leaves_padding_blank(start, step):
    plain = NORMALIZER.read(VIDEO, start, step, 40)
    assert fed(Augmentation(0, 0, 0, 0), start, step) == pytest.approx(plain, abs=1e-5)
    for part in np.eye(4) / 2:
        disturbed = fed(Augmentation(*part.tolist()), start, step)
        assert np.abs(disturbed - plain).mean() > 0.05
        assert not disturbed[~plain.any(axis=1)].any()


def test_only_features_that_look_fitted_are_mixed():
    rng = np.random.default_rng(0)
    actions = Segments.of(np.arange(0, 2000, 40)[:, None] + [0, 20], labels=["a"] * 50)
    signal = (np.arange(2000) % 40 < 20)[:, None] * np.full(8, 3)
    fresh, lasting = rng.normal(size=(2000, 8)), rng.normal(size=(250, 8)).repeat(8, axis=0)
    for values, expected in ((signal + lasting, 1), (signal + fresh, 0), (lasting, 0)):
        videos = {"v": Packed.of(values, "v")}
        normalizer = Normalizer.fit(videos.values(), "dataset")
        assert looks_fitted({"v": actions}, KINDS, videos.get, normalizer) == expected
    assert Augmentation.sized(Train(), 8, 50, 1).mix > 0
    assert Augmentation.sized(Train(mix=0), 8, 50, 1).mix == 0


def targets_for(grid, actions):
    window = Window("v", 0, 1, actions, np.array([0, grid.steps - 2]), 0)
    return TargetMaker(grid, KINDS, [ACTIONS], 100)([window])


def test_each_action_is_one_unit_of_chance_on_its_own_track():
    grid = Grid(30, 9)
    targets = targets_for(grid, ACTIONS)
    assert targets.boundary[0].sum(axis=1) == pytest.approx([2, 1, 2, 1], abs=0.01)
    assert targets.cell[0].sum(axis=1) == pytest.approx([2, 1], abs=0.1)
    assert grid.cells[targets.cell[0, 1].argmax()].tolist() == [12, 18]
    assert [np.flatnonzero(own).tolist() for own in targets.label[0].T] == [
        list(range(*bounds)) for bounds in ((4, 9), (12, 20), (12, 18))
    ]
    assert targets.label[0, 4, 0] > targets.label[0, 12, 1] > targets.step_weight[0, 0, 0]  # rarer
    assert not targets.step_weight[0, -2:].any()


@pytest.mark.parametrize("actions", [ACTIONS, ACTIONS[:0]])
def test_the_gradient_is_the_slope_of_the_loss(actions):
    paddle.seed(0)
    grid = Grid(30, 9)
    model, features = ChainBMN(blueprint_of(30), grid), paddle.randn([1, 30, 5])
    targets = ChainTargets(*map(paddle.to_tensor, targets_for(grid, actions)))
    model.loss(features, targets).backward()
    model.eval()  # which picks a convolution's rows in another way
    assert_gradient_is_slope(lambda: model.loss(features, targets), model.base.project.weight, 0.03)


@pytest.mark.parametrize("changes", [{}, {"base": "stock", "tem": "stock", "map_convs": 1}])
def test_evidence_does_not_depend_on_where_tiles_fall(changes):
    found, weights = [], None
    for window in (23, 160):
        blueprint = blueprint_of(window, **changes)
        model = ChainBMN(blueprint, blueprint.grid)
        model.set_state_dict(weights := weights or model.state_dict())
        scan = make_scanner(blueprint, partial(run_eagerly, model), weights_of(model), 3)
        found.append(scan.evidence(VIDEO))
    for tiled, whole in zip(*found, strict=True):
        assert np.allclose(tiled, whole, atol=1e-3)


def test_a_run_finds_instants_inside_spans_and_tops_up(tmp_path, eager_exports, capsys):
    answers, run = shapes.generate(tmp_path / "data", "instants-and-spans", 4, 1), tmp_path / "run"
    changes = TINY | {"refit": None, "train.steps_per_epoch": 50, "train.batch_size": 8}
    result = api.run(answers.parent, run, settings=changes | {"max_proposals": 100})
    assert list(json.loads((run / "export/model.json").read_text())["members"]) == ["final"]
    first, final = (read_log(run / "train" / name) for name in ("fold0", "final"))
    assert final[0]["loss"] < first[0]["loss"] / 1.3  # it did not start afresh
    assert first[-1]["score"] == pytest.approx(result.validation_auc)
    assert min(api.evaluate(answers, run / "ranked.json").ap_by_class.values()) > 70
    [rows] = read_submission(run / "detections.json").values()
    assert np.array_equal(rows.lengths == 0, rows.labels == "c")
    source, out = answers.parent / TEST, tmp_path / "out.json"
    assert tal("predict", source, "--run", run, "--rows", "ranked", "--out", out) == 0
    assert out.read_text() == (run / "ranked.json").read_text()
    assert tal("compare", run, run) == 0
    assert capsys.readouterr().out.count("instants count within 0.08 s") == 2  # the run's, and this


def test_a_classic_recipe_refuses_instants_alone(tmp_path, capsys):
    data = shapes.generate(tmp_path / "data", "instants", 2, 1).parent
    assert tal("run", "--data", data, "--run", tmp_path / "run", "--config", "rank12", **BRIEF) == 2
    assert "all instants" in capsys.readouterr().err


def test_only_a_lead_beyond_the_margin_unseats_a_later_epoch(finished):
    rows = [{"score": score, "margin": 3} for score in (50, 60, 58, 56)]
    assert best_row(rows) is rows[2]
    assert read_log(finished / "run/train/fold0")[-1]["margin"] == 100  # two videos tell nothing


def test_a_wild_frame_is_clipped_and_a_rare_channel_is_not():
    values = np.random.default_rng(0).normal(size=(1000, 6))
    values[:, 0] = 0
    values[300:305, 0] = 40
    assert Packed.of(values, "v").read(np.arange(1000)) == pytest.approx(values, abs=0.1)
    values[700] = -9999
    packed = Packed.of(values, "v")
    assert packed.deviation[1:].max() < 1.2
    assert packed.read(np.arange(701, 1000)) == pytest.approx(values[701:], abs=0.1)
