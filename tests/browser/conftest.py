"""A real Chromium, which Playwright drives. Without Playwright, these tests are skipped."""

import shutil
from urllib.parse import urlsplit

import pytest

from tests.browser.support import LAPTOP

# Chromium would otherwise call home as it starts.
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="session")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*_QUIET, "--disable-gpu"])


@pytest.fixture
def problems():
    """What went wrong in the test's pages. A test that expects something clears the list."""
    found = []
    yield found
    assert not found


@pytest.fixture
def new_page(browser, problems):
    """Opens a tab. Errors, and requests that leave the page's origin, count as problems."""
    context = browser.new_context(viewport=LAPTOP)

    def note_message(message):
        if message.type == "error":
            problems.append(message.text)

    def note_request(request):
        is_the_page = request.is_navigation_request() and request.frame.parent_frame is None
        wanted, own = urlsplit(request.url), urlsplit(request.frame.page.url)
        is_inline = wanted.scheme in ("data", "blob")
        if not (is_the_page or is_inline or (own.netloc and wanted[:2] == own[:2])):
            problems.append(f"a request for {request.url}")

    context.on("console", note_message)
    context.on("weberror", lambda failure: problems.append(str(failure.error)))
    context.on("request", note_request)
    yield context.new_page
    context.close()


@pytest.fixture
def page(new_page):
    return new_page()
