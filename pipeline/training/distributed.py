"""Data parallelism under `paddle.distributed.launch`. In a lone process, all of it does nothing."""

import functools
import os
from collections.abc import Callable, Sequence

import paddle
from paddle import nn

from pipeline.core import runtime
from pipeline.core.console import progress
from pipeline.core.parallel import Item, Result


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
    leaders(0)


def leaders(value: float) -> float:
    """The leader's value in every process, so that all decide alike."""
    if runtime.world_size() == 1:
        return value
    return float(summed([paddle.full([], value if runtime.is_leader() else 0, "float64")])[0])


def shared_out(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each item. Each process does its share, and all get every result."""
    rank, size = runtime.rank(), runtime.world_size()
    shares = [list(map(work, progress(items[rank::size], "validating")))]
    if size > 1:
        own, shares = shares[0], []
        paddle.distributed.all_gather_object(shares, own)
    return [shares[position % size][position // size] for position in range(len(items))]
