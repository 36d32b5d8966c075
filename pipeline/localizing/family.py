"""What a kind of localizer must provide. The stages and tools know a model only through this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pipeline.core.settings import Section
from pipeline.dataset.index import Index
from pipeline.formats.labels import Labels
from pipeline.formats.packed import Packed
from pipeline.localizing.candidates import Scan
from pipeline.localizing.card import Blueprint, Card
from pipeline.localizing.measuring import Precision
from pipeline.localizing.settings import LocalizerSettings
from pipeline.runs.paths import RunPaths
from pipeline.segments import Arrays

if TYPE_CHECKING:  # a family imports Paddle only in the methods that need a network
    from pipeline.engine.exporting import Exportable, Forward, Inputs
    from pipeline.localizing.task import LocalizerTask


class Instances(Section):
    """What stage 2 lists for training. A family adds its own fields."""

    def summary(self, labelled: Labels) -> str:
        return f"{len(labelled.videos)} videos, each read whole"

    def test_windows(self, settings: Any, frames: int) -> tuple[tuple[float, ...], float]:
        """The first frame of each window of a test video, and the frames that pad the last."""
        return (0,), 0


OwnSettings = TypeVar("OwnSettings", bound=LocalizerSettings)
OwnInstances = TypeVar("OwnInstances", bound=Instances)
OwnBlueprint = TypeVar("OwnBlueprint", bound=Blueprint)


@dataclass(frozen=True)
class Material(Generic[OwnSettings, OwnInstances, OwnBlueprint]):
    """All that one model trains with."""

    settings: OwnSettings
    blueprint: OwnBlueprint
    instances: OwnInstances
    training: Labels
    validation: Labels
    open_video: Callable[[str], Packed]


class Family(ABC, Generic[OwnSettings, OwnInstances, OwnBlueprint]):
    recipes: str  # its folder under configs/
    settings: type[OwnSettings]
    instances: type[OwnInstances]
    card: type[Card]
    # A family that learns from classes alone is given no times, and chooses nothing by them.
    reads_times = True
    has_pictures = False

    @property
    def name(self) -> str:
        return str(self.card.model_fields["model"].default)

    def make_instances(
        self, settings: OwnSettings, training: Labels, labelled: Labels
    ) -> OwnInstances:
        """For all `labelled` videos, sized by the `training` ones."""
        return self.instances()

    @abstractmethod
    def blueprint(
        self, settings: OwnSettings, instances: OwnInstances, index: Index, known: Labels
    ) -> OwnBlueprint:
        """`known` is every video whose labels the family may see."""

    @abstractmethod
    def task(self, given: Material[OwnSettings, OwnInstances, OwnBlueprint]) -> "LocalizerTask": ...

    @abstractmethod
    def exportable(self, blueprint: OwnBlueprint) -> "Exportable": ...

    @abstractmethod
    def probes(self, blueprint: OwnBlueprint, weights: Arrays, video: Packed) -> Sequence["Inputs"]:
        """Inputs of several sizes, on which an export must agree with its network."""

    @abstractmethod
    def scanner(self, blueprint: OwnBlueprint, program: "Forward", weights: Arrays) -> Scan:
        """From a video's features to its candidates, through the exported program."""

    def precision(self, settings: OwnSettings, blueprint: OwnBlueprint, data: Path) -> Precision:
        """How its detections are scored."""
        return Precision(settings.map_thresholds)

    def pictures(self, scan: Scan, video: Packed) -> Arrays:
        """What the report should draw of the network's view of one video."""
        return {}

    def version_1_lineage(
        self, stored: dict[str, Any], run: RunPaths, blueprint: OwnBlueprint, index: Index
    ) -> object:
        """What version 1 of the run folder fingerprinted for a model with the `stored` settings."""
        return None


AnyFamily = Family[Any, Any, Any]
