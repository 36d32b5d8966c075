"""Settings of the weakly-supervised model, and the card of its export."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipeline.core.settings import Count, Listed, NonNegative, Positive, Section, Share, Size
from pipeline.dataset.settings import Localizing
from pipeline.formats.model_card import ModelCard
from pipeline.segments import Array
from pipeline.segments.recall import tiou_thresholds
from pipeline.training.settings import Method, Optimizer

MOST_SNIPPETS = 4000  # attention takes memory in the square of a video's length


class WeakNetwork(Section):
    hidden: Annotated[int, Field(ge=4, le=8192)] = 128
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.6
    scale: Positive = 20
    row_length: Positive | None = 2  # of embedded snippets; null leaves them as the paper does
    normalize: Literal["dataset", "video", "none"] = "dataset"
    modules: Literal["base", "intra", "inter"] = "inter"  # each includes those before it
    distance: Literal["l1", "l2", "cosine"] = "l1"
    foreground_share: Share = 0.5  # rho
    foreground_weight: Share = 0.88  # sigma
    intra: Literal["local", "mix", "sum", "self", "temporal_only"] = "local"
    memory_slots: Annotated[int, Field(ge=1, le=256)] = 9
    memory_update: Literal["ranked", "direct", "momentum"] = "ranked"
    test_branches: Literal["base", "intra", "all"] = "intra"


class WeakTrain(Optimizer):
    method: Method = "adam"
    epochs: Annotated[int, Field(ge=0, le=100_000)] = 20
    batch_size: Size = 10
    learning_rate: Positive = 0.015
    weight_decay: NonNegative = 0.05
    clip_norm: Positive | None = None
    steps_per_epoch: Count | None = None
    instance_weight: NonNegative = 0.5
    student_temperature: Positive = 1  # above the teacher's, it makes the student the surer
    momentum_after: Share = 85.5 / 180  # of the epochs


class WeakDecode(Section):
    convention: Literal["plain", "published"] = "plain"
    class_threshold: Share = 0.02
    thresholds: Annotated[tuple[Share, Share, Size], Listed] = (0.02, 0.6, 20)  # first, last, count
    smoothing: Annotated[int, Field(ge=0, le=100)] = 1  # snippets averaged on each side
    overlap_limit: Share = 0.45

    @property
    def levels(self) -> Array:
        return np.linspace(*self.thresholds)


class WeakSettings(Localizing):
    frames_per_snippet: Size | None = None
    # First, last and step.
    tious: Annotated[tuple[Positive, Share, Positive], Listed] = (0.1, 0.7, 0.1)
    network: WeakNetwork = WeakNetwork()
    train: WeakTrain = WeakTrain()
    decode: WeakDecode = WeakDecode()

    @property
    def thresholds(self) -> Array:
        return tiou_thresholds(self.tious[1], self.tious[0], self.tious[2])


class WeakBlueprint(Section):
    width: int
    classes: tuple[str, ...]
    frames_per_snippet: int
    network: WeakNetwork


class WeakCard(ModelCard):
    model: str = "weak"
    blueprint: WeakBlueprint
    decode: WeakDecode
