"""From made-up evidence, through the chain, to rows. No network takes part."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.localizing import posterior
from pipeline.localizing.candidates import Candidates, fuse
from pipeline.localizing.habits import Habits
from pipeline.localizing.kinds import Kind, find_kinds, kind_numbers, tracks_of, widened
from pipeline.localizing.picking import pick_rows
from pipeline.localizing.posterior import Evidence, weigh_segments
from pipeline.segments import Segments

DURATIONS = 16


def actions_of(*rows):
    return Segments.of([row[:2] for row in rows], labels=[row[2] for row in rows])


def listed(rows):
    return sorted(zip(*rows.bounds.T.tolist(), rows.labels.tolist(), strict=True))


def evidence_for(actions, kinds, steps):
    tracks = len(tracks_of(kinds))
    classes, (starts, ends) = np.full((steps, len(kinds)), -6.0), np.full((2, steps, tracks), -9.0)
    for (start, end), kind in zip(
        widened(actions.bounds).astype(int), kind_numbers(actions, kinds), strict=True
    ):
        classes[start:end, kind] = 6
        starts[start, kinds[kind].track] = ends[end - 1, kinds[kind].track] = 2
    return Evidence(classes, starts, ends, np.zeros((steps, DURATIONS, tracks)))


def weighed(actions, steps, evidence=None):
    kinds = find_kinds([actions] * 2, named=True)
    evidence = evidence or evidence_for(actions, kinds, steps)
    return weigh_segments(evidence, Habits.of([actions], kinds), kinds, 1, steps, 1), kinds


def detected(actions, steps, evidence=None):
    candidates, kinds = weighed(actions, steps, evidence)
    return pick_rows(candidates.named, kinds, 1)[0]


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.integers(8, 30), st.sampled_from([0, 4, 16, 17, 33, 1500]), st.booleans()),
        min_size=1,
        max_size=6,
    )
)
def test_clear_actions_of_any_length_are_found_exactly(rows):
    bounds = np.cumsum([row[:2] for row in rows]).reshape(-1, 2)
    actions = Segments.of(bounds, labels=["ab"[row[2]] for row in rows])
    assert listed(detected(actions, bounds.max() + 9)) == listed(actions)


def test_kinds_share_a_track_unless_they_happen_at_once():
    actions = actions_of((5, 25, "a"), (15, 40, "b"), (20, 20, "b"), (39, 50, "c"), (60, 70, "a"))
    kinds = find_kinds([actions] * 2, named=True)
    assert [(k.label, k.instant, k.track) for k in kinds] == [
        ("a", False, 0),
        ("b", False, 1),
        ("b", True, 2),
        ("c", False, 0),
    ]
    assert listed(detected(actions, 80)) == listed(actions)
    assert {kind.track for kind in find_kinds([actions], named=True)} == {0}  # once is a slip
    assert find_kinds([actions] * 2, named=False)[0] == Kind(label="", overlaps_itself=True)


def test_a_class_that_overlaps_itself_keeps_both_actions():
    actions = actions_of((5, 14, "a"), (10, 20, "a"))
    evidence = evidence_for(actions, [Kind(label="a")], 40)
    evidence.cells[:] = -9
    evidence.cells[[5, 10], [8, 9]] = 0
    assert listed(detected(actions, 40, evidence)) == listed(actions)


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 90))
def test_any_evidence_gives_chances_and_detections_that_do_not_overlap(seed, steps):
    rng = np.random.default_rng(seed)
    shapes = (steps, 2), (steps, 1), (steps, 1), (steps, DURATIONS, 1)
    evidence = Evidence(*(rng.normal(0, 4, shape) for shape in shapes))
    candidates, kinds = weighed(actions_of((0, 9, "a"), (9, 40, "b")), steps, evidence)
    cells, times = candidates.segments, np.arange(steps)[:, None] + 0.5
    assert (((cells.starts < times) & (times < cells.ends)) @ cells.scores).max() < 1 + 1e-5
    detections, ranked = pick_rows(candidates.named, kinds, 1)
    detections = detections.in_time_order()
    assert (detections.starts[1:] >= detections.ends[:-1]).all()
    assert set(ranked.labels) == {"a", "b"}
    assert 0 < ranked.scores.min() <= ranked.scores.max() <= 1


def test_parts_of_a_long_video_leave_no_seams(monkeypatch):
    actions = Segments.of(np.arange(0, 2900, 37)[:, None] + [2, 31], labels=["a", "b"] * 39 + ["a"])
    whole = detected(actions, 3000)
    monkeypatch.setattr(posterior, "PART_STEPS", 1100)
    in_parts = detected(actions, 3000)
    assert listed(in_parts) == listed(whole) == listed(actions)
    assert in_parts.in_time_order().scores == pytest.approx(whole.in_time_order().scores, abs=1e-3)


def test_the_usual_order_names_an_action_that_looks_like_two_classes():
    actions = Segments.of(np.arange(0, 600, 20)[:, None] + [2, 12], labels=list("abc") * 10)
    evidence = evidence_for(actions, find_kinds([actions], named=True), 600)
    evidence.classes[82:92] = -6, 5, 6  # a b, which looks a little more like a c
    assert listed(detected(actions, 600, evidence)) == listed(actions)


def test_named_candidates_are_stored_and_fused(tmp_path):
    first, second = (weighed(actions_of((5, 15, label)), 30)[0] for label in "ab")
    stored = Candidates.load(first.save(tmp_path / "candidates.npz"))
    assert listed(stored.named) == listed(first.named)
    assert stored.named.scores.tolist() == first.named.scores.tolist()
    best = fuse([stored, second, second]).named.ranked()[:2]
    assert best.labels.tolist() == ["b", "a"]
    assert best.scores == pytest.approx([2 / 3, 1 / 3], abs=0.01)


def test_an_instant_is_placed_by_its_class_whatever_its_boundaries_say():
    actions = actions_of((20, 20, "a"), (50, 50, "b"))
    evidence = evidence_for(actions, find_kinds([actions], named=True), 80)
    evidence.starts[:], evidence.ends[:] = np.roll(evidence.starts, 2), np.roll(evidence.ends, 2)
    assert listed(detected(actions, 80, evidence)) == listed(actions)
