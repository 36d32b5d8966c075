"""A training step suits a GPU: few uploads, no value read back, and no serial kernel."""

from collections import Counter

import paddle
import pytest

from pipeline import api
from pipeline.core import runtime
from pipeline.training.loop import Trainer
from tests.helpers import TINY, TINY_STREAMS, write_clips

# On a GPU these run on one thread, or have a gradient that does, when their flag is set.
SERIAL_UNDER = {
    "FLAGS_cudnn_deterministic": {"index_select", "index_add", "repeat_interleave"},
    "FLAGS_embedding_deterministic": {"embedding"},
}
# The size of their output depends on the values, so the host must wait for it.
WAITING = {"nonzero", "masked_select", "unique", "unique_consecutive", "bincount"}
READERS = ("numpy", "item", "tolist", "__array__", "__bool__", "__float__", "__int__")


class Watched(Exception):
    pass


@pytest.fixture
def watch(monkeypatch):
    """Stops a run at the first step of a model's last epoch, with what that step did."""

    def fit(trainer, *_):
        epoch, seen = trainer.settings.epochs - 1, Counter()
        trainer.step = epoch * trainer.task.steps_per_epoch
        steps = trainer.take_steps(epoch)
        next(steps)  # the first step also makes the optimizer's state

        def counting(name, function):
            def counted(*arguments, **options):
                # Shapes are tensors too, but stay on the host.
                if (
                    name == "uploads"
                    or arguments[0].is_floating_point()
                    or arguments[0].dtype == paddle.bool
                ):
                    seen[name] += 1
                return function(*arguments, **options)

            return counted

        before = paddle.base.core.get_low_precision_op_list()
        with monkeypatch.context() as patch:
            patch.setattr(runtime, "on_gpu", lambda: True)
            patch.setattr(paddle, "to_tensor", counting("uploads", paddle.to_tensor))
            for name in READERS:
                patch.setattr(
                    paddle.Tensor, name, counting("read-backs", getattr(paddle.Tensor, name))
                )
            paddle.set_flags({"FLAGS_low_precision_op_list": 1})  # records each forward operator
            try:
                next(steps)
            finally:
                paddle.set_flags({"FLAGS_low_precision_op_list": 0})
            in_step = Counter(seen)
            float(paddle.ones([]))
            assert seen["read-backs"] > in_step["read-backs"], "the counting must be able to fail"
        calls = paddle.base.core.get_low_precision_op_list()
        raise Watched(in_step, {name for name in calls if calls[name] != before.get(name)})

    monkeypatch.setattr(Trainer, "fit", fit)


def flags_on_a_gpu(monkeypatch):
    chosen = {}
    with monkeypatch.context() as patch:
        patch.setattr(paddle, "is_compiled_with_cuda", lambda: True)
        patch.setattr(paddle.device.cuda, "device_count", lambda: 1)
        patch.setattr(paddle, "set_device", lambda _: None)
        patch.setattr(paddle, "set_flags", chosen.update)
        assert runtime.start("gpu") == "gpu:0"
    return {flag for flag, value in chosen.items() if value}


@pytest.mark.parametrize(
    ("model", "most_uploads"), [("bmn", 2), ("default", 9), ("affinity", 9), ("two-stream", 2)]
)
def test_a_step(data, tmp_path, monkeypatch, watch, model, most_uploads):
    run = tmp_path / "run"
    brief = {"train.epochs": 3, "train.steps_per_epoch": 2, "train.batch_size": 3}
    with pytest.raises(Watched) as watched:
        if model == "two-stream":
            api.train_classifier(write_clips(tmp_path / "clips", 2), run, settings=TINY_STREAMS)
        elif model == "bmn":
            api.run(data, run, settings=TINY)
        else:
            api.run(data, run, model, brief, "weak")
    seen, operators = watched.value.args
    assert 0 < seen["uploads"] <= most_uploads
    assert seen["read-backs"] == 0
    assert any("matmul" in name for name in operators)
    serial = {name for flag in flags_on_a_gpu(monkeypatch) for name in SERIAL_UNDER.get(flag, ())}
    assert not {name.rstrip("_") for name in operators} & (serial | WAITING)
