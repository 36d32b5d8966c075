import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from pipeline.dataset.parts import by_recording, on_recording_clock, rejoined
from pipeline.formats.labels import Labels, Video
from pipeline.localizing.card import Prediction
from pipeline.report import page as report_page
from pipeline.report.mistakes import Mistakes, pair_up
from pipeline.report.outcome import Outcome
from pipeline.segments import Segments
from tests.helpers import tal
from tests.report.browsing import PHONE, cut_off, overlap, press, spot, until

LONG_NAME = "a_run_<b>_with_a_long_name_$x$_" + 8 * "learning_rate"


def report_with(monkeypatch, change, *runs):
    """The address of a report in which `change` has altered the last run's outcome."""

    def altered(folder, name):
        outcome = Outcome(folder, name)
        if folder == runs[-1] and outcome.found:  # read while its labels still fit
            change(outcome)
        return outcome

    monkeypatch.setattr(report_page, "Outcome", altered)
    assert tal("report", "--run", *runs) == 0
    return (runs[0] / "report.html").as_uri()


def test_runs_are_compared_in_one_offline_file(finished, rerun):
    assert tal("report", "--run", rerun, finished / "run") == 0
    page = (rerun / "report.html").read_text("utf-8")
    assert page.count("Worst misses") == 2
    assert ">拉" in page
    assert "http" not in page
    assert "cannot be compared" not in page


def test_the_figures_are_the_runs_own(finished):
    run = Outcome(finished / "run", "run")
    assert run.recall.auc == pytest.approx(run.metrics["auc"])
    assert np.mean(list(run.precisions.values())) == pytest.approx(run.metrics["map"])


def test_every_action_and_detection_is_counted_once():
    actions = Segments.of([(0, 1), (2, 3), (4, 5), (6, 6)], labels=["a", "a", "b", "b"])
    rows = [
        ((0, 1), 0.9, "b"),  # a false alarm, since the right class has the first claim
        ((0, 0.9), 0.5, "a"),
        ((2, 3), 0.8, "b"),  # the wrong class
        ((4, 4.4), 0.7, "b"),  # too short: a miss and a false alarm
        ((6.05, 6.05), 0.6, "b"),
        ((8, 9), 1.0, "a"),  # in ignored time
    ]
    video = Video("v", actions, ignored=Segments.of([(7, 10)]))
    mistakes = Mistakes.among(list(pair_up(video, Segments.of(*zip(*rows, strict=True)), 0.08)))
    assert mistakes.confusion == [[1, 1, 0], [0, 1, 1], [0, 2, 0]]
    assert [(pair.action.bounds, round(pair.overlap, 2)) for pair in mistakes.misses] == [
        ((4, 5), 0.4)
    ]
    assert [pair.detection.score for pair in mistakes.false_alarms] == [0.9, 0.7]
    assert [pair.labels for pair in mistakes.wrong_classes] == [("a", "b")]


def test_parts_go_back_on_their_recordings_clock():
    rows, names = Segments.of([(1, 2)]), ["match@100-150", "match@20-70", "clip@1-2"]
    labels = Labels(None, {name: Video(name, rows, fps=10, frames=50) for name in names})
    parts = by_recording(labels)
    assert list(parts) == ["clip@1-2", "match"]
    match, found = rejoined(parts["match"]), on_recording_clock(parts["match"], labels.truth)
    assert match.actions.bounds.tolist() == found.bounds.tolist() == [[3, 4], [11, 12]]
    assert match.ignored.bounds.tolist() == [[0, 2], [7, 10]]


def test_a_comparison_shows_each_run_under_its_own_labels(page, rerun, monkeypatch, capsys):
    def relabel(run):
        video = run.labels.videos[min(run.labels.videos)]
        actions = Segments.of(video.actions.bounds, labels=["other"] * len(video.actions))
        run.labels = run.labels.having([replace(video, actions=actions)])
        run.thresholds = run.thresholds - 0.05

    other = shutil.copytree(rerun, rerun.with_name(LONG_NAME))
    page.goto(report_with(monkeypatch, relabel, rerun, other))
    for warning in ("validated on different videos", "different labels", "different tIoU"):
        assert warning in page.inner_text("body")
    assert "different videos" in capsys.readouterr().out
    tracks = page.evaluate("timeline.tracks.map((t) => [t.name, t.actions[0].label == 'other'])")
    assert tracks == [
        ["Labels of run", False],
        ["Detections of run", False],
        [f"Labels of {LONG_NAME}", True],
        [f"Detections of {LONG_NAME}", False],
    ]
    swatches = page.locator("figure .legend span, td.name", has_text=LONG_NAME).locator("i")
    assert swatches.count() > 3
    assert len({own.get_attribute("style") for own in swatches.all()}) == 1

    page.set_viewport_size(PHONE)
    page.locator("section", has_text="Wrong classes").last.locator("button").first.press("Enter")
    assert page.inner_text("#caption").startswith(f"Detections of {LONG_NAME}: ")
    press(page, "ArrowUp")
    assert page.inner_text("#caption").startswith(f"Labels of {LONG_NAME}: other")
    assert not cut_off(page)


def test_a_short_action_can_be_found_in_two_hours(page, rerun, monkeypatch):
    starts = np.arange(5000) * 1.4
    rows = Segments.of(np.c_[starts, starts + 0.3], labels=["serve"] * 5000)

    def lengthen(run):
        run.labels = run.labels.having([Video("long", rows, fps=25, frames=180_000)])
        run.found = {"long": Prediction(*[rows[np.arange(5000) != 4000]] * 3)}

    page.goto(report_with(monkeypatch, lengthen, rerun))
    assert page.locator("#viewer *").count() < 150  # the page does not grow with the actions
    page.click("text=5600.00–5600.30")
    until(page, "timeline.axis.textContent.includes('1:33:20')")
    assert page.evaluate("timeline.x(5600.3) - timeline.x(5600)") > 20
    page.mouse.move(*spot(page, 5600))
    page.mouse.wheel(600, 0)
    until(page, "timeline.from > 5600")


def test_choosing_an_action_plays_just_that_action(page, filmed, tmp_path):
    assert tal("report", "--run", filmed / "run") == 0
    page.goto((filmed / "run/report.html").as_uri())
    assert page.locator("img").count() == 0  # a class is named like a tag
    start, end = page.evaluate("DATA.videos[0].tracks[0].rows[1]")[:2]
    page.mouse.click(*spot(page, (start + end) / 2))
    until(page, "player.video.paused && player.video.played.length")
    played = page.evaluate("[player.video.played.start(0), player.video.played.end(0)]")
    assert played[0] == pytest.approx(start, abs=0.1)
    assert end - 0.05 < played[1] < end + 2
    assert not overlap(page, "video", ".scroller")

    page.goto(shutil.copyfile(filmed / "run/report.html", tmp_path / "moved.html").as_uri())
    until(page, "!player.problem.hidden")
    page.locator(".scroller").focus()
    press(page, "ArrowRight", "ArrowRight", "Enter")
    assert re.search(r"match #\d\.mp4 has moved", page.inner_text("#player"))
