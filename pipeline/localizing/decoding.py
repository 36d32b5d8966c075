"""From candidates to the contest's hedged proposals, and to one labelled row an action."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import islice

import numpy as np
from more_itertools import spy

from pipeline.localizing.candidates import Candidates
from pipeline.localizing.settings import Decode
from pipeline.segments import Array, Segments
from pipeline.segments.expected_recall import Hypotheses
from pipeline.segments.nms import hard_nms, soft_nms
from pipeline.segments.overlap import OVERLAPS

ROWS_A_WINDOW = 100
# The metric trims a long list evenly but cannot stretch a short one, so shared lists run long.
SURPLUS, MOST_BUDGETS = 1.25, 3
DETECTION_OVERLAP = 0.2


class Decoder(Decode):
    """Decoding settings, with what validation measured for them."""

    typical_mass: float | None = None  # the mean sum of a video's scores within the budget
    detection_cut: float = 0.0

    def __str__(self) -> str:
        if self.method == "soft_nms":
            return f"{'DIoU' if self.overlap == 'diou' else 'IoU'} soft-NMS"
        return f"expected recall (sharpness {self.sharpness:g}, confidence {self.confidence:g})"


def as_chances(rows: Segments) -> Segments:
    """Decoders score by expected actions, which can pass one. This keeps their order within 0-1."""
    return rows.rescored(-np.expm1(-rows.scores))


def score_mass(ranked: Segments, budget: int) -> float:
    return float(ranked.scores[:budget].sum())


def rows_to_rank(decoder: Decoder, budget: int) -> int:
    return budget * (MOST_BUDGETS if decoder.row_sharing else 1)


def _rows_due(ranked: Segments, decoder: Decoder, budget: int) -> int:
    """A video's share of the budget follows its rows, so busy videos get more."""
    if not (decoder.row_sharing and decoder.typical_mass):
        return budget
    busyness = (score_mass(ranked, budget) / decoder.typical_mass) ** decoder.row_sharing
    return min(max(math.ceil(SURPLUS * budget * busyness), 1), MOST_BUDGETS * budget)


def trimmed(ranked: Segments, decoder: Decoder, budget: int) -> Segments:
    if decoder.method == "soft_nms" and not decoder.per_video:
        return ranked
    return ranked[: _rows_due(ranked, decoder, budget)]


class VideoDecoding:
    """One video's candidates, with the work that all decoders share done once."""

    def __init__(self, candidates: Candidates, thresholds: Array) -> None:
        self.candidates, self.thresholds = candidates, thresholds

    @cached_property
    def hypotheses(self) -> Hypotheses:
        return Hypotheses(self.candidates.best, self.thresholds)

    def weights(self, decoder: Decoder) -> Array:
        return self.hypotheses.weights(decoder.sharpness, decoder.confidence, decoder.calibrated)

    def ranked(self, decoder: Decoder, keep: int) -> Segments:
        if decoder.method != "soft_nms":
            return self.hypotheses.pick(self.weights(decoder), keep)
        peaks = self.candidates[self.candidates.is_peak]
        overlap = OVERLAPS[decoder.overlap]
        suppress = partial(
            soft_nms,
            overlap=overlap,
            limits=decoder.limits,
            decay=decoder.decay,
            window=peaks.window_s,
        )
        rows = peaks.segments
        if decoder.per_window:
            groups = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(peaks.windows)) + 1)
            rows = Segments.join([suppress(rows[group], keep=ROWS_A_WINDOW) for group in groups])
        return suppress(rows, keep=keep) if decoder.per_video else rows.ranked()

    def proposals(self, decoder: Decoder, budget: int) -> Segments:
        if decoder.method == "soft_nms":
            return trimmed(self.ranked(decoder, rows_to_rank(decoder, budget)), decoder, budget)
        first, picks = spy(self.hypotheses.picks(self.weights(decoder)), budget)
        due = _rows_due(self.hypotheses.listed(first), decoder, budget)
        return self.hypotheses.listed(islice(picks, due))

    def detections(self, decoder: Decoder, classes: Sequence[str]) -> Segments:
        """The best guess at each action, scored by expected recall times class probability."""
        found = self.hypotheses.alone(self.weights(decoder))
        found = hard_nms(found.at_least(decoder.detection_cut), DETECTION_OVERLAP)
        if not (classes and len(found)):
            return found
        steps = np.round(found.bounds / self.candidates.step_s).astype(int)
        per_step = self.candidates.class_scores
        firsts = np.minimum(steps[:, 0], len(per_step) - 1)
        lasts = np.maximum(steps[:, 1], firsts + 1)
        means = np.array([per_step[a:b].mean(axis=0) for a, b in zip(firsts, lasts, strict=True)])
        chances = np.exp(means - means.max(axis=1, keepdims=True))
        scores = found.scores / chances.sum(axis=1)
        return Segments.of(found.bounds, scores, np.array(classes)[means.argmax(axis=1)]).ranked()
