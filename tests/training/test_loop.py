"""The loop, on a line to fit."""

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import paddle
import pytest
from paddle import nn

from pipeline.core.errors import UserError
from pipeline.core.settings import Common
from pipeline.engine import exporting
from pipeline.formats.files import load_arrays
from pipeline.runs.paths import BEST, HURRIED, LAST, RunPaths
from pipeline.training import pace
from pipeline.training.loop import Task, Trainer
from pipeline.training.optimizers import LossScaler
from pipeline.training.settings import Optimizer
from tests.helpers import BRIEF, tal


class Line(Task):
    steps_per_epoch = 20

    def __init__(self, scores=(), stop_at=None):
        paddle.seed(0)
        self.model, self.seen = nn.Linear(1, 1), []
        self.scores, self.stop_at = iter(scores), stop_at

    def batch(self, epoch, step):
        x = np.random.default_rng([epoch, step]).standard_normal((8, 1), np.float32)
        return [lambda: [x, 3 * x + 1, np.array(epoch * self.steps_per_epoch + step)]]

    def loss(self, epoch, x, y, step):
        if int(step) == self.stop_at:
            raise KeyboardInterrupt
        self.seen.append(int(step))
        return (self.model(x) - y).square().mean()

    def validate(self):
        return next(self.scores, None)


def trainer(task, folder, **schedule):
    return Trainer(task, Optimizer(learning_rate=0.2, weight_decay=0, **schedule), Common(), folder)


def test_patience_stops_a_stalled_run_and_keeps_its_best_epoch(tmp_path):
    log = trainer(Line([1, 3, 2, 2.5, 9]), tmp_path, epochs=5, patience=2).fit()
    assert [row["score"] for row in log] == [1, 3, 2, 2.5]
    assert load_arrays(tmp_path / BEST, "checkpoint")[1]["step"] == 2 * Line.steps_per_epoch


def test_mixed_precision_resumes_with_its_loss_scale(tmp_path, monkeypatch):
    """Paddle scales only on a GPU, but its kernels for it run anywhere."""

    def fit(folder, stop_at=None):
        own = trainer(Line(stop_at=stop_at), tmp_path / folder, epochs=2, mixed_precision=True)
        gpu = SimpleNamespace(_expected_place=SimpleNamespace(is_gpu_place=lambda: True))
        with monkeypatch.context() as patch:
            patch.setattr(paddle.amp.grad_scaler, "_dygraph_tracer", lambda: gpu)
            own.scaler = LossScaler(init_loss_scaling=2.0**127)  # so that it overflows
        own.fit()
        return load_arrays(tmp_path / folder / LAST, "checkpoint")

    with pytest.raises(KeyboardInterrupt):
        fit("stopped", stop_at=25)
    (resumed, header), (whole, expected) = fit("stopped"), fit("whole")
    assert header["scaler"] == expected["scaler"]
    assert header["scaler"]["scale"][0] < 2.0**127
    assert resumed["weight"] == whole["weight"] == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize("seconds", [0, 35, 150, 390, 401])
def test_a_time_budget_thins_the_whole_schedule(tmp_path, monkeypatch, seconds):
    task = Line()
    a_step_a_second = SimpleNamespace(monotonic=lambda: len(task.seen))
    monkeypatch.setattr(pace, "time", a_step_a_second)
    log = trainer(task, tmp_path, epochs=20).fit(seconds)
    assert min(seconds, 400) - 20 <= len(task.seen) <= max(seconds, pace.CHECK_EVERY)
    assert [row["epoch"] for row in log] == list(range(1, 21))
    assert (tmp_path / HURRIED).exists() == (seconds < 400)
    if seconds > 100:
        assert np.diff(task.seen).max() < 30
        assert log[-1]["loss"] < 1e-3


def test_a_run_out_of_time_submits_and_trains_again_without_the_budget(
    data, tmp_path, eager_exports
):
    run = RunPaths(tmp_path / "run")
    settings = BRIEF | {"train.steps_per_epoch": 12, "time_budget": 1e-6}
    assert tal("run", "--data", data, "--run", run.root, **settings) == 0
    assert run.submission_zip.is_file()
    assert (run.train / "fold0" / HURRIED).exists()
    assert tal("train", "--run", run.root, time_budget="null") == 0
    assert not (run.train / "fold0" / HURRIED).exists()


def test_what_would_fail_after_training_fails_before_it(data, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "save_onnx", Mock(side_effect=UserError("no converter")))
    assert tal("run", "--data", data, "--run", tmp_path / "run", onnx=True, **BRIEF) == 2
    assert not list(tmp_path.glob("run/train/*/*.npz"))
