"""Use the pages as a person does."""

import contextlib
import threading
from concurrent.futures import Future
from unittest import mock

from pipeline.report import review_server
from tests.helpers import tal

PHONE = {"width": 360, "height": 740}


@contextlib.contextmanager
def reviewing(*words):
    """The address of `tal review`, which runs in a thread."""
    started, make = Future(), review_server.review_server

    def remember(*arguments):
        started.set_result(make(*arguments))
        return started.result()

    def run():
        try:
            tal("review", *words, "--no-browser")
        finally:
            started.cancel()

    with mock.patch.object(review_server, "review_server", remember):
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        server, address = started.result()
    try:
        yield address
    finally:
        server.shutdown()
        thread.join()


def until(page, condition):
    page.wait_for_function(f"() => {condition}", polling=20)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def spot(page, seconds, lane=0, track=0):
    """Where on the screen a time lies, in a lane of the timeline."""
    canvas = page.locator("#timeline canvas").nth(track)
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    return box["x"] + page.evaluate(f"timeline.x({seconds})"), box["y"] + 26 * lane + 13


def drag(page, from_s, to_s, lane=0):
    page.mouse.move(*spot(page, from_s, lane))
    page.mouse.down()
    page.mouse.move(*spot(page, to_s, lane), steps=2)
    page.mouse.up()


def cut_off(page):
    """What sticks out of the window, other than inside a frame that scrolls."""
    return page.evaluate(
        """[...document.querySelectorAll("body *:not(.table *, .scroller *, svg *)")]
        .filter((part) => part.getBoundingClientRect().right > innerWidth + 1)
        .map((part) => part.outerHTML.slice(0, 80))"""
    )


def overlap(page, first, second):
    a, b = (page.locator(selector).bounding_box() for selector in (first, second))
    return all(
        a[at] < b[at] + b[size] and b[at] < a[at] + a[size]
        for at, size in (("x", "width"), ("y", "height"))
    )
