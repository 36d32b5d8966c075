"""Settings of the weakly-supervised model."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from pipeline.core.settings import Listed, NonNegative, Positive, Section, Share, Size
from pipeline.localizing.settings import LocalizerSettings, LocalizerTrain
from pipeline.segments import Array
from pipeline.segments.recall import tiou_thresholds
from pipeline.training.settings import Method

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


class WeakTrain(LocalizerTrain):
    method: Method = "adam"
    epochs: Annotated[int, Field(ge=0, le=100_000)] = 20
    batch_size: Size = 10
    learning_rate: Positive = 0.015
    weight_decay: NonNegative = 0.05
    clip_norm: Positive | None = None
    instance_weight: NonNegative = 0.5
    student_temperature: Positive = 1  # above the teacher's, the student learns sharper scores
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

    def __str__(self) -> str:
        return "runs of high activation"


class WeakSettings(LocalizerSettings):
    frames_per_snippet: Size | None = None
    # First, last and step.
    tious: Annotated[tuple[Positive, Share, Positive], Listed] = (0.1, 0.7, 0.1)
    network: WeakNetwork = WeakNetwork()
    train: WeakTrain = WeakTrain()
    decode: WeakDecode = WeakDecode()  # type: ignore[assignment]

    @property
    def map_thresholds(self) -> Array:
        return tiou_thresholds(self.tious[1], self.tious[0], self.tious[2])

    def for_training(self) -> dict[str, Any]:
        picked = self.pick(["seed", "pseudo_label", "frames_per_snippet", "network", "train"])
        del picked["network"]["test_branches"]
        return picked
