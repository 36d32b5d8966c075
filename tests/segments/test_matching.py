from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.segments import Segments
from pipeline.segments.matching import close_pairs, lie_in
from pipeline.segments.overlap import iou
from pipeline.segments.precision import true_positives
from pipeline.segments.segmental import edit_distance, score_video
from tests.helpers import plain_iou

seeds = st.integers(0, 10**6)


def scattered(rng, count):
    starts, lengths = rng.integers(0, 400, count), np.floor(2 ** rng.uniform(-1, 8, count))
    bounds = np.stack([starts, starts + lengths], axis=1) / 25
    return Segments.of(bounds, rng.random(count), rng.choice(["a", "b"], count))


@settings(max_examples=20)
@given(seeds, st.sampled_from([0.05, 0.25, 0.5, 1]))
def test_the_search_finds_the_pairs_that_comparing_all_does(seed, least):
    rng = np.random.default_rng(seed)
    actions, rows = scattered(rng, 100).bounds, scattered(rng, 200).bounds
    pairs = close_pairs(actions, rows, least)
    expected = np.argwhere(iou(rows[:, None], actions) >= least).tolist()
    assert sorted(map(list, zip(pairs.rows, pairs.actions, strict=True))) == expected


@settings(max_examples=20)
@given(seeds)
def test_each_row_claims_the_closest_free_action(seed):
    rng = np.random.default_rng(seed)
    actions, rows = scattered(rng, 40), scattered(rng, 60)
    actions = actions[actions.lengths > 0]
    for threshold in (0.1, 0.5):
        free, expected = dict(enumerate(actions.bounds.tolist())), []
        for bounds, label in zip(rows.bounds.tolist(), rows.labels, strict=True):
            offers = {n: plain_iou(bounds, free[n]) for n in free if actions.labels[n] == label}
            best = max(offers, key=offers.get, default=None)
            expected.append(offers.get(best, 0) >= threshold)
            if expected[-1]:
                del free[best]
        assert true_positives(actions, rows, np.array([threshold]))[:, 0].tolist() == expected


def test_a_long_video_never_compares_all_with_all():
    starts = np.arange(50_000.0)  # all pairs would take 20 GB
    actions = Segments.of(np.stack([starts, starts + 0.8], axis=1))
    rows = Segments.join([actions, Segments.of([(0, 50_000)] * 1000)])
    assert true_positives(actions, rows, np.array([0.1])).sum() == 50_000


def test_a_row_lies_in_spans_that_hold_most_of_it():
    rows = Segments.of([(0, 3), (1, 4), (3, 3), (2, 2), (4, 9), (4.5, 7.5)])
    spans = Segments.of([(2, 4), (3, 5), (7, 9)])
    assert lie_in(rows, spans).tolist() == [False, True, True, False, True, False]


def stretches(frames):
    found, start = [], 0
    for label, run in groupby(frames):
        end = start + len(list(run))
        found, start = found + ([(label, (start, end))] if label else []), end
    return found


def levenshtein(first, second):
    costs = list(range(len(second) + 1))
    for row, a in enumerate(first, start=1):
        above, costs = costs, [row]
        for at, b in enumerate(second):
            costs.append(min(above[at + 1] + 1, costs[-1] + 1, above[at] + (a != b)))
    return costs[-1]


@given(*[st.lists(st.integers(0, 2), max_size=80)] * 2)
def test_edit_distance_equals_the_plain_table(first, second):
    assert edit_distance(np.array(first), np.array(second)) == levenshtein(first, second)


@settings(max_examples=60)
@given(st.lists(st.tuples(*[st.sampled_from(["", "a", "a", "b"])] * 2), max_size=30))
def test_segmental_scores_equal_the_frame_by_frame_definition(frames):
    true, found = zip(("a", "a"), *frames, strict=True)
    wanted, offered = stretches(true), stretches(found)

    def as_rows(own):
        return Segments.of([bounds for _, bounds in own], labels=[label for label, _ in own])

    scores = score_video(as_rows(wanted), as_rows(offered), Segments.of(), len(true))
    assert scores.accuracy == pytest.approx(100 * np.mean(np.array(true) == found))
    edits = levenshtein(*([label for label, _ in own] for own in (wanted, offered)))
    assert scores.edit == pytest.approx(100 * (1 - edits / max(len(wanted), len(offered))))
    for percent, f1 in scores.f1.items():
        used = set()
        for label, bounds in offered:
            overlaps = [plain_iou(bounds, own) * (label == name) for name, own in wanted]
            if max(overlaps) >= percent / 100:
                used.add(np.argmax(overlaps))
        precision, recall = len(used) / len(offered), len(used) / len(wanted)
        assert f1 == pytest.approx(200 * precision * recall / (precision + recall or 1))
