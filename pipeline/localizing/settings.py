"""Settings that every localizer has."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from pipeline.core.settings import AbsolutePath, Count, Listed, Positive, Section, Share
from pipeline.dataset.settings import Localizing
from pipeline.segments import Array
from pipeline.segments.recall import tiou_thresholds
from pipeline.training.settings import Optimizer


class Decode(Section):
    method: Literal["auto", "expected_recall", "soft_nms"] = "auto"
    sharpness: Annotated[float, Field(gt=0, le=10)] = 0.7
    confidence: Annotated[float, Field(ge=0, le=10)] = 1.5
    calibrated: bool = True
    row_sharing: Share = 0.5
    overlap: Literal["diou", "iou"] = "diou"
    limits: Annotated[tuple[Share, Share], Listed] = (0.55, 0.9)
    decay: Positive = 0.4
    per_window: bool = False
    per_video: bool = True


class LocalizerTrain(Optimizer):
    steps_per_epoch: Count | None = None
    initial_weights: AbsolutePath | None = None


class LocalizerSettings(Localizing):
    """A family adds its own sections, and may give `train` and `decode` other keys."""

    max_proposals: Annotated[int, Field(ge=1, le=10_000)] = 100
    max_tiou: Annotated[float, Field(ge=0.5, le=0.95, multiple_of=0.05)] = 0.9
    folds: Annotated[int, Field(ge=1, le=100)] = 1
    refit: bool | None = False  # null carries on from a lone fold, briefly, on every video
    onnx: bool = False
    train: LocalizerTrain = LocalizerTrain()
    decode: Decode = Decode()

    @property
    def thresholds(self) -> Array:
        """Of the AUC."""
        return tiou_thresholds(self.max_tiou)

    @property
    def map_thresholds(self) -> Array:
        return self.thresholds

    def starting_weights(self) -> list[Path]:
        return [self.train.initial_weights] if self.train.initial_weights else []

    def for_training(self) -> dict[str, Any]:
        """The settings that trained weights depend on: by default, all of the family's own."""
        own = [key for key in type(self).model_fields if key not in LocalizerSettings.model_fields]
        return self.pick(["seed", "max_proposals", "max_tiou", "pseudo_label", "train", *own])
