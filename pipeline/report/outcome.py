"""What a localization run left behind, read back for the report."""

from functools import cached_property
from pathlib import Path

import numpy as np

from pipeline.families import DEFAULT, family_of
from pipeline.formats import files, folders
from pipeline.formats.labels import video_name
from pipeline.localizing.evaluation import default_tolerance
from pipeline.localizing.validated import Validated
from pipeline.report.mistakes import Mistakes, pair_up
from pipeline.report.recordings import Recording, recordings_of
from pipeline.runs.folder import origin_of
from pipeline.segments import Array, Segments
from pipeline.segments.precision import average_precisions
from pipeline.segments.recall import NEVER, Recall, measure_recall


class Outcome(Validated):
    def __init__(self, folder: Path, name: str) -> None:
        super().__init__(folder, family_of(folder) or DEFAULT)
        self.folder, self.name = folder, name
        self.thresholds, self.budget = self.settings.map_thresholds, self.settings.max_proposals
        self.recall_thresholds = self.settings.thresholds
        self.tolerance_s = default_tolerance(self.labels)
        self.proposals = {name: own.proposals for name, own in self.found.items()}
        self.detections = {name: own.detections for name, own in self.found.items()}
        self.ranked = {name: own.ranked for name, own in self.found.items()}
        metrics = self.paths.validation.metrics
        self.metrics = files.read_json(metrics) if self.labels.action_count else {}

    @cached_property
    def footage(self) -> dict[str, Path]:
        data = Path(origin_of(self.paths).get("data", self.folder))
        return {
            video_name(p.name): p
            for p in (folders.walk(data) if data.is_dir() else ())
            if folders.is_video(p)
        }

    @property
    def classes(self) -> set[str]:
        """The model's and the labels', with "" if an action has none."""
        labelled = Segments.join(list(self.labels.truth.values())).labels.tolist()
        return {*self.card.blueprint.classes, *self.labels.classes, *labelled}

    @cached_property
    def recall(self) -> Recall:
        return measure_recall(
            self.labels.truth, self.proposals, self.budget, self.recall_thresholds, self.tolerance_s
        )

    @cached_property
    def actions(self) -> Segments:
        return Segments.join([self.labels.videos[name].actions for name in self.recall.videos])

    @cached_property
    def recalled(self) -> Array:
        """(actions, thresholds) whether each of `actions` is found within the budget."""
        return np.concatenate(self.recall.first_hits) != NEVER

    @cached_property
    def precisions(self) -> dict[str, float]:
        if "map" not in self.metrics:
            return {}
        return {
            name: own.mean()
            for name, own in average_precisions(
                self.labels.truth, self.ranked, self.thresholds, self.tolerance_s
            ).items()
        }

    @property
    def has_own_convention(self) -> bool:
        """Whether its stored mAP is not the mean of `precisions`."""
        aps = list(self.precisions.values())
        return bool(aps) and not np.isclose(np.mean(aps), self.metrics["map"], atol=0.01)

    @cached_property
    def recordings(self) -> dict[str, Recording]:
        return recordings_of(self.labels, self.detections)

    @cached_property
    def mistakes(self) -> Mistakes:
        return Mistakes.among(
            [
                pair
                for own in self.recordings.values()
                for pair in pair_up(own.video, own.detections, self.tolerance_s)
            ]
        )
