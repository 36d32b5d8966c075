"""Mean average precision of labelled detections."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from pipeline.segments.core import Array, Segments
from pipeline.segments.overlap import iou


def true_positives(actions: Segments, ranked: Segments, thresholds: Array) -> Array:
    """(detections, thresholds): best first, each claims the closest action that is still free."""
    overlaps = iou(ranked.bounds[:, None], actions.bounds)  # (detections, actions)
    overlaps[ranked.labels[:, None] != actions.labels] = -1
    correct = np.zeros((len(ranked), len(thresholds)), bool)
    free = np.ones((len(thresholds), len(actions)), bool)
    levels = np.arange(len(thresholds))
    for row in np.flatnonzero(overlaps.max(axis=1, initial=-1) >= thresholds[0]):
        offered = np.where(free, overlaps[row], -1)
        closest = offered.argmax(axis=1)
        correct[row] = offered[levels, closest] >= thresholds
        free[levels, closest] &= ~correct[row]
    return correct


def average_precisions(
    truth: Mapping[str, Segments], detections: Mapping[str, Segments], thresholds: Array
) -> dict[str, Array]:
    """Interpolated AP of each true class at each threshold, in percent."""
    counts: dict[str, int] = defaultdict(int)
    ranked, correct = [], []
    for video, actions in truth.items():
        for label in actions.labels:
            counts[str(label)] += 1
        ranked.append(detections.get(video, Segments.of()).ranked())
        correct.append(true_positives(actions, ranked[-1], thresholds))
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
    truth: Mapping[str, Segments], detections: Mapping[str, Segments], thresholds: Array
) -> Array:
    """(thresholds,) mAP over the true classes, in percent."""
    return np.mean(list(average_precisions(truth, detections, thresholds).values()), axis=0)
