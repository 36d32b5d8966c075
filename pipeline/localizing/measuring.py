"""A run's own figures, on the videos that its models did not train on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.formats.labels import Labels
from pipeline.formats.submission import Results
from pipeline.localizing.card import Prediction
from pipeline.localizing.evaluation import default_tolerance, describe_tolerance
from pipeline.localizing.settings import LocalizerSettings
from pipeline.runs.folds import Fold, held_out_labels
from pipeline.segments import Array
from pipeline.segments.precision import Matches
from pipeline.segments.recall import Recall, measure_recall


@dataclass(frozen=True)
class Precision:
    """A way to score detections. Its fields are all that the figure depends on besides them."""

    thresholds: Array

    def __call__(self, truth: Labels, detections: Results) -> Array:
        """(thresholds,) mAP."""
        tolerance_s = default_tolerance(truth)
        return Matches(truth.truth, detections, self.thresholds, tolerance_s).by_threshold()


@dataclass(frozen=True)
class Yardstick:
    """Some held-out videos, and one way to score what was found in them."""

    labels: Labels
    budget: int
    settings: LocalizerSettings  # for its thresholds

    @property
    def tolerance_s(self) -> float | None:
        return default_tolerance(self.labels)

    def recall(self, found: Mapping[str, Prediction], part: Labels | None = None) -> Recall:
        """On all the videos, or on a `part` of them with the same tolerance for instants."""
        truth = (part or self.labels).truth
        proposals = {name: found[name].proposals for name in truth}
        thresholds = self.settings.thresholds
        return measure_recall(truth, proposals, self.budget, thresholds, self.tolerance_s)

    def matches(self, found: Mapping[str, Prediction]) -> Matches | None:
        """None unless both the labels and the rows have classes."""
        ranked = {name: found[name].ranked for name in self.labels.videos}
        if not (self.labels.classes and any((rows.labels != "").any() for rows in ranked.values())):
            return None
        return Matches(self.labels.truth, ranked, self.settings.map_thresholds, self.tolerance_s)


def measure(
    settings: LocalizerSettings,
    folds: Sequence[Fold],
    found: Mapping[str, Prediction],
    precision: Precision | None,
) -> tuple[dict[str, Any], str]:
    """The figures to store, and the same in words."""
    held_out, budget = held_out_labels(folds), settings.max_proposals
    yardstick = Yardstick(held_out, budget, settings)
    recall, parts = yardstick.recall(found), [fold.validation for fold in folds]
    by_fold = [yardstick.recall(found, part).auc for part in parts if part.action_count]
    metrics = {
        "auc": recall.auc,
        "interval": recall.interval(),
        "fold_aucs": by_fold,
        "max_proposals": budget,
    }
    kind = "validation" if len(folds) == 1 else "out-of-fold"
    lines = [f"{kind} AUC {recall} with up to {budget} proposals"]
    if len(by_fold) > 1:
        listed = ", ".join(f"{auc:.1f}" for auc in by_fold)
        lines.append(f"by fold: {listed} (standard deviation {np.std(by_fold, ddof=1):.1f})")
    if precision:
        maps = precision(held_out, {name: found[name].ranked for name in held_out.videos})
        names = [f"{threshold:g}" for threshold in precision.thresholds]
        metrics |= {"map": float(maps.mean()), "maps": dict(zip(names, maps.tolist(), strict=True))}
        lines.append(f"detection mAP {maps.mean():.2f} at tIoU {names[0]} to {names[-1]}")
    if yardstick.tolerance_s is not None:
        lines.append(describe_tolerance(yardstick.tolerance_s))
    return metrics, "\n  ".join(lines)
