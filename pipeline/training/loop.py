"""The training loop. Stopped at any point, it resumes to the result that it would have had."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import paddle
from paddle import nn

from pipeline.core import runtime
from pipeline.core.console import progress, say
from pipeline.core.errors import UserError, import_extra
from pipeline.core.parallel import prefetch
from pipeline.core.settings import Common
from pipeline.engine.tensors import set_weights, weights_of
from pipeline.formats import files
from pipeline.runs.paths import BEST, HURRIED, LAST
from pipeline.segments import Array
from pipeline.training import distributed, history
from pipeline.training.optimizers import LossScaler, learning_rate, make_optimizer
from pipeline.training.pace import Pace
from pipeline.training.settings import Optimizer

SAVE_EVERY_S = 120
STATE = "optimizer/"  # prefixes its arrays in a checkpoint
Piece = Callable[[], Sequence[Array]]


class Task(ABC):
    """A model with its data and loss.

    A batch is a list of pieces whose losses add up, so pieces can go through the model one at a
    time, or on different processes, without changing the gradient.
    """

    model: nn.Layer
    steps_per_epoch: int
    metric = "score"
    margin = 0.0  # how far the last validation score may trail the best, and still be preferred
    thaw_epoch: int | None = None  # when frozen parameters begin to train

    @abstractmethod
    def batch(self, epoch: int, step: int) -> list[Piece]:
        """Must depend on its arguments and the seed alone."""

    @abstractmethod
    def loss(self, epoch: int, *piece: paddle.Tensor) -> paddle.Tensor: ...

    def validate(self) -> float | None:
        """The score that picks the best checkpoint, higher being better; None keeps the last."""
        return None

    def before_steps(self, epoch: int) -> None:
        """Called as an epoch starts or resumes."""
        self.model.train()

    def after_epoch(self, epoch: int) -> None:  # noqa: B027
        """Called once an epoch, before validation."""


def batch_rows(count: int, size: int, seed: int, epoch: int, step: int) -> Array:
    """The rows of one step, in shuffled passes over `count` items."""
    turn, position = divmod(step, math.ceil(count / size))
    order = np.random.default_rng([seed, epoch, turn]).permutation(count)
    return order[position * size : (position + 1) * size]


class Trainer:
    def __init__(self, task: Task, settings: Optimizer, common: Common, folder: Path) -> None:
        self.task, self.settings, self.common, self.folder = task, settings, common, folder
        self.parameters = []
        for name, parameter in task.model.named_parameters():
            if parameter.trainable:
                parameter.name = name  # the optimizer's state is keyed by it
                self.parameters.append(parameter)
        self.optimizer = make_optimizer(settings, self.parameters)
        self.half = settings.mixed_precision and runtime.on_gpu()
        self.scaler = LossScaler(enable=self.half)
        self.step, self.loss_sum = 0, paddle.zeros([])
        self.taken = 0  # steps of this epoch, without those that a time budget left out
        self.waited_s = 0.0  # for the host to prepare pieces
        self.history: history.History = []

    def _save_last(self) -> None:
        if not math.isfinite(loss_sum := float(self.loss_sum)):
            raise UserError(
                f"{self.folder}: the loss is no longer finite at step {self.step}; lower the "
                "learning rate, or normalize the features"
            )
        if runtime.is_leader():
            state = {STATE + k: v.numpy() for k, v in self.optimizer.state_dict().items()}
            arrays = weights_of(self.task.model) | state
            files.store_arrays(
                self.folder / LAST,
                "checkpoint",
                arrays,
                step=self.step,
                loss_sum=loss_sum,
                history=self.history,
                taken=self.taken,
                scaler={k: np.asarray(v).tolist() for k, v in self.scaler.state_dict().items()},
            )

    def _resume(self, path: Path) -> None:
        arrays, header = files.load_arrays(path, "checkpoint")
        set_weights(self.task.model, arrays, path)
        keys = [key.removeprefix(STATE) for key in arrays if key.startswith(STATE)]
        self.optimizer.set_state_dict({key: paddle.to_tensor(arrays[STATE + key]) for key in keys})
        self.step, self.history = header["step"], header["history"]
        self.taken = header.get("taken", self.step - len(self.history) * self.task.steps_per_epoch)
        if header.get("scaler"):
            self.scaler.load_state_dict(header["scaler"])
        self.loss_sum = paddle.full([], header["loss_sum"] if runtime.is_leader() else 0)

    def _pieces(self, epoch: int, first: int) -> Iterator[Sequence[Array] | None]:
        """This process's pieces, with None at the end of each batch."""
        for step in range(first, self.task.steps_per_epoch):
            for piece in self.task.batch(epoch, step)[runtime.rank() :: runtime.world_size()]:
                yield piece()
            yield None

    def _await(self, pieces: Iterator[Sequence[Array] | None]) -> Sequence[Array] | None:
        started = time.perf_counter()
        piece = next(pieces)
        self.waited_s += time.perf_counter() - started
        return piece

    def take_steps(self, epoch: int) -> Iterator[None]:
        """Train what is left of an epoch, pausing after each step."""
        steps = self.task.steps_per_epoch
        pieces = prefetch(self._pieces(epoch, self.step - epoch * steps))
        self.task.before_steps(epoch)
        drops_momentum = self.settings.method == "sgd" or epoch == self.task.thaw_epoch
        if drops_momentum and self.step == epoch * steps:
            self.optimizer = make_optimizer(self.settings, self.parameters)
        while self.step < (epoch + 1) * steps:
            rng = np.random.default_rng([self.common.seed, self.step, runtime.rank()])
            paddle.seed(int(rng.integers(2**31)))  # so dropout does not depend on earlier steps
            while (piece := self._await(pieces)) is not None:
                with paddle.amp.auto_cast(enable=self.half):
                    loss = self.task.loss(epoch, *map(paddle.to_tensor, piece))
                self.scaler.scale(loss).backward()
                self.loss_sum += loss.detach()  # stays on the device: reading it would wait for it
            distributed.sum_gradients([p for p in self.parameters if p.trainable])
            self.optimizer.set_lr(learning_rate(self.settings, self.step, steps))
            with paddle.utils.unique_name.guard():  # the same state names in every process
                self.scaler.step(self.optimizer)
            self.scaler.update()
            self.optimizer.clear_grad(set_to_zero=False)
            self.step, self.taken = self.step + 1, self.taken + 1
            yield

    def _measure_epoch(self) -> dict[str, float]:
        [self.loss_sum] = distributed.summed([self.loss_sum])
        figures = {"loss": float(self.loss_sum) / self.taken}
        if not math.isfinite(figures["loss"]):
            self._save_last()  # refuses, and so keeps the last sound checkpoint
        if (score := self.task.validate()) is not None:
            figures["score"] = distributed.leaders(score)
            figures |= {"margin": self.task.margin} if self.task.margin else {}
        return figures

    def _close_epoch(self, epoch: int, seconds: float) -> None:
        self.task.after_epoch(epoch)
        distributed.average_buffers(self.task.model)
        # An epoch that was skipped whole leaves the model, and so its figures, as they were.
        figures = self._measure_epoch() if self.taken else self.history[-1]
        row = figures | {"epoch": epoch + 1, "seconds": round(seconds, 2)}
        line = f"  {self.folder.name} epoch {epoch + 1}/{self.settings.epochs}"
        line += f": loss {row['loss']:.4f}"
        if "score" in row:
            line += f", validation {self.task.metric} {row['score']:.2f}"
        self.history.append(row)
        if history.best_row(self.history) is row:
            self._save_best()
        self.loss_sum, self.taken = paddle.zeros([]), 0
        self._save_last()
        self._write_logs()
        say(line)

    def _save_best(self) -> None:
        if runtime.is_leader():
            weights = weights_of(self.task.model)
            files.store_arrays(self.folder / BEST, "checkpoint", weights, step=self.step)

    def _write_logs(self) -> None:
        if runtime.is_leader():
            history.write_log(self.folder, self.history)
            if self.common.visualdl:
                history.write_visualdl(self.folder, self.history)

    def _is_done(self) -> bool:
        epochs, patience = len(self.history), self.settings.patience
        if epochs and patience and epochs - history.best_row(self.history)["epoch"] >= patience:
            return True
        return epochs >= self.settings.epochs

    def _train_epoch(self, epoch: int, pace: Pace) -> None:
        steps, saved = self.task.steps_per_epoch, time.monotonic()
        while self.step < (epoch + 1) * steps:
            left = (epoch + 1) * steps - self.step
            for _ in progress(self.take_steps(epoch), f"epoch {epoch + 1}", left):
                if skips := pace.skips(self.settings.epochs * steps - self.step):
                    self.step += skips
                    if runtime.is_leader():
                        (self.folder / HURRIED).touch()
                if time.monotonic() - saved > SAVE_EVERY_S:
                    self._save_last()
                    saved = time.monotonic()
                if skips:  # the batches that were prepared are for the steps just skipped
                    break

    def fit(self, seconds: float = math.inf) -> history.History:
        """Train what is left. If that would take over `seconds`, steps are left out evenly."""
        pace = Pace(seconds)
        if self.common.visualdl:
            import_extra("visualdl", "visualdl")
        distributed.join()
        if (self.folder / LAST).is_file() and (self.folder / BEST).is_file():
            self._resume(self.folder / LAST)
        else:  # also what a run of zero epochs leaves: the initial weights
            self._save_best()
            self._save_last()
        while not self._is_done():
            epoch, started = len(self.history), time.monotonic()
            self._train_epoch(epoch, pace)
            self._close_epoch(epoch, time.monotonic() - started)
        self._write_logs()
        return self.history
