"""Take the README's picture of the review page, on a drawn match with made-up detections.

python -m scripts.review_picture docs/review.png
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import av
import cv2
import numpy as np
from playwright.sync_api import sync_playwright

from pipeline.formats.submission import write_submission
from pipeline.segments import Array, Segments

FPS, SECONDS, STROKE_S = 10, 24, 1.5
WHITE, SKIN, DARK = (245, 245, 245), (230, 185, 150), (30, 35, 45)


def scene(at_s: float) -> Array:
    picture = np.full((450, 800, 3), (38, 52, 74), np.uint8)
    picture[300:] = (150, 62, 58)
    for left in (250, 540):
        cv2.rectangle(picture, (left, 290), (left + 10, 385), DARK, -1)
    table = np.array([(245, 250), (555, 250), (595, 292), (205, 292)])
    cv2.fillPoly(picture, [table], (28, 110, 190), cv2.LINE_AA)
    cv2.polylines(picture, [table], True, WHITE, 2, cv2.LINE_AA)
    cv2.line(picture, (400, 228), (400, 292), WHITE, 4)
    swing = np.cos(np.pi * at_s / STROKE_S)  # 1 when the ball is at the right, -1 at the left
    for side, shirt in ((-1, (235, 190, 50)), (1, (60, 180, 150))):
        x = 400 + side * 290
        hand = (x - side * int(55 + 25 * side * swing), 232)
        for foot in (-32, 32):
            cv2.line(picture, (x, 290), (x + foot, 385), DARK, 18, cv2.LINE_AA)
        cv2.line(picture, (x - side * 8, 205), hand, SKIN, 12, cv2.LINE_AA)
        cv2.line(picture, (x, 275), (x - side * 8, 205), shirt, 42, cv2.LINE_AA)
        cv2.circle(picture, (x - side * 16, 158), 22, SKIN, -1, cv2.LINE_AA)
        cv2.circle(picture, (hand[0] - side * 10, 222), 15, (220, 40, 50), -1, cv2.LINE_AA)
    cv2.circle(
        picture, (int(400 + 190 * swing), int(165 + 55 * swing**2)), 6, WHITE, -1, cv2.LINE_AA
    )
    return picture


def write_match(folder: Path) -> None:
    with av.open(str(folder / "match.mp4"), "w") as container:
        stream = container.add_stream("libx264", FPS, width=800, height=450)
        for frame in range(FPS * SECONDS):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene(frame / FPS), "rgb24")))
        container.mux(stream.encode())
    rng = np.random.default_rng(1)
    hits = np.arange(1, SECONDS / STROKE_S) * STROKE_S
    bounds = hits[:, None] + rng.uniform((-0.7, 0.6), (-0.6, 0.7), (len(hits), 2))
    labels = ["serve", *rng.choice(["drive", "push", "smash"], len(hits) - 1)]
    found = Segments.of(bounds.round(1), rng.uniform(0.45, 0.99, len(hits)), labels)
    stray = Segments.of([(5.3, 6.5), (17, 18.3)], [0.31, 0.22], ["push", "drive"])
    write_submission(folder / "found.json", {"match": Segments.join([found, stray])})


def main(out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        write_match(Path(folder))
        words = ["review", "match.mp4", "--detections", "found.json", "--no-browser"]
        command = [sys.executable, "-m", "pipeline", *words]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1200, "height": 760})
                page.goto(server.stdout.readline().split()[-1])
                page.wait_for_selector("#queue button")
                for key in "naaaraaaa":
                    page.keyboard.press(key)
                page.evaluate(
                    "change({ confirmed: [[0, 11.2]] }, selected);"
                    "player.video.pause(); player.seek(11.8); timeline.view(0, 24)"
                )
                page.wait_for_timeout(1500)
                caption = page.locator("#caption").bounding_box()
                assert caption is not None
                page.screenshot(
                    path=out, clip={"x": 0, "y": 0, "width": 1200, "height": caption["y"] + 32}
                )
            finally:
                server.terminate()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
