"""How everything here is timed."""

import contextlib
import io
import resource
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import paddle

from pipeline.training.loop import Trainer

Figures = dict[str, float]
Measure = Callable[[Callable[[Path], Figures]], Figures]  # runs a job in a process of its own


def seconds(
    work: Callable[[], Any], repeats: int = 3, warm_up: Callable[[], Any] | None = None
) -> float:
    """The median time of a call, after one that is not timed."""
    times = []
    for call in [warm_up or work] + [work] * repeats:
        started = time.perf_counter()
        call()
        if paddle.get_device() != "cpu":
            paddle.device.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def in_turns(jobs: Mapping[str, Callable[[], Any]], rounds: int) -> Figures:
    """Each job's median time. They take turns, since a shared machine's speed drifts."""
    times = [{name: seconds(job, 1) for name, job in jobs.items()} for _ in range(rounds)]
    return {name: statistics.median(own[name] for own in times) for name in jobs}


def peak_gb() -> float:
    if paddle.get_device() != "cpu":
        return float(paddle.device.cuda.max_memory_allocated() / 1e9)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def stepping(trainer: Trainer, count: int, epoch: int = 0) -> Callable[[], None]:
    def endless() -> Iterator[None]:
        while True:
            trainer.step = epoch * trainer.task.steps_per_epoch
            yield from trainer.take_steps(epoch)

    steps = endless()

    def take() -> None:
        for _ in range(count):
            next(steps)

    return take


def quietly(job: Callable[[Path], Figures], folder: Path) -> Figures:
    with contextlib.redirect_stdout(io.StringIO()):  # the stages' own lines
        return job(folder)
