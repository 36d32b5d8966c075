"""Mean average precision of labelled detections."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from pipeline.segments.core import Array, Segments
from pipeline.segments.matching import close_pairs


def true_positives(
    actions: Segments, ranked: Segments, thresholds: Array, tolerance_s: float | None = None
) -> Array:
    """(detections, thresholds): best first, each claims the closest action that is still free."""
    pairs = close_pairs(actions.bounds, ranked.bounds, thresholds.min(), tolerance_s)
    order = np.lexsort((pairs.actions, -pairs.closeness, pairs.rows))
    order = order[ranked.labels[pairs.rows[order]] == actions.labels[pairs.actions[order]]]
    correct = np.zeros((len(ranked), len(thresholds)), bool)
    for level, threshold in enumerate(thresholds):
        offers = order[pairs.closeness[order] >= threshold]
        claimed, last_row = {}, None  # the row that claimed each action
        for row, action in zip(
            pairs.rows[offers].tolist(), pairs.actions[offers].tolist(), strict=True
        ):
            if row != last_row and action not in claimed:
                claimed[action] = last_row = row
        correct[list(claimed.values()), level] = True
    return correct


def average_precisions(
    truth: Mapping[str, Segments],
    detections: Mapping[str, Segments],
    thresholds: Array,
    tolerance_s: float | None = None,
) -> dict[str, Array]:
    """Interpolated AP of each true class at each threshold, in percent, over `truth`'s videos."""
    counts: dict[str, int] = defaultdict(int)
    ranked, correct = [], []
    for video, actions in truth.items():
        for label in actions.labels:
            counts[str(label)] += 1
        ranked.append(detections.get(video, Segments.of()).ranked())
        correct.append(true_positives(actions, ranked[-1], thresholds, tolerance_s))
    rows = Segments.join(ranked)
    order = np.argsort(-rows.scores, kind="stable")
    labels, all_correct = rows.labels[order], np.concatenate(correct)[order]

    precisions = {}
    for label, count in sorted(counts.items()):
        own = all_correct[labels == label]  # (detections, thresholds)
        precision = own.cumsum(axis=0) / np.arange(1, len(own) + 1)[:, None]
        envelope = np.maximum.accumulate(precision[::-1], axis=0)[::-1]
        precisions[label] = 100 * (envelope * own).sum(axis=0) / count
    return precisions


def mean_average_precision(
    truth: Mapping[str, Segments],
    detections: Mapping[str, Segments],
    thresholds: Array,
    tolerance_s: float | None = None,
) -> Array:
    """(thresholds,) mAP over the true classes, in percent."""
    precisions = average_precisions(truth, detections, thresholds, tolerance_s)
    return np.mean(list(precisions.values()), axis=0)
