"""Chromium. Every test also fails on an error in the console, a dialog or a request."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from recordings import page_of


@pytest.fixture(scope="session")
def browser():
    names = [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, filter(None, names))), None)
    if not path:
        pytest.exit("No Chromium was found. Install it (`apt install chromium`), or set CHROMIUM to its path.", 1)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def show(browser, tmp_path):
    trouble = []

    def show(source, **options):
        """`source` is a page, or the text to report on."""
        path = source if isinstance(source, Path) else page_of(tmp_path, source)
        page, address = browser.new_page(**options), path.as_uri()
        for event in ["console", "pageerror", "dialog"]:
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: request.url == address or trouble.append(request.url))
        page.goto(address)
        return page

    yield show
    for context in browser.contexts:
        context.close()
    assert trouble == []
