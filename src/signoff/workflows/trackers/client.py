"""An HTTP client for a tracker's API, which follows pages and waits out rate limits."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx2 as httpx
from tenacity import RetryCallState, Retrying, retry_if_result, stop_after_attempt

from signoff import __version__
from signoff.core.outages import retry_after
from signoff.core.text import duration, one_line
from signoff.workflows.trackers.base import TrackerError

_MAX_ATTEMPTS = 6
_SECONDARY_WAIT = 60.0
"""GitHub asks for a minute, and more each time, when it names no time."""


class TrackerClient:
    def __init__(self, token: str, notify: Callable[[str], None]) -> None:
        headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
            "User-Agent": f"signoff/{__version__}",
        }
        self._http = httpx.Client(headers=headers, timeout=60)
        self._token = token
        self._notify = notify

    def call(self, method: str, url: str, body: dict[str, str] | None = None) -> Any:
        return _content(self._send(method, url, body))

    def text(self, url: str) -> str:
        return self._send("GET", url).text

    def pages(self, url: str, query: Mapping[str, str], within: str = "") -> Iterator[Any]:
        """Yield the items of every page, which may be `within` a key of it.

        Only the query is taken from a link, so the token goes to no other address.
        """
        params = httpx.QueryParams({**query, "per_page": "100"})
        while True:
            response = self._send("GET", str(httpx.URL(url, params=params)))
            content = _content(response)
            if within and isinstance(content, dict):
                content = content.get(within)
            yield from content or ()
            if "next" not in response.links:
                return
            params = params.merge(httpx.URL(response.links["next"]["url"]).params)

    def _send(self, method: str, url: str, body: dict[str, str] | None = None) -> httpx.Response:
        retrying = Retrying(
            retry=retry_if_result(lambda response: _rate_limit_wait(response, 1) is not None),
            wait=lambda attempt: _rate_limit_wait(_response_of(attempt), attempt.attempt_number) or 0,
            stop=stop_after_attempt(_MAX_ATTEMPTS),
            before_sleep=self._announce_wait,
            retry_error_callback=_response_of,
        )
        try:
            # On a redirect to another host, the client drops the token.
            response = retrying(self._http.request, method, url, json=body, follow_redirects=method == "GET")
        except httpx.HTTPError as error:
            raise TrackerError(f"{url} cannot be reached: {error}") from None
        if not response.is_success:
            message = one_line(_message(response).replace(self._token, "GH_TOKEN"), 300)
            raise TrackerError(f"{method} {url} was answered {response.status_code}: {message}", response.status_code)
        return response

    def _announce_wait(self, attempt: RetryCallState) -> None:
        self._notify(f"The tracker's rate limit is reached. Waiting {duration(attempt.upcoming_sleep)}.")


def _response_of(attempt: RetryCallState) -> httpx.Response:
    assert attempt.outcome
    response: httpx.Response = attempt.outcome.result()
    return response


def _rate_limit_wait(response: httpx.Response, attempt_number: int) -> float | None:
    """How long to wait, if this answer is a rate limit."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if (asked := retry_after(headers.get("retry-after", ""), time.time())) is not None:
        return asked
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        their_clock = parsedate_tz(headers.get("date"))
        now = mktime_tz(their_clock) if their_clock else time.time()
        return max(int(headers["x-ratelimit-reset"]) - now, 0) + 1
    if response.status_code == 429 or "rate limit" in _message(response).lower():
        return _SECONDARY_WAIT * 2.0 ** (attempt_number - 1)
    return None


def _content(response: httpx.Response) -> Any:
    try:
        return response.json() if response.content else None
    except ValueError:
        raise TrackerError(f"{response.url} does not answer in JSON. Is --api-url right?", 200) from None


def _message(response: httpx.Response) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return f"{response.json()['message']} {response.json().get('errors') or ''}"
    return response.text
