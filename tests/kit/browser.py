"""The system's Chromium, kept off the network."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
]


@contextmanager
def chromium():
    """While it is open, Playwright's event loop runs in this thread, and no other loop can."""
    found = next(filter(None, map(shutil.which, _NAMES)), None)
    assert found, f"Install a browser: none of {', '.join(_NAMES)} is on PATH."
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=found, args=_FLAGS) as browser,
    ):
        yield browser
