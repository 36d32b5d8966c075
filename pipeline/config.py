"""Typed settings. The defaults here are the default recipe; configs/ holds what differs."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from pipeline.segments import Array
from pipeline.segments.recall import tiou_thresholds


def _as_list(value: Any) -> Any:
    return re.findall(r"[^\[\],\s]+", value) if isinstance(value, str) else value


def _absolute(value: Any) -> Any:
    """So that a run finds a file from any folder. A Hugging Face name is left alone."""
    local = isinstance(value, Path) or (isinstance(value, str) and Path(value).is_file())
    return str(Path(value).resolve()) if local else value


Listed = BeforeValidator(_as_list)
Weights = Annotated[str | None, BeforeValidator(_absolute)]
Method = Literal["adamw", "adam", "sgd"]
BackboneName = Literal["vggm", "vgg16", "resnet18", "resnet50", "resnet101", "resnet152"]
Count = Annotated[int, Field(ge=1, le=10**7)]
Size = Annotated[int, Field(ge=1, le=4096)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Windows(Section):
    """How videos are cut. Lengths are in steps of the grid; null means sized from the data."""

    rule: Literal["random", "grouped", "sliding", "whole"] = "random"
    length: Annotated[int, Field(ge=4, le=1024)] | None = None
    durations: Annotated[int, Field(ge=2, le=512)] | None = None
    frames_per_step: Size | None = None
    train_stride: Size | None = None
    test_stride: Size | None = None
    seamless: bool = True


class Network(Section):
    base: Literal["dilated", "stock"] = "dilated"
    tem: Literal["dual", "stock"] = "dual"
    hidden: Annotated[int, Field(ge=8, le=4096, multiple_of=4)] = 64
    dilations: Annotated[tuple[Annotated[int, Field(ge=1, le=256)], ...], Listed] = (1, 2, 4, 8, 16)
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    match_channels: Size = 32
    match_samples: Annotated[int, Field(ge=1, le=64)] = 16
    match_hidden: Size = 24
    map_channels: Size = 16
    map_convs: Annotated[int, Field(ge=0, le=4)] = 0
    duration_codes: Annotated[int, Field(ge=1, le=64)] = 8
    score: Literal["joint", "product"] = "joint"
    normalize: Literal["dataset", "video", "none"] = "dataset"
    classes: bool = True


class Optimizer(Section):
    """What the one training loop reads, for every model."""

    method: Method = "adamw"
    epochs: Annotated[int, Field(ge=0, le=100_000)] = 5
    batch_size: Size = 8
    learning_rate: Positive = 2e-3
    schedule: Literal["cosine", "steps"] = "cosine"
    drop_after_steps: Annotated[tuple[Count, ...], Listed] = ()
    epoch_factors: Annotated[tuple[Positive, ...], Listed] = (1.0,)
    weight_decay: NonNegative = 1.0
    beta2: Annotated[float, Field(gt=0, lt=1)] = 0.99
    clip_norm: Positive | None = 2.0
    patience: Count | None = None
    mixed_precision: bool = False


class Train(Optimizer):
    steps_per_epoch: Count | None = None
    feature_noise: NonNegative | None = None
    stretch: Annotated[float, Field(ge=1, le=4)] = 1.2
    initial_weights: Path | None = None


class Decode(Section):
    method: Literal["auto", "expected_recall", "soft_nms"] = "auto"
    sharpness: Annotated[float, Field(gt=0, le=10)] = 1.5
    confidence: Annotated[float, Field(ge=0, le=10)] = 1.0
    calibrated: bool = True
    row_sharing: Share = 0.5
    overlap: Literal["diou", "iou"] = "diou"
    limits: Annotated[tuple[Share, Share], Listed] = (0.55, 0.9)
    decay: Positive = 0.4
    per_window: bool = False
    per_video: bool = True


class Extract(Section):
    backbone: Literal["resnet18", "resnet50"] = "resnet50"
    weights: Weights = None
    model: Annotated[Path, AfterValidator(lambda path: path.resolve())] | None = None
    motion: bool = True
    size: Annotated[int, Field(ge=32, le=2048)] = 224
    crop: bool = False

    def like(self, extractor: str) -> "Extract":
        """These settings, changed to what a name that features record says of its extractor."""
        named = re.fullmatch(r"(?:(resnet\d+)|.*)-\w+@(\d+)(-crop)?(-motion)?", extractor)
        if named is None:
            return self
        said = {"size": int(named[2]), "crop": bool(named[3]), "motion": bool(named[4])}
        return self.model_copy(update=said | {"backbone": named[1] or self.backbone})


class Common(Section):
    """Settings that every model has."""

    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    device: Annotated[str, Field(pattern=r"^(auto|cpu|gpu(:\d+)?)$")] = "auto"
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    group_pattern: str | None = None
    fps: Annotated[float, Field(gt=0, le=10_000)] | None = None
    skip_missing: bool = False
    visualdl: bool = False

    @field_validator("group_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression ({error})") from error
        return pattern

    def pick(self, keys: Sequence[str]) -> dict[str, Any]:
        """The named settings, which may be dotted, as plain JSON values."""
        picked = {}
        for key in keys:
            picked[key] = self.model_dump(mode="json")
            for part in key.split("."):
                picked[key] = picked[key][part]
        return picked


class Localizing(Common):
    """Settings of the models that read labels and features."""

    labels: Path | None = None
    test_set: Literal["A", "B", "validation"] | None = None
    extract: Extract = Extract()


class Settings(Localizing):
    max_proposals: Annotated[int, Field(ge=1, le=10_000)] = 100
    max_tiou: Annotated[float, Field(ge=0.5, le=0.95, multiple_of=0.05)] = 0.9
    folds: Annotated[int, Field(ge=1, le=100)] = 1
    refit: bool = False
    onnx: bool = False
    windows: Windows = Windows()
    network: Network = Network()
    train: Train = Train()
    decode: Decode = Decode()

    @property
    def thresholds(self) -> Array:
        return tiou_thresholds(self.max_tiou)

    @model_validator(mode="after")
    def _consistent(self) -> "Settings":
        if self.validation_share == 0:
            raise ValueError("validation_share must be above 0; refit=true trains on every video")
        if self.windows.rule == "whole" and (self.windows.seamless or not self.windows.length):
            raise ValueError("windows.rule=whole needs a windows.length and windows.seamless=false")
        return self


Kind = TypeVar("Kind", bound=Common)
