"""One recording, labels that stop partway, and ignored spans."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import api
from pipeline.dataset.coverage import with_unlabelled_rests
from pipeline.dataset.parts import Part, cut, rejoined
from pipeline.formats.labels import Labels, Video
from pipeline.segments import Segments
from tests.dataset.samples import write_recording, write_rows, write_set
from tests.helpers import FPS, TINY, easy_video, intervals, tal


def frames_of(bounds):
    return {frame for start, end in bounds for frame in range(round(start), round(end))}


@given(st.lists(intervals, max_size=6), st.lists(intervals, min_size=1, max_size=3))
def test_parts_hold_nothing_ignored_and_no_action_as_background(actions, ignored):
    video = Video("v", Segments.of(actions), fps=1, frames=80, ignored=Segments.of(ignored))
    seen = set()
    for part in cut(video):
        _, first, end = Part.named(part.name)
        own = frames_of([(first, end)])
        assert not own & (seen | frames_of(ignored))
        assert frames_of(part.actions.bounds + first) == own & frames_of(actions)
        seen |= own
    if parts := cut(video):
        again = rejoined(parts, 80)
        assert frames_of(again.ignored.bounds) == set(range(80)) - seen
        assert frames_of(again.actions.bounds) == seen & frames_of(actions)
    touched = frames_of(
        own for own in [*actions, *ignored] if frames_of([own]) & frames_of(ignored)
    )
    assert frames_of(actions) - touched <= seen


def places(labels):
    return [Part.named(name) for name in labels.videos]


@pytest.mark.parametrize("folds", [1, 3])
def test_one_recording_is_split_in_time_with_gaps(prepare, tmp_path, folds):
    values, actions = write_recording(tmp_path / "data", 1000, 1000)
    outcome = prepare(fps=FPS, folds=folds)
    for fold in outcome.folds:
        assert fold.labelled.action_count == len(actions)
        for a, b in itertools.product(places(fold.train), places(fold.validation)):
            assert max(a.first, b.first) - min(a.end, b.end) >= 8
        [part] = places(fold.validation)
        stored = outcome.index.open(part.name).read(np.arange(part.end - part.first))
        assert stored == pytest.approx(values[part.first : part.end], abs=0.02)
    assert len({name for fold in outcome.folds for name in fold.validation.videos}) == folds


def test_a_copy_of_the_only_recording_does_not_validate_it(prepare, tmp_path):
    values, actions = write_recording(tmp_path / "data", 1000, 1000)
    np.save(tmp_path / "data/match (1)", values)
    write_rows(tmp_path / "data", {"match": actions, "match (1)": actions[1:]})
    assert {part.recording for part in places(prepare(fps=FPS).folds[0].labelled)} == {"match"}


def test_too_few_actions_to_split_are_refused(prepare, tmp_path):
    write_recording(tmp_path / "data", 120, 120)
    assert "label at least 4" in prepare(fps=FPS).problems


def test_the_rest_after_the_labels_is_left_out_unless_it_is_background(prepare, tmp_path):
    write_recording(tmp_path / "data", 2000, 500)
    outcome = prepare(fps=FPS)
    assert "of 200 s, so the rest is unlabelled" in outcome.shown
    assert 460 < max(part.end for part in places(outcome.folds[0].labelled)) < 520
    whole = prepare(fps=FPS, partly_labelled=False).folds[0].labelled
    assert max(part.end for part in places(whole)) == 2000


@pytest.mark.parametrize(("stopping", "marked"), [(1, 1), (6, 0)])
def test_a_quiet_end_that_most_videos_have_is_background(tmp_path, stopping, marked):
    rows = Segments.of([(start, start + 1) for start in range(1, 40, 4)])
    videos = (Video(str(n), rows, fps=1, frames=160 if n < stopping else 40) for n in range(6))
    labels = with_unlabelled_rests(Labels(tmp_path, {}).having(videos), None)
    assert sum(len(video.ignored) for video in labels.videos.values()) == marked
    assert len(labels.remarks) == 1


def test_an_ignored_span_is_cut_out_and_its_video_stays_on_one_side(prepare, tmp_path):
    write_set(tmp_path / "data", (200, 200, 200))
    with (tmp_path / "data/labels.csv").open("a") as file:
        file.write("\nv0,8,12,ignore")
    [fold] = prepare(fps=FPS).folds
    assert list(fold.validation.videos) == ["v0@0-80", "v0@120-200"]
    assert list(fold.train.videos) == ["v1", "v2"]
    assert fold.validation.action_count == 4


def unchecked_between(name, actions, from_s=0):
    """Rows that ignore all time between the actions, as accepting them in a review leaves it."""
    edges = [0, *(action[key] for action in actions for key in ("start_id", "end_id")), 100]
    spans = zip(edges[::2], edges[1::2], strict=True)
    return [f"{name},{start},{end},ignore" for start, end in spans if end > from_s]


@pytest.mark.parametrize("checked_s", [0, 50])
def test_an_action_between_ignored_spans_trains_and_never_validates(prepare, tmp_path, checked_s):
    _, actions = write_recording(tmp_path / "data", 1000, 1000)
    write_rows(
        tmp_path / "data", {"match": actions}, *unchecked_between("match", actions, checked_s)
    )
    outcome = prepare(fps=FPS)
    [fold] = outcome.folds
    assert fold.labelled.action_count == len(actions)
    assert [part.first < checked_s * FPS for part in places(fold.validation)] == (
        [True] if checked_s else []
    )
    assert ("nothing is validated" in outcome.shown) == (not checked_s)


def test_folds_validate_only_on_what_has_background(prepare, tmp_path):
    write_set(tmp_path / "data", (200,) * 3)
    videos = {f"v{seed}": easy_video(seed)[1] for seed in range(3)}
    rows = unchecked_between("v0", videos["v0"]) + unchecked_between("v1", videos["v1"], 12)
    write_rows(tmp_path / "data", videos, *rows)
    outcome = prepare(fps=FPS, folds=2)
    assert sorted(fold.validation.action_count for fold in outcome.folds) == [3, 5]
    assert all(fold.train.videos.keys() <= outcome.index.videos.keys() for fold in outcome.folds)


def test_a_quarter_of_one_recording_is_enough_to_predict_all_of_it(tmp_path):
    """Its features are stored as downloads often are, and `tal predict` reads them so too."""
    data, run = tmp_path / "data", tmp_path / "run"
    values, actions = write_recording(data, 4000, 1000)
    (data / "match.npy").unlink()
    np.save(data / "match_rgb", values[:, :2].T)
    np.save(data / "match_flow", values[:, 2:].T)
    api.run(data, run, settings=TINY | {"fps": FPS})
    assert not tal("predict", data, "--run", run, "--out", tmp_path / "found.csv")
    write_rows(tmp_path, {"match": actions})
    for found in (run / "detections.json", tmp_path / "found.csv"):
        assert api.evaluate(tmp_path / "labels.csv", found, tious=[0.5]).map > 90
