"""The browser for tests: Chromium, or Firefox if RETIGRAPH_TEST_BROWSER=firefox."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

IS_FIREFOX = os.environ.get("RETIGRAPH_TEST_BROWSER") == "firefox"
OFFLINE_FIREFOX_PREFERENCES = {"network.dns.disabled": True, "network.captive-portal-service.enabled": False}


def find_executable(*names):
    return next(filter(None, map(shutil.which, names)), None)


def launch_browser(playwright):
    if IS_FIREFOX:  # an installed one, through WebDriver BiDi
        path = find_executable("firefox-esr", "firefox")
        return playwright.firefox.launch(
            channel="moz-firefox", executable_path=path, firefox_user_prefs=OFFLINE_FIREFOX_PREFERENCES
        )
    path = find_executable("chromium", "chromium-browser", "google-chrome")
    if path is None and not Path(playwright.chromium.executable_path).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium: run `playwright install chromium`")
    return playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch_browser(playwright)
