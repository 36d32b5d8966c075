"""Every operator that the models use has a GPU kernel. Needs a GPU build, but no GPU."""

import paddle
import pytest

from pipeline import api
from tests.helpers import TINY, TINY_STREAMS, train_weak, write_clips


@pytest.mark.skipif(
    not paddle.is_compiled_with_cuda(), reason="needs a GPU build: make test-paddle2"
)
def test_every_operator_has_a_gpu_kernel(data, tmp_path):
    from pipeline.video.backbones import build_stages

    core, brief = paddle.base.core, {"train.epochs": 3, "train.steps_per_epoch": 1}
    paddle.set_flags({"FLAGS_low_precision_op_list": 1})  # records each forward operator
    try:
        api.run(data, tmp_path / "default", "default", TINY | brief)
        for recipe in ("rank12", "stock"):
            api.run(data, tmp_path / recipe, recipe, TINY | brief | {"windows.durations": 16})
        for recipe in ("default", "affinity"):
            train_weak(data, tmp_path / f"weak-{recipe}", recipe, brief)
        clips = write_clips(tmp_path / "clips", 2)
        short = TINY_STREAMS | {f"{name}.steps_per_epoch": 1 for name in ("spatial", "temporal")}
        for join in ("conv3d", "max", "bilinear"):
            changes = short | {"fusion.join": join, "fusion.method": "sgd"}
            api.train_classifier(clips, tmp_path / "two-stream", "default", changes)
        paddle.nn.Sequential(*build_stages("vggm"))(paddle.zeros([1, 3, 96, 96]))
        used = {name.rstrip("_") for name in core.get_low_precision_op_list()}
    finally:
        paddle.set_flags({"FLAGS_low_precision_op_list": 0})
    rename = core._get_phi_kernel_name  # both lists mix old and new names
    kernels = {rename(k): v for k, v in core._get_all_register_op_kernels("phi").items()}
    used = set(map(rename, used))
    used |= {f"{name}_grad" for name in used} & kernels.keys()
    assert {"matmul_grad", "gather_grad", "conv2d_grad", "conv3d_grad", "adamw", "topk"} <= used
    assert [name for name in used if not any("Place(gpu" in k for k in kernels.get(name, []))] == []
