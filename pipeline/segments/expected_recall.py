"""Decoding for the metric: pick the proposals that add the most expected recall."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from pipeline.segments.core import Array, Segments
from pipeline.segments.matching import unrolled
from pipeline.segments.overlap import iou

_TIE = 1e-6
_NUDGE = 0.01  # tells apart long rows, many of which meet every threshold
_REFRESHED = 24  # rows on either side of a stale gain, which are likely to be asked for next
_BLOCK = 512  # rows paired at once, which keeps the work in the cache


class Hypotheses:
    """Scored guesses at where actions lie, with the tIoU thresholds that each pair meets."""

    def __init__(self, segments: Segments, thresholds: Array) -> None:
        self.segments = segments[np.argsort(segments.bounds.sum(axis=1), kind="stable")]
        self._count, self._edges = len(segments), self.segments.bounds.T.copy()
        # tIoU >= t keeps two centres within (1 - t) / 2t of either length, so pairs are few.
        lowest, centres = thresholds[0] - _TIE, self.segments.bounds.mean(axis=1)
        reach = self.segments.lengths * (1 - lowest) / (2 * lowest)
        firsts = np.searchsorted(centres, centres - reach)
        lasts = np.searchsorted(centres, centres + reach, side="right")
        blocks = [slice(row, row + _BLOCK) for row in range(0, max(self._count, 1), _BLOCK)]
        pairs = [self._pairs(rows, firsts[rows], lasts[rows], lowest) for rows in blocks]
        sizes, self._others, self._overlaps = map(np.concatenate, zip(*pairs, strict=True))
        # Hypothesis i pairs with _others[_rows[i]:_rows[i + 1]], itself included.
        self._rows = np.append(0, np.cumsum(sizes))
        # Rounding decides an exact tie with a threshold, so a tie counts as half.
        steps = np.concatenate([thresholds - _TIE, thresholds + _TIE])
        self._met = (self._overlaps >= steps[:, None]).sum(axis=0, dtype=np.uint8) / len(steps)

    def _pairs(self, rows: slice, firsts: Array, lasts: Array, lowest: float) -> list[Array]:
        """How many close neighbours each of some rows has, which they are, and their tIoUs."""
        bounds, sizes = self._edges, lasts - firsts
        others = unrolled(firsts, sizes)
        # With starts and ends each in one piece of memory, the overlaps take half the time.
        overlaps = iou(bounds[:, rows].repeat(sizes, axis=1).T, bounds.take(others, axis=1).T)
        close = np.flatnonzero(overlaps >= lowest)
        counts = np.diff(np.searchsorted(close, sizes.cumsum()), prepend=0)
        return [counts, others[close], overlaps[close]]

    def _pooled(self, values: Array, combine: np.ufunc = np.add) -> Array:
        """`values` combined over each hypothesis's neighbours."""
        return combine.reduceat(values[self._others], self._rows[:-1]) if self._count else values

    def weights(self, sharpness: float, confidence: float, calibrated: bool = False) -> Array:
        """How likely each hypothesis is: its share of its neighbourhood, times that one's odds.

        Probabilities add up to a neighbourhood's odds; of other scores, only the peak tells.
        """
        scores = np.maximum(self.segments.scores, 1e-30)
        sharpened = scores**sharpness
        share = sharpened / self._pooled(sharpened)
        return share * self._pooled(scores, np.add if calibrated else np.maximum) ** confidence

    def _gains(self, weights: Array, covered: Array, first: int, last: int) -> Array:
        pairs = slice(self._rows[first], self._rows[last])
        others = self._others[pairs]
        added = np.maximum(self._met[pairs] - covered.take(others), 0) * weights.take(others)
        return np.add.reduceat(added, self._rows[first:last] - self._rows[first])

    def alone(self, weights: Array) -> Segments:
        """Every hypothesis, scored by the recall that it would earn as the only proposal."""
        return self.segments.rescored(self._expected(weights, self._met))

    def _expected(self, weights: Array, values: Array) -> Array:
        """For each hypothesis, the weighted sum of a value over its pairs."""
        terms = weights[self._others] * values
        return np.add.reduceat(terms, self._rows[:-1]) if self._count else weights

    def chances(self, weights: Array, tiou: float) -> Array:
        """For each hypothesis, the weight of those that it would match at this tIoU."""
        return self._expected(weights, self._overlaps >= tiou - _TIE)

    def closeness(self, weights: Array) -> Array:
        """Expected tIoU, cubed so that one close match beats two loose ones."""
        return self._expected(weights, self._overlaps**3)

    def hedge(self, weights: Array, rounds: int) -> Segments:
        """As `pick`, for every place at once: each round takes all that lead their neighbours."""
        covered, picks = np.zeros(self._count), []
        nudge = 1 + _NUDGE * self.closeness(weights)
        for _ in range(rounds if self._count else 0):
            gains = self._gains(weights, covered, 0, self._count)
            ranks = np.argsort(np.argsort(gains * nudge, kind="stable"))  # a tie has one leader
            leads = (ranks == self._pooled(ranks, np.maximum)) & (gains > 0)
            pairs = np.repeat(leads, np.diff(self._rows))
            np.maximum.at(covered, self._others[pairs], self._met[pairs])
            picks.append(self.segments.rescored(gains)[leads])
        return Segments.join(picks)

    def picks(self, weights: Array) -> Iterator[tuple[int, float]]:
        """Proposals one by one: each one's row, and what it adds to those before it."""
        gains, covered = self.alone(weights).scores.copy(), np.zeros(self._count)
        stale = np.zeros(self._count, bool)
        while self._count and gains[best := int(gains.argmax())] > 0:
            if stale[best]:
                # Gains only fall, so a stale one is an upper bound until it comes out on top.
                first, last = max(best - _REFRESHED, 0), min(best + _REFRESHED + 1, self._count)
                gains[first:last] = self._gains(weights, covered, first, last)
                stale[first:last] = False
                continue
            yield best, gains[best]
            pairs = slice(self._rows[best], self._rows[best + 1])
            others = self._others[pairs]
            covered[others] = np.maximum(covered[others], self._met[pairs])
            touched = self._others[self._rows[others[0]] : self._rows[others[-1] + 1]]
            stale[touched.min() : touched.max() + 1] = True

    def listed(self, picks: Iterable[tuple[int, float]]) -> Segments:
        rows, gains = np.reshape(list(picks), (-1, 2)).T
        return self.segments[rows.astype(int)].rescored(gains)

    def pick(self, weights: Array, keep: int) -> Segments:
        return self.listed(islice(self.picks(weights), keep))
