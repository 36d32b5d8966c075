import contextlib
import runpy
from functools import partial

import numpy as np
import paddle
import pytest
from paddle import nn

from pipeline import api
from pipeline.core.errors import UserError
from pipeline.engine import exporting
from pipeline.engine.exporting import Exportable
from pipeline.engine.tensors import run_eagerly, set_weights, weights_of
from tests.helpers import easy_video


class Doubtful(nn.Layer):
    """Large values that nearly cancel, as in a trained ResNet's maps, where rounding shows most."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2D(3, 32, 3), nn.ReLU(), nn.Conv2D(32, 32, 3))

    def forward(self, pictures):
        return (self.layers(100 * pictures),)


def nearest_tf32(tensor):
    mantissa, exponent = np.frexp(tensor.numpy())
    return paddle.to_tensor(np.ldexp(np.round(mantissa * 2**11) / 2**11, exponent))


@pytest.mark.parametrize("error", [0, 0.02, np.nan])
def test_the_check_allows_tf32_and_catches_one_wrong_weight(tmp_path, monkeypatch, error):
    paddle.seed(0)
    weights, convolve = weights_of(Doubtful()), nn.Conv2D.forward
    probe = np.random.default_rng(0).standard_normal((2, 3, 12, 12), np.float32)
    theirs = Doubtful()
    set_weights(theirs, weights, "")
    exact = run_eagerly(theirs, probe)
    wrong = weights["layers.2.weight"].copy()
    wrong[0, 0, 0, 0] += error
    theirs.layers[2].weight.set_value(wrong)
    for layer in theirs.layers[::2]:
        layer.weight.set_value(nearest_tf32(layer.weight))
        layer.forward = lambda inputs, layer=layer: convolve(layer, nearest_tf32(inputs))
    assert not np.allclose(run_eagerly(theirs, probe), exact, 0.01, 0.01)

    monkeypatch.setattr(exporting, "Predictor", lambda *_: partial(run_eagerly, theirs))
    with pytest.raises(UserError, match="differs") if error else contextlib.nullcontext():
        Exportable(Doubtful, [[None, 3, 12, 12]]).export(weights, [[probe]], tmp_path / "model")


def test_a_paddle_without_onednn_predicts_the_same(finished, monkeypatch):
    expected = api.load_model(finished / "run").predict(easy_video(100)[0]).detections
    for name in ("set_mkldnn_cache_capacity", "enable_mkldnn"):
        monkeypatch.delattr(paddle.inference.Config, name)
    found = api.load_model(finished / "run").predict(easy_video(100)[0]).detections
    assert np.array_equal(found.bounds, expected.bounds)


def test_a_script_whose_path_holds_a_comma_can_export(tmp_path):
    script = tmp_path / "tennis, 2026.py"
    script.write_text("prefix = save(model, [[None, 3]], folder)")
    given = {"save": exporting.save_program, "model": nn.Linear(3, 2), "folder": tmp_path / "out"}
    prefix = runpy.run_path(str(script), given)["prefix"]
    [found] = exporting.Predictor(prefix)(probe := np.ones((1, 3), np.float32))
    assert found == pytest.approx(given["model"](paddle.to_tensor(probe)).numpy(), abs=1e-2)
