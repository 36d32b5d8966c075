"""A localizer's run, and what its stages have left on disk for one another."""

import functools
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline.core import runtime
from pipeline.dataset.index import Index
from pipeline.dataset.store import Store
from pipeline.dataset.survey import Survey, load_labels, refuse, survey
from pipeline.families import load_extractor
from pipeline.formats import files
from pipeline.formats.labels import Labels, Video
from pipeline.localizing.candidates import Scan, fuse
from pipeline.localizing.card import Blueprint, Card
from pipeline.localizing.family import AnyFamily, Instances
from pipeline.localizing.prediction import open_member
from pipeline.localizing.settings import LocalizerSettings
from pipeline.runs.folder import Run
from pipeline.runs.folds import REFIT, TOP_UP, Fold, folds_of
from pipeline.segments import Arrays


class Job:
    """Each property is read when first asked for, which is after the stage that writes it."""

    def __init__(self, family: AnyFamily, run: Run[Any], is_dry: bool = False) -> None:
        self.is_dry = is_dry  # it only looks, and writes nothing
        self.family, self.run, self.paths = family, run, run.paths
        self.settings: LocalizerSettings = run.settings
        self.folds = folds_of(run.paths, self.settings.folds)
        self.refit = Fold(run.paths, REFIT if self.settings.refit else TOP_UP)

    @cached_property
    def store(self) -> Store:
        return Store(self.paths.features, read_only=self.is_dry)

    @cached_property
    def labels(self) -> Labels:
        """The user's, as given."""
        return load_labels(self.run.data, self.settings, self.store)

    @cached_property
    def findings(self) -> Survey:
        """The data folder, with its problems. Whatever was not packed yet is packed on the way."""
        return survey(self.run.data, self.labels, self.settings, self.store, load_extractor)

    @property
    def survey(self) -> Survey:
        """The data folder, which must have no problems."""
        refuse(self.findings.problems, self.run.data)
        return self.findings

    @property
    def models(self) -> list[Fold]:
        """Stage 1 has decided whether a last model trains on every video."""
        return [*self.folds, self.refit] if self.refit.paths[0].is_file() else self.folds

    @cached_property
    def labelled(self) -> Labels:
        """The videos of all folds. A part that cannot validate is missing from one of them."""
        videos = (video for fold in self.folds for video in fold.labelled.videos.values())
        return self.folds[0].train.having(videos)

    @cached_property
    def known(self) -> Labels:
        """Every video whose labels the family may see."""
        if self.family.reads_times:
            return self.labelled
        videos = (video for model in self.models for video in model.train.videos.values())
        return self.folds[0].train.having(videos)

    @cached_property
    def instances(self) -> Instances:
        return self.family.instances(**files.load_json(self.paths.instances, "instances"))

    @cached_property
    def index(self) -> Index:
        return Index.load(self.paths.features)

    @cached_property
    def blueprint(self) -> Blueprint:
        return self.family.blueprint(self.settings, self.instances, self.index, self.known)

    def card(self, members: dict[str, str], decoder: Any) -> Card:
        of_features = self.index.model_dump(include={"fps", "extractor", "channels_first"})
        of_settings = self.settings.pick(["extract", "max_proposals", "max_tiou"])
        return self.family.card(
            blueprint=self.blueprint, members=members, decoder=decoder, **of_features, **of_settings
        )

    def export(self, weights: Arrays, folder: Path, onnx: bool = False) -> None:
        video = self.index.open(next(iter(self.known.videos)))
        probes = self.family.probes(self.blueprint, weights, video)
        self.family.exportable(self.blueprint).export(weights, probes, folder, onnx)

    def trial_scan(self, weights: Arrays, onnx: bool = False) -> Scan:
        """Candidates from weights that are exported only for the moment."""
        with tempfile.TemporaryDirectory() as scratch:
            self.export(weights, Path(scratch, "model"), onnx)
            return open_member(self.family, self.blueprint, Path(scratch, "model"))

    def make_instances(self, more: Iterable[Video] = ()) -> Instances:
        """For the known videos and any `more`, which leave the grid as it is."""
        # Folds are fused cell by cell, so they share one grid; every video trains some fold.
        training = self.folds[0].train if len(self.folds) == 1 else self.known
        labelled = self.known.plus(more)
        return self.family.make_instances(self.settings, training, labelled)

    def scan(self, members: Iterable[str]) -> Scan:
        """The fused candidates of some exported models, which are opened only when first needed."""

        @functools.cache
        def opened() -> list[Scan]:
            runtime.start(self.settings.device)
            folders = (self.paths.export / name for name in members)
            return [open_member(self.family, self.blueprint, folder) for folder in folders]

        return lambda video, fps: fuse([scan(video, fps) for scan in opened()])
