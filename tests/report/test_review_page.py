import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from pipeline import api
from pipeline.formats.labels import read_labels
from pipeline.formats.submission import write_submission
from pipeline.segments import Segments
from tests.helpers import TINY, easy_video, tal, write_video
from tests.numbered import BITS, number_in, pictures_of, write_numbered
from tests.report.browsing import PHONE, cut_off, drag, overlap, press, reviewing, spot, until

MARKUP = "</script><img src=x>拉 $a$"
FOUND = Segments.of(
    [(1, 2), (1.4, 2.4), (4, 5), (7, 7), (8, 9)],
    [0.9, 0.4, 0.6, 0.8, 0.1],
    ["serve", MARKUP, "serve", "serve", "serve"],
)


@pytest.fixture(scope="module")
def match(tmp_path_factory):
    return write_numbered(tmp_path_factory.mktemp("review") / "match #1.mp4", 250)


def words(folder, video, found=FOUND):
    detections = write_submission(folder / "found.json", {video.stem: found})
    return [video, "--detections", detections, "--out", folder / "reviewed.json"]


def visit(page, address):
    page.goto(address)
    until(page, "video && player.video.readyState >= 2")


def saved(page, folder):
    """The actions and the unchecked spans that training would read."""
    until(page, "!saver.busy")
    [video] = read_labels(folder / "reviewed.json").videos.values()
    rows = zip(video.actions.bounds.round(3).tolist(), video.actions.labels, strict=True)
    return [(*bounds, label) for bounds, label in rows], video.ignored.bounds.round(3).tolist()


def frame_on_show(page):
    until(page, "!player.video.seeking && player.video.readyState >= 2")
    pixels = page.evaluate(
        """() => {
        const { videoWidth: width, videoHeight: height } = player.video;
        const pen = new OffscreenCanvas(width, height).getContext("2d");
        pen.drawImage(player.video, 0, 0);
        return [...pen.getImageData(0, 0, width, 13).data];
        }"""
    )
    return number_in(np.reshape(pixels, (13, 8 * BITS, 4)))


def test_everything_can_be_done_by_keyboard(page, tmp_path, match):
    with reviewing(*words(tmp_path, match), "--threshold", 0.2) as address:
        visit(page, address)
        assert page.inner_text("#waiting") == "4 undecided, and 1 below the threshold"
        press(page, "n", "a", "r")
        assert saved(page, tmp_path) == ([(1, 2, "serve")], [[0, 1], [2.4, 10]])

        press(page, "l")
        page.keyboard.type("smash")
        press(page, "Enter", "Tab", "Tab", "Tab", "Tab", "Tab")
        page.keyboard.type("5.2")
        press(page, "Enter")
        assert saved(page, tmp_path)[0][1] == (4, 5.2, "smash")

        page.evaluate("player.video.pause(), player.seek(4)")
        press(page, ".", ".", ".", ",", "i", "1", "Shift+ArrowRight", "Shift+ArrowRight", "Shift+M")
        assert frame_on_show(page) == 152
        assert saved(page, tmp_path)[0][1:] == [(4.08, 5.2, MARKUP), (6.08, 6.08, MARKUP)]
        assert page.locator("img").count() == 0

        press(page, "Control+z", "Control+z", "Control+y", "0", "c")
        wanted = [(1, 2, "serve"), (4.08, 5.2, MARKUP), (7, 7, "serve")]
        assert saved(page, tmp_path) == (wanted, [])
        assert page.inner_text("#progress") == "100% checked"
        assert "serve\t2\t0:01.0\t0" in page.inner_text("#counts tbody")


def test_everything_can_be_done_by_mouse(page, tmp_path, match):
    with reviewing(*words(tmp_path, match)) as address:
        visit(page, address)
        page.mouse.click(*spot(page, 1.7, lane=1))  # under another action
        assert page.inner_text("#caption").startswith(MARKUP)
        page.click("#reject")
        drag(page, 1.98, 2.98)
        drag(page, 4.5, 4.1)
        drag(page, 7, 6.6)
        drag(page, 6, 5.2)
        moved = [(1, 3, "serve"), (3.6, 4.6, "serve"), (5.2, 6, MARKUP), (6.6, 6.6, "serve")]
        assert saved(page, tmp_path)[0] == moved
        page.click("#undo")
        page.select_option("#order", "doubt")
        assert "score 0.10" in page.inner_text("#caption")
        assert page.is_hidden("#last-step")
        page.click("#accept")
        assert page.is_visible("#last-step")
        assert saved(page, tmp_path)[0] == [*moved[:2], moved[3], (8, 9, "serve")]


def test_it_works_on_a_phone(page, tmp_path, match):
    page.set_viewport_size(PHONE)
    with reviewing(*words(tmp_path, match)) as address:
        visit(page, address)
        page.touchscreen.tap(*spot(page, 4.5))
        assert not cut_off(page)
        assert not overlap(page, "video", ".scroller")

        touch = page.context.new_cdp_session(page)

        def swipe(*fingers):
            for kind, step in (("touchStart", 0), ("touchMove", 1), ("touchEnd", None)):
                places = [] if step is None else [spot(page, finger[step]) for finger in fingers]
                points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(places)]
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        swipe((4.5, 5.7))
        until(page, "video.past.length")
        assert saved(page, tmp_path)[0] == [(5.2, 6.2, "serve")]
        swipe((3, 1), (7, 9))
        until(page, "timeline.span < 6")


def test_video_that_browsers_cannot_play_is_shown_to_the_frame(page, tmp_path):
    video = write_numbered(tmp_path / "old.mpg", 300, tones_s=[1])
    with reviewing(*words(tmp_path, video)) as address:
        visit(page, address)
        for frame in (0, 225, 74, 75, 299):
            page.evaluate(f"player.seek({frame / 25})")
            assert frame_on_show(page) == frame
        page.evaluate("player.play({ start: 5.8, end: 6.2 })")  # from one piece into the next
        until(page, "player.video.paused && player.video.currentTime >= 6.2")
        assert page.evaluate("player.video.webkitAudioDecodedByteCount")


def test_two_hours_with_5000_detections_survive_a_killed_server(page, tmp_path):
    video = write_numbered(tmp_path / "long.mp4", 720, times_ms=range(0, 7_200_000, 10_000))
    rng = np.random.default_rng(0)
    starts = np.sort(rng.uniform(0, 7180, 5000)).round(2)
    found = Segments.of(np.c_[starts, starts + 1], rng.random(5000), rng.choice(["a", "b"], 5000))
    given = words(tmp_path, video, found)
    command = [sys.executable, "-m", "pipeline", "review", *map(str, given), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            visit(page, server.stdout.readline().split()[-1])
            page.select_option("#order", "doubt")
            press(page, "Tab", "a", "r", "a")
            until(page, "!saver.busy")
        finally:
            server.kill()
    # The page does not grow with the detections, and the selected one is large enough to drag.
    assert page.locator("body *").count() < 250
    assert page.evaluate("timeline.x(selected.end) - timeline.x(selected.start)") > 50

    press(page, "a")
    until(page, "saver.failed")
    assert "not saved" in page.inner_text("#saved")
    accepted = sorted(starts[np.argsort(found.scores)[[0, 2]]])
    page.on("dialog", lambda dialog: dialog.accept())
    with reviewing(*given) as address:
        visit(page, address)
        assert page.inner_text("#waiting") == "4997 undecided"
        assert [start for start, _, _ in saved(page, tmp_path)[0]] == accepted


def test_a_second_tab_cannot_undo_the_first(page, tmp_path, match):
    with reviewing(*words(tmp_path, match)) as address:
        visit(page, address)
        theirs = page.request.get(f"{address}videos/0").json()
        theirs["actions"][2]["status"] = "accepted"
        assert page.request.put(f"{address}videos/0", data=theirs).ok
        press(page, "n", "a")
        until(page, "saver.failed")
        assert "another tab" in page.inner_text("#saved")
    rows = json.loads((tmp_path / "reviewed.json").read_text("utf-8"))["database"][match.stem]
    assert [row["segment"] for row in rows["annotations"] if row["label"] == "serve"] == [[4, 5]]


def test_the_whole_way_predict_correct_train_again_and_cut(page, tmp_path, filmed):
    data, out = tmp_path / "data", tmp_path / "reviewed.json"
    shutil.copytree(filmed / "data", data, ignore=shutil.ignore_patterns("*.csv"))
    values, truth = easy_video(9)
    flashes = [np.full((32, 32, 3), 20 + 200 * (value > 1), np.uint8) for value in values[:, 2]]
    video = write_video(data / "new.mp4", flashes)
    old = ["--run", filmed / "run", "--labels", filmed / "data/labels.csv"]
    with reviewing(video, *old, "--out", out) as address:
        visit(page, address)
        press(page, "n")
        assert page.evaluate("selected.start") == pytest.approx(truth[0]["start_id"], abs=0.3)
        for field, value in (("label", "smash"), ("start", 0.5), ("end", 2.5)):
            page.fill(f"#{field}", str(value))
            press(page, "Enter")
        page.locator("#threshold").fill("1")
        page.evaluate("timeline.view(0, 4)")
        page.click("#confirm")
        until(page, "!saver.busy")
    assert read_labels(out).videos["new"].ignored.bounds.round(3).tolist() == [[4, 20]]

    settings = TINY | {
        "fps": 10,
        "extract.model": filmed / "extractor/model",
        "train.steps_per_epoch": 2,
    }
    settings |= {"labels": out, "validation_share": 0}
    assert tal("run", "--data", data, "--run", tmp_path / "again", **settings) == 0
    trained = read_labels(tmp_path / "again/split/fold0/train.json").videos
    assert [name for name in trained if name.startswith("new")] == ["new@0-40"]
    assert "smash" in api.load_model(tmp_path / "again").card.blueprint.classes

    assert tal("cut", out, data, "--label", "smash", "--out", tmp_path / "reel.mp4") == 0
    shown = [picture.mean() > 100 for picture in pictures_of(tmp_path / "reel.mp4")]
    assert shown == list(values[5:25, 2] > 1)
