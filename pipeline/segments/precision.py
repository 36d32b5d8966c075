"""Mean average precision of labelled detections."""

from collections.abc import Mapping

import numpy as np

from pipeline.segments.core import Array, Arrays, Segments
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


class Matches:
    """Which detections are right, for each true class, over `truth`'s videos."""

    def __init__(
        self,
        truth: Mapping[str, Segments],
        detections: Mapping[str, Segments],
        thresholds: Array,
        tolerance_s: float | None = None,
    ) -> None:
        ranked = [detections.get(video, Segments.of()).ranked() for video in truth]
        pairs = zip(truth.values(), ranked, strict=True)
        correct = np.concatenate([true_positives(*pair, thresholds, tolerance_s) for pair in pairs])
        rows, actions = Segments.join(ranked), Segments.join(list(truth.values()))
        numbers = np.arange(len(truth))
        row_videos = numbers.repeat(list(map(len, ranked)))
        action_videos = numbers.repeat(list(map(len, truth.values())))
        order = np.argsort(-rows.scores, kind="stable")
        self._videos, self._classes = len(truth), {}
        for label in np.unique(actions.labels).tolist():
            own = order[rows.labels[order] == label]
            true_videos = action_videos[actions.labels == label]
            self._classes[label] = correct[own], row_videos[own], true_videos

    def precisions(self, repeats: Array | None = None) -> Arrays:
        """Interpolated AP at each threshold, in percent, counting each video `repeats` times."""
        repeats = np.ones(self._videos, int) if repeats is None else repeats
        precisions = {}
        for label, (correct, row_videos, action_videos) in self._classes.items():
            if count := repeats[action_videos].sum():
                weights = repeats[row_videos, None]
                hits = correct * weights  # (detections, thresholds)
                precision = hits.cumsum(axis=0) / np.maximum(weights.cumsum(axis=0), 1)
                envelope = np.maximum.accumulate(precision[::-1], axis=0)[::-1]
                precisions[label] = 100 * (envelope * hits).sum(axis=0) / count
        return precisions

    def by_threshold(self) -> Array:
        """(thresholds,) the mAP over classes."""
        return np.mean(list(self.precisions().values()), axis=0)

    def mean(self, repeats: Array | None = None) -> float:
        """The mAP, over classes and thresholds."""
        return float(np.mean(list(self.precisions(repeats).values()) or 0))

    def lead_interval(self, baseline: "Matches") -> tuple[float, float]:
        """A 95% bootstrap interval over videos, of the lead in mAP."""
        even = np.full(self._videos, 1 / self._videos)
        draws = np.random.default_rng(0).multinomial(self._videos, even, size=200)
        low, high = np.percentile(
            [self.mean(own) - baseline.mean(own) for own in draws], [2.5, 97.5]
        )
        return float(low), float(high)
