import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.segments import Segments
from pipeline.segments.expected_recall import Hypotheses
from pipeline.segments.nms import hard_nms, soft_nms
from pipeline.segments.overlap import diou, iou
from pipeline.segments.recall import tiou_thresholds
from tests.helpers import intervals, plain_iou, scored

THRESHOLDS = tiou_thresholds()


@given(intervals, intervals)
def test_overlaps_follow_their_formulas(a, b):
    distance, cover = (sum(a) - sum(b)) / 2, max(a[1], b[1]) - min(a[0], b[0])
    assert iou(np.array(a), np.array(b)) == plain_iou(a, b) == plain_iou(b, a)
    assert diou(np.array(a), np.array(b)) == pytest.approx(
        plain_iou(a, b) - (distance / cover) ** 2
    )


@given(scored, st.sampled_from([iou, diou]), st.sampled_from([0, 0.55]))
def test_soft_nms_equals_the_literal_loop_and_keeps_its_last_candidate(segments, overlap, low):
    ordered = segments.in_time_order()
    waiting, expected = [[b, s] for b, s in zip(ordered.bounds, ordered.scores, strict=True)], []
    while waiting:
        best, score = waiting.pop(max(range(len(waiting)), key=lambda row: waiting[row][1]))
        expected.append(score)
        for row in waiting:
            if (o := overlap(best, row[0])) > low + (0.9 - low) * (best[1] - best[0]) / 100:
                row[1] *= math.exp(-(o**2) / 0.4)
    result = soft_nms(segments, overlap=overlap, limits=(low, 0.9), decay=0.4, window=100, keep=99)
    assert result.scores.tolist() == pytest.approx(expected)


@given(scored)
def test_hard_nms_drops_exactly_what_a_better_kept_segment_covers(segments):
    kept = hard_nms(segments, 0.3)
    assert (np.triu(iou(kept.bounds[:, None], kept.bounds), 1) <= 0.3).all()
    for bounds, score in zip(segments.bounds, segments.scores, strict=True):
        assert ((iou(bounds, kept.bounds) > 0.3) & (kept.scores >= score)).any()


@given(scored)
def test_expected_recall_always_picks_the_largest_gain(segments):
    hypotheses = Hypotheses(segments, THRESHOLDS)
    bounds, scores = hypotheses.segments.bounds, hypotheses.segments.scores
    weights = hypotheses.weights(6, 3)
    for row, near in enumerate(iou(bounds[:, None], bounds) >= 0.5):
        assert weights[row] == pytest.approx(
            scores[row] ** 6 / (scores[near] ** 6).sum() * scores[near].max() ** 3
        )

    def met(proposal):
        margins = iou(proposal, bounds)[:, None] - THRESHOLDS
        return np.where(abs(margins) < 1e-9, 0.5, margins > 0).mean(axis=1)

    covered, picks = np.zeros(len(bounds)), hypotheses.pick(weights, 10)
    for proposal, score in zip(picks.bounds, picks.scores, strict=True):
        gains = [weights @ np.maximum(met(other) - covered, 0) for other in [proposal, *bounds]]
        assert [gains[0], max(gains)] == pytest.approx([score, score], rel=1e-9, abs=0)
        covered = np.maximum(covered, met(proposal))
    assert len(picks) == 10 or (covered == 1).all()


def test_expected_recall_covers_a_second_action_before_hedging_the_first():
    guesses = Segments.of([(0, 10), (0, 11), (50, 60)], [0.9, 0.8, 0.5])
    hypotheses = Hypotheses(guesses, THRESHOLDS)
    assert hypotheses.pick(hypotheses.weights(1, 1), 2).bounds[1].tolist() == [50, 60]
