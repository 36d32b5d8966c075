"""The label files that stage 1 writes and later stages read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pipeline.formats.labels import Labels, read_labels
from pipeline.runs.paths import RunPaths

REFIT = "refit"  # the model that trains afresh on every video
TOP_UP = "final"  # the one that carries on from a lone fold instead


@dataclass(frozen=True)
class Fold:
    run: RunPaths
    name: str

    @property
    def paths(self) -> tuple[Path, Path]:
        folder = self.run.split / self.name
        return folder / "train.json", folder / "validation.json"

    @cached_property
    def train(self) -> Labels:
        return read_labels(self.paths[0])

    @cached_property
    def validation(self) -> Labels:
        """It may hold no video, and then has no file."""
        return read_labels(self.paths[1]) if self.paths[1].is_file() else self.train.having([])

    @cached_property
    def labelled(self) -> Labels:
        return self.train.having((self.validation.videos | self.train.videos).values())


def folds_of(run: RunPaths, count: int) -> list[Fold]:
    return [Fold(run, f"fold{number}") for number in range(count)]


def held_out_labels(folds: Sequence[Fold]) -> Labels:
    videos = (video for fold in folds for video in fold.validation.videos.values())
    return folds[0].validation.having(videos)
