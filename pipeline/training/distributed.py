"""Data parallelism under `paddle.distributed.launch`. In a lone process, all of it does nothing."""

import functools
import os
from collections.abc import Sequence

import paddle
from paddle import nn

from pipeline.core import runtime


@functools.cache
def join() -> None:
    """Wait for every process, which may be while the leader packs a whole data set."""
    if runtime.world_size() > 1:
        os.environ.setdefault("FLAGS_stop_check_timeout", "86400")
        if paddle.get_device() == "cpu":
            os.environ["PADDLE_DISTRI_BACKEND"] = "gloo"
        paddle.distributed.init_parallel_env()


def summed(tensors: Sequence[paddle.Tensor]) -> list[paddle.Tensor]:
    """Each tensor summed over all processes, in one exchange."""
    if runtime.world_size() == 1:
        return list(tensors)
    flat = paddle.concat([tensor.flatten() for tensor in tensors])
    paddle.distributed.all_reduce(flat)
    parts = paddle.split(flat, [int(tensor.size) for tensor in tensors])
    return [part.reshape(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def sum_gradients(parameters: Sequence[paddle.Tensor]) -> None:
    if runtime.world_size() > 1:
        for parameter in parameters:
            if parameter.grad is None:  # this process had no piece of the batch that reached it
                (parameter.sum() * 0).backward()
        for parameter, total in zip(parameters, summed([p.grad for p in parameters]), strict=True):
            paddle.assign(total, parameter.grad)


def average_buffers(model: nn.Layer) -> None:
    """Reconcile the state that no gradient updates, such as batch-norm statistics."""
    buffers = [tensor for tensor in model.state_dict().values() if tensor.stop_gradient]
    if runtime.world_size() > 1 and buffers:
        for buffer, total in zip(buffers, summed(buffers), strict=True):
            buffer.set_value(total / runtime.world_size())


def meet() -> None:
    """Wait for every process, so that what the leader has written is there for all."""
    join()
    float(summed([paddle.zeros([])])[0])
