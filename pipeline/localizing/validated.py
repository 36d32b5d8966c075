"""What a finished run found on the videos that it held out, and what several runs share of that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats.labels import Labels
from pipeline.formats.recipes import load_settings
from pipeline.formats.submission import read_submission
from pipeline.localizing.card import Prediction
from pipeline.localizing.evaluation import default_tolerance
from pipeline.localizing.family import AnyFamily
from pipeline.localizing.settings import LocalizerSettings
from pipeline.runs.folds import folds_of, held_out_labels
from pipeline.runs.paths import EXPORT_STAGES, RunPaths, export_folder
from pipeline.runs.steps import require_finished
from pipeline.segments.precision import Matches
from pipeline.segments.recall import Recall, measure_recall


class Validated:
    def __init__(self, folder: Path, family: AnyFamily) -> None:
        self.paths = RunPaths(folder)
        self.card = family.card.load(export_folder(folder))
        require_finished(self.paths, EXPORT_STAGES, read=("split", "train", "export"))
        self.settings: LocalizerSettings = load_settings(
            family.settings, self.paths.export_settings
        )
        self.labels = held_out_labels(folds_of(self.paths, self.settings.folds))

    @cached_property
    def found(self) -> dict[str, Prediction]:
        results = self.paths.validation
        if not results.detections.is_file():
            raise UserError(f"{self.paths.root}: it holds no video out, so it has no results")
        detections = read_submission(results.detections)
        if detections.keys() != self.labels.videos.keys():
            raise UserError(f"{self.paths.root}: its split changed after its export; run it again")
        # Version 1 of the export format did not always have the other two lists.
        proposals, ranked = (
            read_submission(path) if path.is_file() else detections
            for path in (results.proposals, results.ranked)
        )
        return {
            name: Prediction(proposals[name], own, ranked[name]) for name, own in detections.items()
        }

    def labelling(self, video: str) -> object:
        """Equal for two runs that label the video alike."""
        actions = self.labels.videos[video].actions
        return actions.bounds.round(3).tobytes(), tuple(actions.labels)


@dataclass(frozen=True)
class Yardstick:
    """The videos that several runs all held out and label alike, and one way to score them."""

    labels: Labels
    budget: int
    settings: LocalizerSettings  # the first run's, for its thresholds

    @classmethod
    def of(cls, runs: Sequence[Validated]) -> "Yardstick":
        first, names = runs[0], list(runs[0].labels.videos)
        for run in runs:
            both = [name for name in names if name in run.labels.videos]
            names = [name for name in both if run.labelling(name) == first.labelling(name)]
            if not any(len(first.labels.videos[name].actions) for name in names):
                cause = (
                    "label their validation videos differently"
                    if both and not names
                    else "share no validation video with timed actions"
                )
                raise UserError(
                    f"{run.paths.root} and {first.paths.root} {cause}; train them on the same "
                    "labels, with the same folds"
                )
        budget = min(run.settings.max_proposals for run in runs)
        return cls(
            first.labels.having(first.labels.videos[name] for name in names), budget, first.settings
        )

    def recall(self, found: Mapping[str, Prediction]) -> Recall:
        proposals = {name: found[name].proposals for name in self.labels.videos}
        tolerance_s = default_tolerance(self.labels)
        return measure_recall(
            self.labels.truth, proposals, self.budget, self.settings.thresholds, tolerance_s
        )

    def matches(self, found: Mapping[str, Prediction]) -> Matches | None:
        """None unless both the labels and the rows have classes."""
        ranked = {name: found[name].ranked for name in self.labels.videos}
        if not (self.labels.classes and any((rows.labels != "").any() for rows in ranked.values())):
            return None
        tolerance_s = default_tolerance(self.labels)
        return Matches(self.labels.truth, ranked, self.settings.map_thresholds, tolerance_s)
