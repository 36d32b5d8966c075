"""What a localization run left behind, read back for the report."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pipeline.bmn.settings import Settings
from pipeline.core.errors import UserError
from pipeline.formats import files, folders
from pipeline.formats.label_files import read_labels
from pipeline.formats.labels import Labels, video_name
from pipeline.formats.recipes import load_settings
from pipeline.formats.submission import read_submission
from pipeline.runs.folder import SETTINGS_FILE, origin_of
from pipeline.segments import Array, Segments
from pipeline.segments.overlap import iou
from pipeline.segments.precision import average_precisions
from pipeline.segments.recall import NEVER, Recall, measure_recall
from pipeline.weak.settings import WeakSettings


@dataclass(frozen=True)
class Mistake:
    video: str
    start_s: float
    end_s: float
    label: str
    score: float
    overlap: float  # the best tIoU with the other side


class Outcome:
    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.name, results = folder, name, folder / "export" / "validation"
        if not (results / "detections.json").is_file():
            raise UserError(
                f"{folder}: it has no validation results to report; train and export it first"
            )
        self.is_weak = origin_of(folder)["family"] == "weak"
        saved = folder / "export" / SETTINGS_FILE
        settings = (
            load_settings(WeakSettings, saved) if self.is_weak else load_settings(Settings, saved)
        )
        self.thresholds, self.budget = settings.thresholds, getattr(settings, "max_proposals", 100)
        parts = [read_labels(path) for path in sorted(folder.glob("split/*/validation.json"))]
        self.labels: Labels = parts[0].having(
            video for part in parts for video in part.videos.values()
        )
        self.metrics = files.read_json(results / "metrics.json") if self.labels.action_count else {}
        self.detections = read_submission(results / "detections.json")
        self.proposals = (
            self.detections if self.is_weak else read_submission(results / "proposals.json")
        )
        if self.detections.keys() != self.labels.videos.keys():
            raise UserError(f"{folder}: its split changed after its export; run it again first")

    @cached_property
    def footage(self) -> dict[str, Path]:
        data = Path(origin_of(self.folder)["data"])
        return {
            video_name(p.name): p
            for p in (folders.walk(data) if data.is_dir() else ())
            if folders.is_video(p)
        }

    @cached_property
    def recall(self) -> Recall:
        return measure_recall(self.labels.truth, self.proposals, self.budget, self.thresholds)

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
                self.labels.truth, self.detections, self.thresholds
            ).items()
        }

    def mistakes(self, missed: bool) -> list[Mistake]:
        """Actions that no detection matches, or detections that match no action; worst first."""
        found = []
        for name, truth in self.labels.truth.items():
            own, other = (truth, self.detections[name])[:: 1 if missed else -1]
            overlaps = iou(own.bounds[:, None], other.bounds).max(axis=1, initial=0)
            for row in np.flatnonzero(overlaps < 0.5):
                found.append(
                    Mistake(
                        name,
                        own.starts[row],
                        own.ends[row],
                        own.labels[row],
                        own.scores[row],
                        overlaps[row],
                    )
                )
        return sorted(
            found,
            key=lambda m: (m.overlap, m.start_s - m.end_s) if missed else (-m.score, m.overlap),
        )
