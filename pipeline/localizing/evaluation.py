"""Score a submission against labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.core.errors import UserError
from pipeline.formats.label_files import read_labels
from pipeline.formats.labels import refuse_wrong_units
from pipeline.formats.submission import Results, read_submission
from pipeline.segments.precision import mean_average_precision
from pipeline.segments.recall import POINTS, Recall, measure_recall, tiou_thresholds


@dataclass(frozen=True)
class Evaluation:
    """Percentages. `map` is None unless both the rows and the truth have classes."""

    recall: Recall
    max_proposals: int
    map: float | None
    missing_videos: int

    @property
    def auc(self) -> float:
        return self.recall.auc

    @property
    def average_recalls(self) -> dict[str, float]:
        points = (1, 5, 10, 50, 100)
        return {
            f"{self.max_proposals * k / POINTS:g}": float(self.recall.curve[k - 1]) for k in points
        }

    def as_json(self) -> dict[str, Any]:
        scores = {"auc": self.auc} | ({} if self.map is None else {"map": self.map})
        details = {"auc_interval": self.recall.interval(), "ar": self.average_recalls}
        return (
            scores
            | details
            | {"videos": len(self.recall.videos), "missing_videos": self.missing_videos}
        )

    def __str__(self) -> str:
        lines = [
            f"AUC {self.recall}",
            "  ".join(f"AR@{an} {ar:.2f}" for an, ar in self.average_recalls.items()),
        ]
        lines += [] if self.map is None else [f"mAP {self.map:.2f}"]
        lines += [
            f"{self.missing_videos} labelled videos have no rows, and count as missed"
        ] * bool(self.missing_videos)
        return "\n".join(lines)


def evaluate(
    labels: str | Path,
    submission: str | Path | Results,
    max_proposals: int = 100,
    max_tiou: float = 0.9,
    subset: str | None = None,
) -> Evaluation:
    """Score a submission file, or `{video: Segments}`, against the labels exactly as given."""
    if max_proposals < 1 or not 0.5 <= max_tiou <= 1:
        raise UserError("max_proposals must be at least 1, and max_tiou between 0.5 and 1")
    given = read_labels(Path(labels))
    given = given.having(video for video in given.videos.values() if subset in (None, video.subset))
    refuse_wrong_units(given)
    if not given.action_count:
        raise UserError(
            f"{labels}: it has no timed action{f' in subset {subset}' if subset else ''} to score "
            "against"
        )
    results = (
        read_submission(Path(submission)) if isinstance(submission, str | Path) else submission
    )
    if not results.keys() & given.videos.keys():
        raise UserError(
            f"{labels}: it shares no video id with the submission; check that the two belong "
            "together"
        )
    thresholds = tiou_thresholds(max_tiou)
    recall = measure_recall(given.truth, results, max_proposals, thresholds)
    named = given.classes and any((rows.labels != "").any() for rows in results.values())
    precision = (
        float(mean_average_precision(given.truth, results, thresholds).mean()) if named else None
    )
    return Evaluation(recall, max_proposals, precision, len(set(recall.videos) - results.keys()))
