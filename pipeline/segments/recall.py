"""The contest's metric: area under average recall against proposals a video (AR@AN)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pipeline.segments.core import Array, Segments
from pipeline.segments.matching import close_pairs

POINTS = 100
NEVER = np.iinfo(np.int64).max


def tiou_thresholds(highest: float = 0.9, lowest: float = 0.5, step: float = 0.05) -> Array:
    return np.linspace(lowest, highest, round((highest - lowest) / step) + 1)


@dataclass(frozen=True, eq=False)
class Recall:
    """What each labelled video contributes to the curve. All results are percentages."""

    videos: list[str]
    first_hits: Array  # (all actions, thresholds): the rank of the first match, or NEVER
    hits: Array  # (videos, POINTS): actions recalled, averaged over thresholds
    actions: Array  # (videos,)

    @property
    def curve(self) -> Array:
        """Average recall at 1%, 2%, ... 100% of the budget."""
        return 100 * self.hits.sum(axis=0) / self.actions.sum()

    @property
    def areas(self) -> Array:
        """(videos,) trapezoid areas, which sum to the AUC once divided by all actions."""
        return 100 * (self.hits[:, 1:] + self.hits[:, :-1]).sum(axis=1) / (2 * POINTS)

    @property
    def auc(self) -> float:
        return float(self.areas.sum() / self.actions.sum())

    def interval(self, baseline: "Recall | None" = None) -> tuple[float, float]:
        """A 95% bootstrap interval over videos, of the AUC or of its lead over `baseline`."""
        areas = self.areas if baseline is None else self.areas - baseline.areas
        count, rng = len(areas), np.random.default_rng(0)
        draws = (rng.integers(count, size=count) for _ in range(1000))
        low, high = np.percentile(
            [areas[d].sum() / self.actions[d].sum() for d in draws], [2.5, 97.5]
        )
        return float(low), float(high)

    def __str__(self) -> str:
        if len(self.videos) == 1:
            return f"{self.auc:.2f} (one video, so no interval)"
        low, high = self.interval()
        return f"{self.auc:.2f} (95% interval {low:.1f} to {high:.1f}, {len(self.videos)} videos)"


def measure_recall(
    truth: Mapping[str, Segments],
    proposals: Mapping[str, Segments],
    budget: int,
    thresholds: Array,
    tolerance_s: float | None = None,
) -> Recall:
    """Score proposals as ActivityNet does, down to the order of its floating-point steps."""
    videos = [video for video, actions in truth.items() if len(actions)]
    allowed = budget * float(len(videos))
    share = allowed / max(sum(map(len, proposals.values())), 1)
    none = Segments.of()
    rows = [proposals.get(video, none) for video in videos]
    kept = np.array([min(int(count * share), count) for count in map(len, rows)])
    fractions = np.arange(1, POINTS + 1) / POINTS * (allowed / max(int(kept.sum()), 1))
    rows_used = np.minimum((kept[:, None] * fractions).astype(int), kept[:, None])

    actions = np.array([len(truth[video]) for video in videos])
    found, least, before = [], thresholds.min(), actions.cumsum() - actions
    for video, own, count, offset in zip(videos, rows, kept.tolist(), before.tolist(), strict=True):
        best = own.bounds.take(np.argsort(-own.scores, kind="stable")[:count], axis=0)
        pairs = close_pairs(truth[video].bounds, best, least, tolerance_s)
        found.append((pairs.rows, pairs.actions + offset, pairs.closeness))
    ranks, matched, closeness = map(np.concatenate, zip(*found, strict=True))
    first_hits = np.full((actions.sum(), len(thresholds)), NEVER)
    pair, level = np.nonzero(closeness[:, None] >= thresholds)
    np.minimum.at(first_hits, (matched[pair], level), ranks[pair])

    # With each video's ranks in a range of their own, one search counts the hits of all.
    bases = np.arange(len(videos))[:, None] * (kept.max() + 1)
    keys = np.sort(bases.repeat(actions, axis=0) + np.minimum(first_hits, kept.max()), axis=None)
    hits = np.searchsorted(keys, bases + rows_used) - np.searchsorted(keys, bases)
    return Recall(videos, first_hits, hits / len(thresholds), actions)
