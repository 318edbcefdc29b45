"""Requests to a tracker: pages, rate limits and outages."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx2 as httpx

from signoff import __version__
from signoff.core.errors import SignoffError
from signoff.core.outages import retry_after
from signoff.core.text import duration, one_line

_MOST_LIMITS = 6
_SECONDARY_WAIT = 60.0
"""GitHub asks for a minute, and more each time, when it names no time."""


class TrackerError(SignoffError):
    def __init__(self, text: str, status: int | None = None) -> None:
        super().__init__(text)
        self.status = status

    @property
    def may_pass(self) -> bool:
        """A request that failed like this may still have taken effect."""
        return self.status is None or self.status >= 500


class Api:
    def __init__(self, token: str, tell: Callable[[str], None]) -> None:
        headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
            "User-Agent": f"signoff/{__version__}",
        }
        self._client, self._token, self._tell = httpx.Client(headers=headers, timeout=60), token, tell

    def call(self, method: str, url: str, body: dict[str, str] | None = None) -> Any:
        return _content(self._send(method, url, body))

    def pages(self, url: str, **query: str) -> Iterator[Any]:
        """Only the query is taken from a link, so the token goes to no other address."""
        params = httpx.QueryParams({**query, "per_page": "100"})
        while True:
            response = self._send("GET", str(httpx.URL(url, params=params)))
            yield from _content(response) or ()
            if "next" not in response.links:
                return
            params = params.merge(httpx.URL(response.links["next"]["url"]).params)

    def _send(self, method: str, url: str, body: dict[str, str] | None = None) -> httpx.Response:
        for tries in range(1, _MOST_LIMITS + 1):
            try:
                # On a redirect to another host, the client drops the token.
                response = self._client.request(method, url, json=body, follow_redirects=method == "GET")
            except httpx.HTTPError as error:
                raise TrackerError(f"{url} cannot be reached: {error}") from None
            if tries == _MOST_LIMITS or (wait := _limit_in(response, tries)) is None:
                break
            self._tell(f"The tracker's rate limit is reached. Waiting {duration(wait)}.")
            time.sleep(wait)
        if not response.is_success:
            words = one_line(_message(response).replace(self._token, "GH_TOKEN"), 300)
            raise TrackerError(f"{method} {url} was answered {response.status_code}: {words}", response.status_code)
        return response


def _limit_in(response: httpx.Response, tries: int) -> float | None:
    """How long to wait, if this answer is a rate limit."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if (asked := retry_after(headers.get("retry-after", ""), time.time())) is not None:
        return asked
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        their_clock = parsedate_tz(headers.get("date"))
        return max(int(headers["x-ratelimit-reset"]) - (mktime_tz(their_clock) if their_clock else time.time()), 0) + 1
    is_limit = response.status_code == 429 or "rate limit" in _message(response).lower()
    return _SECONDARY_WAIT * 2.0 ** (tries - 1) if is_limit else None


def _content(response: httpx.Response) -> Any:
    try:
        return response.json() if response.content else None
    except ValueError:
        raise TrackerError(f"{response.url} does not answer in JSON. Is --api-url right?", 200) from None


def _message(response: httpx.Response) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return f"{response.json()['message']} {response.json().get('errors') or ''}"
    return response.text
