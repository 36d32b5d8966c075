"""BMN's settings. The defaults here are the default recipe; configs/ holds what differs."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from pipeline.core.settings import Listed, NonNegative, Positive, Section, Share, Size
from pipeline.localizing.settings import Decode, LocalizerSettings, LocalizerTrain

DILATIONS = 1, 2, 4, 8, 16, 32, 1, 2, 4


# Named as text, so that reading settings does not import Paddle. docs/extending.md adds one.
ENCODERS = {
    "dilated": "pipeline.bmn.network:DilatedBase",
    "stock": "pipeline.bmn.network:StockBase",
}


def _known_encoder(name: str) -> str:
    if name not in ENCODERS:
        raise ValueError(f"the encoders are {', '.join(ENCODERS)}")
    return name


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
    base: Annotated[str, AfterValidator(_known_encoder)] = "dilated"
    tem: Literal["dual", "stock"] = "dual"
    hidden: Annotated[int, Field(ge=8, le=4096, multiple_of=4)] = 64
    dilations: Annotated[tuple[Annotated[int, Field(ge=1, le=256)], ...], Listed] = DILATIONS
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0
    match_channels: Size = 16
    match_samples: Annotated[int, Field(ge=1, le=64)] = 8
    match_hidden: Size = 8
    map_channels: Size = 8
    map_convs: Annotated[int, Field(ge=0, le=4)] = 0
    duration_codes: Annotated[int, Field(ge=1, le=64)] = 8
    score: Literal["chain", "joint", "product"] = "chain"
    normalize: Literal["dataset", "video", "none"] = "dataset"
    classes: bool = True

    @property
    def is_chain(self) -> bool:
        return self.score == "chain"


class Train(LocalizerTrain):
    """Null sizes a value from the data. Only `chain` scores use drift, dropout and mixing."""

    batch_size: Size = 6
    learning_rate: Positive = 3e-3
    feature_noise: NonNegative | None = None
    drift: NonNegative | None = None
    channel_dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    mix: Share | None = None
    stretch: Annotated[float, Field(ge=1, le=4)] = 1.3


class Settings(LocalizerSettings):
    refit: bool | None = None
    windows: Windows = Windows()
    network: Network = Network()
    train: Train = Train()
    # Apart from `decode`, so that trying another decoder never trains again.
    checkpoint_decode: Decode = Decode()

    @model_validator(mode="after")
    def _consistent(self) -> "Settings":
        if self.windows.rule == "whole" and (self.windows.seamless or not self.windows.length):
            raise ValueError("windows.rule=whole needs a windows.length and windows.seamless=false")
        return self
