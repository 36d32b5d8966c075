from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.segments import Segments
from pipeline.segments.chain import chain_chances
from pipeline.segments.expected_recall import Hypotheses
from tests.helpers import plain_iou, scored

CLASSES = 2
few = st.lists(st.tuples(st.integers(0, 8), st.integers(1, 4)), min_size=1, max_size=5)


def by_enumeration(bounds, log_odds, follows):
    """Give each segment a class or none, and keep the choices in which nothing overlaps."""
    chances, total = np.zeros(log_odds.shape), 0
    for choice in product(range(-1, CLASSES), repeat=len(bounds)):
        cut = sorted((*bounds[row], row, own) for row, own in enumerate(choice) if own >= 0)
        if all(a[1] <= b[0] for a, b in pairwise(cut)):
            weight = np.exp(sum(log_odds[row, own] for *_, row, own in cut))
            weight *= np.prod([follows[pair] for pair in pairwise([-1, *(c[3] for c in cut), -1])])
            total += weight
            for *_, row, own in cut:
                chances[row, own] += weight
    return chances / total


@given(few, st.integers(0, 99))
def test_chances_equal_a_sum_over_every_cut(rows, seed):
    rng, bounds = np.random.default_rng(seed), np.cumsum(rows, axis=1)
    log_odds, follows = rng.normal(0, 3, (len(rows), CLASSES)), rng.uniform(0.1, 3, (3, 3))
    expected = by_enumeration(bounds, log_odds, follows)
    assert chain_chances(bounds, log_odds, follows) == pytest.approx(expected)


def test_overwhelming_odds_over_a_long_video_do_not_overflow():
    bounds = np.arange(2000)[:, None] + [0, 1]
    log_odds = np.tile([900, -np.inf], (2000, 1))
    assert chain_chances(bounds, log_odds, np.ones((3, 3))) == pytest.approx((log_odds > 0) * 1)


@given(scored)
def test_hedging_scores_each_row_by_what_it_adds(segments):
    threshold = 0.4999  # no tIoU of these bounds ties with it
    hypotheses = Hypotheses(segments, np.array([threshold]))
    rows = hypotheses.segments
    matches = np.array([[plain_iou(a, b) > threshold for a in rows.bounds] for b in rows.bounds])
    alone = matches.reshape(len(rows), len(rows)) @ rows.scores
    assert hypotheses.chances(rows.scores, threshold) == pytest.approx(alone)
    picked = hypotheses.hedge(rows.scores, len(rows))
    assert len(np.unique(picked.bounds, axis=0)) == len(picked)
    assert picked.scores.max(initial=0) == pytest.approx(alone.max(initial=0), rel=0.1)
    assert picked.scores.sum() >= rows.scores.sum() - 1e-9  # every hypothesis ends up matched


def test_pairs_are_found_across_blocks_of_rows():
    rows = Segments.of(np.arange(1500)[:, None] + [0, 4])
    chances = Hypotheses(rows, np.array([0.5])).chances(rows.scores, 0.5)
    assert chances.tolist() == [2, *[3] * 1498, 2]


def test_long_segments_are_weighed_many_places_at_a_time():
    rng = np.random.default_rng(0)
    bounds = np.array([(0, 9), (1, 10), (2, 11), (9, 20), (10, 21), (11, 19), (12, 22)])
    log_odds, follows = rng.normal(0, 2, (len(bounds), CLASSES)), rng.uniform(0.1, 3, (3, 3))
    expected = by_enumeration(bounds, log_odds, follows)
    assert chain_chances(bounds, log_odds, follows) == pytest.approx(expected)


@pytest.mark.parametrize("rival", [2, -20])
def test_a_negligible_segment_still_gets_its_own_chance(rival):
    bounds = np.array([(0, 4), (2, 6), (5, 9)])
    log_odds = np.array([[rival, -30], [-15, -16], [-12, -30]], float)
    follows = np.random.default_rng(0).uniform(0.1, 3, (3, 3))
    expected = by_enumeration(bounds, log_odds, follows)
    assert chain_chances(bounds, log_odds, follows) == pytest.approx(expected, rel=1e-4, abs=0)
