"""What a finished run found on the videos that it held out, and what several runs share of that."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats.recipes import load_settings
from pipeline.formats.submission import read_submission
from pipeline.localizing.card import Prediction
from pipeline.localizing.family import AnyFamily
from pipeline.localizing.measuring import Yardstick
from pipeline.localizing.settings import LocalizerSettings
from pipeline.runs.folds import folds_of, held_out_labels
from pipeline.runs.paths import EXPORT_STAGES, RunPaths, export_folder
from pipeline.runs.steps import require_finished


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

    @property
    def yardstick(self) -> Yardstick:
        return Yardstick(self.labels, self.settings.max_proposals, self.settings)


def shared_yardstick(runs: Sequence[Validated]) -> Yardstick:
    """Of the videos that the runs all held out and label alike, at the first run's thresholds."""
    first, videos = runs[0], list(runs[0].labels.videos.values())
    for run in runs:
        both = [video for video in videos if video.name in run.labels.videos]
        videos = [own for own in both if own.labelling == run.labels.videos[own.name].labelling]
        if not any(len(video.actions) for video in videos):
            cause = "share no validation video with timed actions"
            if both and not videos:
                cause = "label their validation videos differently"
            raise UserError(
                f"{run.paths.root} and {first.paths.root} {cause}; train them on the same labels, "
                "with the same folds"
            )
    budget = min(run.settings.max_proposals for run in runs)
    return Yardstick(first.labels.having(videos), budget, first.settings)
