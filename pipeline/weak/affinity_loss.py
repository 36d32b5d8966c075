"""Classification on each branch, distillation into the base branch, and attention contrast."""

import math
from collections.abc import Sequence

import numpy as np
import paddle
from paddle.nn.functional import log_softmax, softmax

from pipeline.segments import Array
from pipeline.weak.affinity_network import Branch
from pipeline.weak.settings import WeakTrain

FIRST_MEMORY_EPOCH = 2
TEACHER_TEMPERATURE = 0.2
BRANCH_WEIGHTS = (1.0, 1.0, 0.5)  # base, intra, inter


def video_targets(own: Sequence[int], classes: int) -> Array:
    """(2, C + 1) distributions: without background, and with it. No class at all is background."""
    targets = np.zeros((2, classes + 1), np.float32)
    targets[:, list(own) or [classes]] = 1
    targets[1, classes] = 1
    return targets / targets.sum(axis=1, keepdims=True)


def memory_momentum(epoch: int, epochs: int) -> float:
    return 0.5 * math.log(1 + math.exp(epoch / epochs))


def cross_entropy(logits: paddle.Tensor, target: paddle.Tensor) -> paddle.Tensor:
    return -(target * log_softmax(logits)).sum(axis=-1).mean()


def distillation(
    student: paddle.Tensor, teacher: paddle.Tensor, temperature: float
) -> paddle.Tensor:
    return cross_entropy(student / temperature, softmax(teacher.detach() / TEACHER_TEMPERATURE))


def attention_contrast(attention: paddle.Tensor) -> paddle.Tensor:
    values, count = attention.flatten(), max(attention.shape[0] // 8, 1)
    return (
        paddle.topk(values, count, largest=False)[0].mean() - paddle.topk(values, count)[0].mean()
    )


def weak_loss(
    branches: Sequence[Branch], targets: paddle.Tensor, epoch: int, settings: WeakTrain
) -> paddle.Tensor:
    """`branches` are base, then intra and inter where they ran."""
    base, *others = branches
    loss = 0.1 * attention_contrast(base.attention)
    for weight, branch in zip(BRANCH_WEIGHTS, branches, strict=False):
        loss += weight * (
            cross_entropy(branch.agnostic, targets[0])
            + settings.instance_weight * cross_entropy(branch.instance, targets[1])
        )
    if others:
        teacher = 0.8 * others[0].snippets + 0.2 * others[-1].snippets
        weight = 1.0 if epoch < FIRST_MEMORY_EPOCH else 0.5
        loss += weight * distillation(base.snippets, teacher, settings.student_temperature)
    return loss
