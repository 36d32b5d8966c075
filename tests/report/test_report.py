import shutil

import pytest

from pipeline.commands import main


def test_runs_are_compared_in_one_offline_file(finished, rerun):
    assert main(["report", "--run", str(rerun), str(finished / "run")]) == 0
    page = (rerun / "report.html").read_text()
    assert page.count("Worst misses") == 2
    assert "<td>拉" in page
    assert "http" not in page


def test_clicking_a_segment_plays_just_that_segment(filmed):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    assert main(["report", "--run", str(filmed / "run")]) == 0
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.goto((filmed / "run/report.html").as_uri())
        assert page.locator("img").count() == 0  # a class is named like a tag
        segment = page.locator(".track b").nth(1)
        segment.click()
        page.wait_for_function("video.paused && video.played.length")
        played = page.evaluate("[video.played.start(0), video.played.end(0), video.videoWidth]")
        start, end = (float(segment.get_attribute(f"data-{side}")) for side in ("start", "end"))
        assert played[0] == pytest.approx(start, abs=0.1)
        assert end - 0.05 < played[1] < end + 2
        assert played[2] == 32
