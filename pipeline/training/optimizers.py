"""Optimizers and learning-rate schedules, from settings."""

import math
from collections.abc import Sequence
from typing import Any

import paddle

from pipeline.training.settings import Optimizer

WARM_UP = 0.05


def learning_rate(settings: Optimizer, step: int, steps_per_epoch: int) -> float:
    if settings.schedule == "cosine":
        done = (step + 0.5) / (settings.epochs * steps_per_epoch)
        return settings.learning_rate * min(done / WARM_UP, (1 + math.cos(math.pi * done)) / 2)
    factor = settings.epoch_factors[min(step // steps_per_epoch, len(settings.epoch_factors) - 1)]
    drops = sum(step >= limit for limit in settings.drop_after_steps)
    return settings.learning_rate * factor * 0.1**drops


def make_optimizer(settings: Optimizer, parameters: Sequence[paddle.Tensor]) -> Any:
    clip = paddle.nn.ClipGradByGlobalNorm(settings.clip_norm) if settings.clip_norm else None
    if settings.method == "sgd":  # MatConvNet's: biases and scales learn twice as fast, undecayed
        for parameter in parameters:
            is_matrix = parameter.ndim > 1
            parameter.optimize_attr["learning_rate"] = 1.0 if is_matrix else 2.0
            decay = settings.weight_decay if is_matrix else 0.0
            parameter.regularizer = paddle.regularizer.L2Decay(decay)
        return paddle.optimizer.Momentum(momentum=0.9, parameters=list(parameters), grad_clip=clip)
    shared = {
        "parameters": list(parameters),
        "weight_decay": settings.weight_decay,
        "grad_clip": clip,
        "beta2": settings.beta2,
    }
    if settings.method == "adam":
        return paddle.optimizer.Adam(**shared)
    matrices = {parameter.name for parameter in parameters if parameter.ndim > 1}
    return paddle.optimizer.AdamW(apply_decay_param_fun=matrices.__contains__, **shared)


class LossScaler(paddle.amp.GradScaler):
    """On an overflow, Paddle calls float() on a scale of shape (1,), which NumPy 2.4 refuses."""

    _scale: paddle.Tensor

    def update(self) -> None:
        if self.is_enable():
            self._scale = self._scale.reshape([])
            super().update()
            self._scale = self._scale.reshape([1])
