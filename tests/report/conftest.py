import os
import shutil

import pytest

WIDE = {"width": 1280, "height": 800}


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="it needs the dev extra")
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page that must raise no error, and ask for nothing beyond this machine."""
    context, problems = browser.new_context(viewport=WIDE, has_touch=True), []
    page = context.new_page()
    own = ("file:", "blob:", "data:", "http://127.0.0.1:")
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
    yield page
    context.close()
    assert not problems
