"""What a localization run left behind, read back for the report."""

from functools import cached_property
from pathlib import Path

import numpy as np

from pipeline.core.errors import UserError
from pipeline.families import DEFAULT, family_of
from pipeline.formats import files, folders
from pipeline.formats.labels import video_name
from pipeline.formats.recipes import load_settings
from pipeline.formats.submission import read_submission
from pipeline.localizing.evaluation import default_tolerance
from pipeline.report.mistakes import Mistakes, pair_up
from pipeline.report.recordings import Recording, recordings_of
from pipeline.runs.folder import origin_of
from pipeline.runs.folds import folds_of, held_out_labels
from pipeline.runs.paths import EXPORT_STAGES, RunPaths
from pipeline.runs.steps import require_finished
from pipeline.segments import Array, Segments
from pipeline.segments.precision import average_precisions
from pipeline.segments.recall import NEVER, Recall, measure_recall


class Outcome:
    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.name, self.paths = folder, name, RunPaths(folder)
        require_finished(self.paths, EXPORT_STAGES, read=("split", "train", "export"))
        results, family = self.paths.validation, family_of(folder) or DEFAULT
        if not results.detections.is_file():
            raise UserError(f"{folder}: it holds no video out, so it has no results to report")
        self.card = family.card.load(self.paths.export)
        settings = load_settings(family.settings, self.paths.export_settings)
        self.thresholds, self.budget = settings.map_thresholds, settings.max_proposals
        self.labels = held_out_labels(folds_of(self.paths, settings.folds))
        self.metrics = files.read_json(results.metrics) if self.labels.action_count else {}
        self.detections = read_submission(results.detections)
        # Version 1 of the weak model wrote only detections.
        has_proposals = results.proposals.is_file()
        self.proposals = read_submission(results.proposals) if has_proposals else self.detections
        if self.detections.keys() != self.labels.videos.keys():
            raise UserError(f"{folder}: its split changed after its export; run it again first")
        self.recall_thresholds = settings.thresholds
        self.tolerance_s = default_tolerance(self.labels)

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
                self.labels.truth, self.detections, self.thresholds, self.tolerance_s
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
