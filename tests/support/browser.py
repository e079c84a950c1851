"""Headless Chromium."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.daemons import program


@contextmanager
def browsing(address, **settings):
    """The page, with what it requested and complained of."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-quic"])
        page = browser.new_page(**settings)
        page.requested, page.complaints = [], []
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("console", lambda message: page.complaints.append(message.text))
        page.on("pageerror", lambda error: page.complaints.append(error))
        page.on("dialog", lambda dialog: page.complaints.append(dialog.dismiss()))
        page.goto(address)
        yield page
        browser.close()
