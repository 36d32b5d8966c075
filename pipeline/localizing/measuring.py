"""A run's own figures, on the videos that its models did not train on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.formats.labels import Labels
from pipeline.formats.submission import Results
from pipeline.localizing.card import Prediction
from pipeline.localizing.evaluation import default_tolerance
from pipeline.localizing.settings import LocalizerSettings
from pipeline.runs.folds import Fold, held_out_labels
from pipeline.segments import Array
from pipeline.segments.precision import mean_average_precision
from pipeline.segments.recall import Recall, measure_recall


@dataclass(frozen=True)
class Precision:
    """A way to score detections. Its fields are all that the figure depends on besides them."""

    thresholds: Array

    def __call__(self, truth: Labels, detections: Results) -> Array:
        """(thresholds,) mAP."""
        return mean_average_precision(
            truth.truth, detections, self.thresholds, default_tolerance(truth)
        )


def measure(
    settings: LocalizerSettings,
    folds: Sequence[Fold],
    found: Mapping[str, Prediction],
    precision: Precision | None,
) -> tuple[dict[str, Any], str]:
    """The figures to store, and the same in words."""
    held_out, budget = held_out_labels(folds), settings.max_proposals

    def recall_of(labels: Labels) -> Recall:
        proposals = {name: found[name].proposals for name in labels.videos}
        return measure_recall(
            labels.truth, proposals, budget, settings.thresholds, default_tolerance(held_out)
        )

    recall = recall_of(held_out)
    by_fold = [recall_of(fold.validation).auc for fold in folds if fold.validation.action_count]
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
    return metrics, "\n  ".join(lines)
