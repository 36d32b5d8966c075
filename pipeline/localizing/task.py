"""What the training tasks of all localizers share: normalisation, and starting from weights."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import nn

from pipeline.dataset.normalizer import Normalizer
from pipeline.engine.tensors import set_weights, weights_of
from pipeline.formats.weights import read_weights
from pipeline.localizing.family import Material
from pipeline.segments import Arrays
from pipeline.training.loop import Task


def add_normalization(model: nn.Layer, width: int) -> None:
    """Room in the checkpoints for a `Normalizer`, which acts as features are unpacked."""
    model.register_buffer("centre", paddle.zeros([width]))
    model.register_buffer("scale", paddle.ones([width]))


class LocalizerTask(Task):
    """Its model has room for a normalizer, from `add_normalization`."""

    normalizer: Normalizer
    class_weights: tuple[str, ...] = ()  # prefixes of the weights whose shapes follow the classes

    def __init__(self, given: Material[Any, Any, Any]) -> None:
        self.training, self.open_video = given.training.videos, given.open_video
        paddle.seed(given.settings.seed)

    def fit_normalizer(self, mode: str) -> None:
        self.normalizer = Normalizer.fit(map(self.open_video, self.training), mode)
        self.model.centre.set_value(self.normalizer.centre)
        self.model.scale.set_value(self.normalizer.scale)

    def read_weights(self, path: Path) -> Arrays:
        return read_weights(path)

    def start_from(self, path: Path) -> str:
        """Load another model's weights, but for those of other classes. Says which were kept."""
        given, fresh = self.read_weights(path), weights_of(self.model)
        unfit = [
            name
            for name, values in fresh.items()
            if name.startswith(self.class_weights) and np.shape(given.get(name, ())) != values.shape
        ]
        # PaddleVideo's checkpoints have no normalizer.
        weights = {name: fresh[name] for name in ("centre", "scale")} | given
        weights |= {name: fresh[name] for name in unfit}
        set_weights(self.model, weights, path)
        self.normalizer = replace(self.normalizer, centre=weights["centre"], scale=weights["scale"])
        if not unfit:
            return f"kept all {len(fresh)} weights"
        return (
            f"kept {len(fresh) - len(unfit)} of {len(fresh)} weights; the classes differ, so these "
            f"start afresh: {', '.join(unfit)}"
        )
