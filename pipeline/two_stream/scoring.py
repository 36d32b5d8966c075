"""Top-1 and top-5 accuracy, with the uncertainty that a test set's size leaves."""

import math

import numpy as np

from pipeline.core.settings import Section
from pipeline.formats import files
from pipeline.runs.paths import RunPaths
from pipeline.segments import Array

MODELS = {
    "spatial": "Spatial stream",
    "temporal": "Temporal stream",
    "late": "Late fusion",
    "fused": "Learned fusion",
}
Z_95 = 1.96


class Accuracy(Section):
    top1: float
    top5: float
    interval: tuple[float, float]  # Wilson's, at 95%, for top-1
    confusion: list[list[int]]  # a row for each true class

    @classmethod
    def of(cls, logits: Array, truth: Array) -> "Accuracy":
        """From (clips, classes) logits and (clips,) true classes."""
        count, classes = logits.shape
        order = np.argsort(-logits, axis=1, kind="stable")
        ranks = (order == truth[:, None]).argmax(axis=1)
        confusion = np.zeros((classes, classes), int)
        np.add.at(confusion, (truth, order[:, 0]), 1)
        share, prior = float(np.mean(ranks == 0)), Z_95**2 / count
        reach = math.sqrt(prior * share * (1 - share) + prior**2 / 4)
        low, high = (100 * (share + prior / 2 + sign * reach) / (1 + prior) for sign in (-1, 1))
        return cls(
            top1=100 * share,
            top5=100 * float(np.mean(ranks < 5)),
            interval=(max(low, 0), min(high, 100)),
            confusion=confusion.tolist(),
        )

    def __str__(self) -> str:
        low, high = self.interval
        return f"top-1 {self.top1:.1f}% ({low:.1f} to {high:.1f}), top-5 {self.top5:.1f}%"


def read_accuracies(run: RunPaths) -> dict[str, Accuracy]:
    """By model; nothing if no clip was held out."""
    stored = files.read_json(run.validation.metrics) if run.validation.metrics.is_file() else {}
    return {name: Accuracy(**fields) for name, fields in stored.items()}
