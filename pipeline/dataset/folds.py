"""The label files that stage 1 writes and later stages read."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pipeline.formats.label_files import read_labels
from pipeline.formats.labels import Labels
from pipeline.segments import Segments

REFIT = "refit"


@dataclass(frozen=True)
class Fold:
    run: Path
    name: str

    @property
    def paths(self) -> tuple[Path, Path]:
        folder = self.run / "split" / self.name
        return folder / "train.json", folder / "validation.json"

    @cached_property
    def train(self) -> Labels:
        return read_labels(self.paths[0])

    @cached_property
    def validation(self) -> Labels:
        return read_labels(self.paths[1])

    @cached_property
    def labelled(self) -> Labels:
        return self.train.having([*self.validation.videos.values(), *self.train.videos.values()])


def folds_of(run: Path, count: int) -> list[Fold]:
    return [Fold(run, f"fold{number}") for number in range(count)]


def held_out_truth(folds: list[Fold]) -> dict[str, Segments]:
    return {name: actions for fold in folds for name, actions in fold.validation.truth.items()}
