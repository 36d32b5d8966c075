"""Settings of the training loop."""

from typing import Annotated, Literal

from pydantic import Field

from pipeline.core.settings import Count, Listed, NonNegative, Positive, Section, Size

Method = Literal["adamw", "adam", "sgd"]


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
