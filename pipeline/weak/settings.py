"""Settings of the weakly-supervised models."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator

from pipeline.core.settings import Listed, NonNegative, Positive, Section, Share, Size
from pipeline.localizing.settings import LocalizerSettings, LocalizerTrain
from pipeline.segments import Array
from pipeline.segments.recall import tiou_thresholds

MOST_SNIPPETS = 4000  # attention takes memory in the square of a video's length
# The settings that only one kind of network reads.
OWN_SETTINGS: dict[str, dict[str, tuple[str, ...]]] = {
    "class_sets": {
        "network": ("members", "sparse", "dilations"),
        "train": ("noise", "drift", "channel_dropout", "presence_weight"),
    },
    "affinity": {
        "network": (
            *("scale", "row_length", "modules", "distance", "intra", "test_branches"),
            *("foreground_share", "foreground_weight", "memory_slots", "memory_update"),
        ),
        "train": ("instance_weight", "student_temperature", "momentum_after"),
        "decode": ("convention", "class_threshold", "thresholds", "smoothing", "overlap_limit"),
    },
}


class WeakNetwork(Section):
    kind: Literal["class_sets", "affinity"] = "class_sets"
    hidden: Annotated[int, Field(ge=4, le=8192)] = 48
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0
    normalize: Literal["dataset", "video", "none"] = "dataset"

    members: Annotated[int, Field(ge=1, le=64)] = 4
    sparse: bool | None = None  # whether videos are mostly background
    dilations: Annotated[tuple[Annotated[int, Field(ge=1, le=64)], ...], Listed] = (1, 2)

    scale: Positive = 20
    row_length: Positive | None = 2  # of embedded snippets; null leaves them as the paper does
    modules: Literal["base", "intra", "inter"] = "inter"  # each includes those before it
    distance: Literal["l1", "l2", "cosine"] = "l1"
    foreground_share: Share = 0.5  # rho
    foreground_weight: Share = 0.88  # sigma
    intra: Literal["local", "mix", "sum", "self", "temporal_only"] = "local"
    memory_slots: Annotated[int, Field(ge=1, le=256)] = 9
    memory_update: Literal["ranked", "direct", "momentum"] = "ranked"
    test_branches: Literal["base", "intra", "all"] = "intra"


class WeakTrain(LocalizerTrain):
    epochs: Annotated[int, Field(ge=0, le=100_000)] = 20
    learning_rate: Positive = 0.005
    weight_decay: NonNegative = 0.5

    noise: NonNegative = 0.5  # on each value
    drift: NonNegative = 0.5  # on each channel, throughout a video
    channel_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2  # likewise
    presence_weight: NonNegative = 0.4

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

    @classmethod
    def implied_recipe(cls, given: Mapping[str, Any]) -> str | None:
        """Naming the affinity model, or one of its own settings, brings the rest of its recipe."""
        own = OWN_SETTINGS["affinity"]
        sections = {name: given[name] for name in own if isinstance(given.get(name), Mapping)}
        if kind := sections.get("network", {}).get("kind"):
            return "affinity" if kind == "affinity" else None
        is_named = any(key in own[name] for name, keys in sections.items() for key in keys)
        return "affinity" if is_named else None

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> "WeakSettings":
        network = self.network
        other, recipe = (
            ("class_sets", "default") if network.kind == "affinity" else ("affinity", "affinity")
        )
        for name, keys in OWN_SETTINGS[other].items():
            section = getattr(self, name)
            for key in keys:
                if getattr(section, key) != type(section).model_fields[key].default:
                    raise ValueError(
                        f"{name}.{key} is no setting of the {network.kind} model; leave it out, "
                        f"or add --config {recipe}"
                    )
        return self

    @property
    def map_thresholds(self) -> Array:
        return tiou_thresholds(self.tious[1], self.tious[0], self.tious[2])

    def for_training(self) -> dict[str, Any]:
        picked = self.pick(["seed", "pseudo_label", "frames_per_snippet", "network", "train"])
        del picked["network"]["test_branches"]
        return picked
