"""Brings one page to rest, and takes its picture."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlsplit, urlunsplit

from playwright.async_api import Browser, Error, Page, Request, Response

from signoff.core.errors import SignoffError
from signoff.core.text import duration
from signoff.tools.visual.plan import Shot
from signoff.tools.visual.results import Taken
from signoff.tools.visual.settings import Route, Step

_PAUSE = 0.1
_MASK = "#8892a6"  # Playwright's magenta would pass for a difference
_LOAD_THE_REST = """async () => {
    for (const image of document.images) image.loading = "eager";
    await Promise.allSettled([document.fonts.ready, ...[...document.images].map(image => image.decode())]);
}"""


class _PageError(SignoffError):
    pass


class _PageRequests:
    """What a page is still waiting for, and how its server answered."""

    def __init__(self, page: Page) -> None:
        self.status = 0
        self._page = page
        self._open: set[Request] = set()
        page.on("request", self._started)
        page.on("requestfinished", self._ended)
        page.on("requestfailed", self._ended)
        page.on("response", self._answered)

    @property
    def is_busy(self) -> bool:
        return bool(self._open)

    def _started(self, request: Request) -> None:
        if request.resource_type not in ("eventsource", "media"):
            self._open.add(request)

    def _ended(self, request: Request) -> None:
        self._open.discard(request)

    def _answered(self, response: Response) -> None:
        if response.request.is_navigation_request() and response.frame == self._page.main_frame:
            self.status = response.status


async def take(browser: Browser, base: str, shot: Shot) -> Taken:
    try:
        return Taken(shot, await _capture(browser, address(base, shot.route.path), shot))
    except (Error, _PageError) as error:
        return Taken(shot, problem=_without_secrets(_first_line(error)))


def address(base: str, path: str) -> str:
    """The address of a route. The base's query goes with every route, since it may hold a token."""
    app = urlsplit(base)
    route = urlsplit(path)
    whole = app.path if route.path == "/" else app.path.rstrip("/") + route.path
    query = "&".join(filter(None, [app.query, route.query]))
    return urlunsplit((app.scheme, app.netloc, whole or "/", query, route.fragment or app.fragment))


async def _capture(browser: Browser, url: str, shot: Shot) -> bytes:
    """Take one screenshot, in a profile of its own, so that it does not depend on the ones before it."""
    route = shot.route
    page = await browser.new_page(
        viewport={"width": shot.width, "height": shot.height}, color_scheme=route.color_scheme,
        reduced_motion="reduce", locale="en-US", timezone_id="UTC", service_workers="block",
    )  # fmt: skip
    try:
        page.set_default_timeout(route.timeout * 1000)
        traffic = _PageRequests(page)
        await page.goto(url)
        _refuse_errors(page, traffic, route)
        for number, step in enumerate(route.steps, 1):
            await _perform(page, step, number)
        png = await _stable_screenshot(page, traffic, route)
        _refuse_errors(page, traffic, route)
        return png
    finally:
        with suppress(Error):
            await page.close()


def _refuse_errors(page: Page, traffic: _PageRequests, route: Route) -> None:
    if page.url.startswith("chrome-error:"):
        raise _PageError("it led to a page that did not load")
    if traffic.status != route.status and (route.status or traffic.status >= 400):
        raise _PageError(f"the server answered with status {traffic.status}")


async def _perform(page: Page, step: Step, number: int) -> None:
    [(action, target)] = step.model_dump(exclude_none=True, exclude={"text"}).items()
    element = page.locator(target)
    actions: dict[str, Callable[[], Awaitable[object]]] = {
        "click": element.click,
        "hover": element.hover,
        "fill": lambda: element.fill(step.text or ""),
        "select": lambda: element.select_option(step.text),
        "scroll_to": element.scroll_into_view_if_needed,
        "wait_for": element.first.wait_for,
        "press": lambda: page.keyboard.press(target),
    }
    try:
        await actions[action]()
    except Error as error:
        raise _PageError(f"step {number} ({action} {target}) failed: {_first_line(error)}") from None


async def _stable_screenshot(page: Page, traffic: _PageRequests, route: Route) -> bytes:
    """The first picture that is like the one before it, with no request open."""
    last = None
    wait_until = time.monotonic() + route.timeout / 3  # a page that polls is never without one

    def is_loading() -> bool:
        return traffic.is_busy and time.monotonic() < wait_until

    with suppress(TimeoutError):
        async with asyncio.timeout(route.timeout):
            while True:
                png = None if is_loading() else await _screenshot(page, route)
                if png and png == last and not is_loading():
                    return png
                last = png
                await asyncio.sleep(_PAUSE)
    raise _PageError(f"the page was still loading or changing after {duration(route.timeout)}; mask what moves")


async def _screenshot(page: Page, route: Route) -> bytes | None:
    """Take a screenshot, or return None if the page has just gone on to another."""
    masks = [page.locator(selector) for selector in route.mask]
    try:
        await page.evaluate(_LOAD_THE_REST)
        return await page.screenshot(
            full_page=route.full_page, animations="disabled", caret="hide", mask=masks, mask_color=_MASK
        )
    except Error as error:
        if "context was destroyed" in error.message:
            return None
        raise


def _first_line(error: Exception) -> str:
    """The error's first line, without the log of calls that Playwright adds."""
    return str(error).strip().partition("\n")[0]


def _without_secrets(text: str) -> str:
    """Remove passwords and queries from the addresses in a text, since reports are published."""
    return re.sub(r"(https?://)(?:[^\s/]*@)?([^\s?]*)\S*", r"\1\2", text)
