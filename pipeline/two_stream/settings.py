"""Settings of the two-stream network, and the card of its export."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from pipeline.core.settings import (
    BackboneName,
    Common,
    Count,
    Listed,
    Section,
    Share,
    Size,
    Weights,
)
from pipeline.formats.model_card import ExportCard
from pipeline.training.settings import Optimizer

FAMILY = "two-stream"
STREAMS = ("spatial", "temporal")
STEPS = ("flow", *STREAMS, "fusion", "export")
SCRATCH = "scratch"
_BOTTLENECK = (64, 256, 512, 1024, 2048)
WIDTHS = {"vggm": (96, 256, 512, 512, 512), "vgg16": (64, 128, 256, 512, 512)}  # by stage
WIDTHS |= {"resnet18": (64, 64, 128, 256, 512)}
WIDTHS |= dict.fromkeys(("resnet50", "resnet101", "resnet152"), _BOTTLENECK)
STRIDES = {"vggm": (2, 8, 16, 16, 16), "vgg16": (1, 2, 4, 8, 16), "resnet": (2, 4, 8, 16, 32)}
Stage = Annotated[int, Field(ge=1, le=5)]
Side = Annotated[int, Field(ge=32, le=1024)]
Few = Annotated[int, Field(ge=1, le=256)]


class Flow(Section):
    method: Literal["dis", "tvl1"] = "dis"
    side: Side = 128


class Views(Section):
    """What the networks are shown of a clip."""

    crops: Literal["focus", "paper"] = "focus"
    steady_flow: bool = True
    test: Literal["focus", "whole", "corners"] = "focus"
    test_samples: Few = 8
    test_groups: Few = 3


class Schedule(Optimizer):
    passes: Size = 1  # over the training list, in one epoch
    steps_per_epoch: Count | None = None
    clips_at_once: Size = 16
    samples: Few = 1  # of each clip
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3
    label_smoothing: Share = 0.1


class StreamSettings(Schedule):
    backbone: BackboneName
    weights: Weights = None
    depth: Stage
    size: Side
    head: Literal["published", "max"]
    frozen: Literal["stages", "all_but_classifier"] = "stages"
    frozen_epochs: Annotated[int, Field(ge=0)] | None  # null is for ever

    @property
    def has_dense_head(self) -> bool:
        return self.backbone.startswith("vgg") and self.depth == 5 and self.head == "published"

    def width_at(self, layer: int) -> int:
        return WIDTHS[self.backbone][min(layer, self.depth) - 1]

    def side_at(self, layer: int) -> float:
        """Of the maps in training, to within VGG-M's lack of padding."""
        return self.size / STRIDES.get(self.backbone, STRIDES["resnet"])[min(layer, self.depth) - 1]

    @model_validator(mode="after")
    def _large_enough(self) -> "StreamSettings":
        least = 224 if self.has_dense_head else 96 if self.backbone == "vggm" else 0
        if self.size < least:
            raise ValueError(f"this {self.backbone} needs a size of {least} or more")
        return self


class FusionSettings(Schedule):
    join: Literal["late", "sum", "max", "concat", "conv", "conv3d", "bilinear"] = "conv3d"
    layer: Stage = 5
    into: Literal["spatial", "temporal"] = "temporal"
    other_head: Literal["trained", "fixed", "removed"] = "fixed"
    pool3d: bool = True
    start: Annotated[tuple[float, float] | None, Listed] = (0.0, 1.0)
    strides: Annotated[tuple[Few, Few], Listed] = (2, 4)

    @field_validator("strides")
    @classmethod
    def _ordered(cls, strides: tuple[int, int]) -> tuple[int, int]:
        return min(strides), max(strides)


class Design(Section):
    """The settings that an export needs."""

    flips: bool = False
    flow: Flow = Flow()
    views: Views = Views()
    spatial: StreamSettings = StreamSettings(
        backbone="resnet50",
        depth=4,
        size=128,
        head="max",
        frozen_epochs=None,
        epochs=5,
        passes=2,
        batch_size=16,
        samples=2,
        weight_decay=0.05,
    )
    temporal: StreamSettings = StreamSettings(
        backbone="resnet18",
        depth=3,
        size=64,
        head="published",
        frozen_epochs=0,
        epochs=8,
        passes=10,
        batch_size=16,
        learning_rate=3e-3,
        weight_decay=0.05,
    )
    fusion: FusionSettings = FusionSettings(
        epochs=3, batch_size=8, samples=3, learning_rate=1e-4, weight_decay=0.05
    )

    def stream(self, name: str) -> StreamSettings:
        return self.spatial if name == "spatial" else self.temporal

    @model_validator(mode="after")
    def _can_fuse(self) -> "Design":
        join, layer = self.fusion.join, self.fusion.layer
        widths = self.spatial.width_at(layer), self.temporal.width_at(layer)
        if join in ("sum", "max", "concat") and widths[0] != widths[1]:
            raise ValueError(
                f"{join} fusion needs maps of one width, but they have {widths[0]} and "
                f"{widths[1]} channels; give the streams the same backbone and depth"
            )
        if (join, layer, self.stream(self.fusion.into).backbone) == ("concat", 1, "resnet18"):
            raise ValueError("concat cannot feed ResNet-18's first skip; raise fusion.layer")
        return self


class TwoStreamSettings(Common, Design):
    fps: Annotated[float, Field(gt=0, le=1000)] | None = 10
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.2
    hold_out: Literal["scenes", "last"] = "scenes"
    split: Annotated[int, Field(ge=1, le=99)] = 1
    test_set: Literal["validation"] | None = None

    def starting_weights(self) -> list[Path]:
        named = (self.stream(name).weights or "" for name in STREAMS)
        return [Path(name) for name in named if name.endswith(".npz")]

    def for_training(self, model: str) -> dict[str, Any]:
        """The settings that the weights of a stream, or of the fusion, depend on."""
        own = {"spatial": ["spatial"], "temporal": ["temporal", "views.steady_flow"]}
        own["fusion"] = [*own["spatial"], *own["temporal"], "fusion"]
        return self.pick(["seed", "flips", "views.crops", *own[model]])


class TwoStreamCard(ExportCard, Design):
    model: str = FAMILY
    classes: tuple[str, ...]
    fps: float | None  # None is each clip's own
    digest: str  # of the streams' weights
