"""Finds and starts a browser of the Chromium family."""

import os
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from playwright.async_api import Browser, Error, async_playwright

from signoff.core.errors import InputError
from signoff.core.text import one_line

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge", "msedge")
# On macOS and Windows, installers leave PATH alone.
_PLACES = (
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"%ProgramFiles%\Google\Chrome\Application\chrome.exe",
    r"%ProgramFiles(x86)%\Microsoft\Edge\Application\msedge.exe",
)
# With these, one page gives the same pixels each time.
_FLAGS = ("--disable-gpu", "--disable-lcd-text", "--disable-partial-raster", "--font-render-hinting=none")


@asynccontextmanager
async def started(wanted: str | None) -> AsyncIterator[Browser]:
    async with async_playwright() as playwright:
        program = _find(wanted, playwright.chromium.executable_path)
        try:
            browser = await playwright.chromium.launch(executable_path=program, args=[*_FLAGS, "--disable-quic"])
        except Error as error:
            said = re.findall(r"\[err\] (.+)", error.message) or error.message.splitlines()
            raise InputError(f"The browser {program} did not start: {one_line(said[0], 300)}") from None
        try:
            yield browser
        finally:
            with suppress(Error):
                await browser.close()


def _find(wanted: str | None, playwrights_own: str) -> Path:
    if wanted:
        names = [os.path.expanduser(wanted)]
        missing = f"The browser {wanted} was not found."
    else:
        names = [*_NAMES, *map(os.path.expandvars, _PLACES), playwrights_own]
        missing = "No browser was found. Put Chromium, Chrome or Edge on PATH, or name one with --browser."
    for name in names:
        if found := shutil.which(name):
            return Path(found).absolute()
    raise InputError(missing)
