"""The provider's end of the wire: its socket, its HTTP endpoint, and which of the two is to be used."""

import asyncio
import json
import math
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress

import httpx2
from websockets import ClientConnection, InvalidStatus, WebSocketException, connect

from signoff import __version__
from signoff.core.events import EngineEvent, Noticed
from signoff.core.text import one_line
from signoff.providers.wire.faults import NO_SOCKET, WireError, refusal
from signoff.providers.wire.items import Json
from signoff.providers.wire.login import Access, Login

LARGEST = 64 * 1024 * 1024
"""Bytes in a request or an event."""
TURN_STATE = "x-codex-turn-state"
_SOCKET_FAILURES = 3
_TIME_ON_HTTP = 900
_CONNECT_TIMEOUT = 30
_NOT_ABOUT_SOCKETS = (401, 408, 429, 500, 502, 503, 504)
_PREVIEW = {"OpenAI-Beta": "responses_websockets=2026-02-06"}


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """Refuse the redirect, so that the token goes only to the address that the user gave."""
        return exc


class Upstream:
    def __init__(
        self, url: str, login: Login, silence: float, tell: Callable[[EngineEvent], None], *, sockets: bool = True
    ) -> None:
        self.url = url
        self.login = login
        self.silence = silence
        self.tell = tell
        self._http = httpx2.AsyncClient(base_url=url, timeout=httpx2.Timeout(silence, connect=_CONNECT_TIMEOUT))
        self._noticed: set[str] = set()
        self._socket_failures = 0
        self._http_until = 0.0 if sockets else math.inf

    @property
    def takes_sockets(self) -> bool:
        return time.monotonic() >= self._http_until

    def notice(self, text: str) -> None:
        if text not in self._noticed:
            self._noticed.add(text)
            self.tell(Noticed(text=text))

    def note_socket(self, *, worked: bool) -> None:
        self._socket_failures = 0 if worked else self._socket_failures + 1
        if self._socket_failures >= _SOCKET_FAILURES:
            self._fall_back(_TIME_ON_HTTP, f"The WebSocket to {self.url} kept failing, so HTTP stood in for a while.")

    def _fall_back(self, seconds: float, why: str) -> None:
        self._socket_failures = 0
        self._http_until = time.monotonic() + seconds
        self.notice(why)

    async def connect(self, access: Access) -> ClientConnection:
        try:
            return await _Connect(
                f"ws{self.url[4:]}/responses", additional_headers=_headers(access) | _PREVIEW, user_agent_header=None,
                max_size=LARGEST, open_timeout=_CONNECT_TIMEOUT, ping_timeout=self.silence,
            )  # fmt: skip
        except InvalidStatus as error:
            answer = error.response
            if answer.status_code in _NOT_ABOUT_SOCKETS:
                raise refusal(
                    answer.status_code, dict(answer.headers.raw_items()), answer.body.decode(errors="replace")
                ) from None
            self._fall_back(math.inf, f"{self.url} takes no WebSocket ({answer.status_code}), so HTTP is used.")
            raise WireError(str(error), code=NO_SOCKET) from None
        except (OSError, WebSocketException, ImportError) as error:  # a SOCKS proxy needs a further package
            raise self._unreachable(error) from None

    async def over_socket(self, socket: ClientConnection, frame: Json) -> AsyncGenerator[Json]:
        try:
            await socket.send(json.dumps(frame, separators=(",", ":")))
            while True:
                async with asyncio.timeout(self.silence):
                    text = await socket.recv()
                yield _event(text)
        except (OSError, WebSocketException) as error:
            raise self._unreachable(error) from None

    async def over_http(self, access: Access, request: Json, headers: dict[str, str]) -> AsyncGenerator[Json]:
        body = json.dumps(request)
        headers = _headers(access) | headers | {"Content-Type": "application/json"}
        try:
            async with self._http.sse(
                "responses", method="POST", content=body, headers=headers, max_event_size=LARGEST
            ) as source:
                answer = source.response
                if not answer.is_success:
                    await answer.aread()
                    raise refusal(answer.status_code, answer.headers, answer.text)
                answer.headers.setdefault("content-type", "text/event-stream")
                yield {"type": "response.metadata", "headers": dict(answer.headers)}  # as a socket would say it
                async for message in source:
                    if message.data not in ("", "[DONE]"):
                        yield _event(message.data)
        except httpx2.HTTPError as error:
            raise self._unreachable(error) from None
        raise WireError(f"The stream from {self.url} ended before the response did.")

    async def models(self, access: Access, etag: str = "") -> httpx2.Response:
        headers = _headers(access) | ({"If-None-Match": etag} if etag else {})
        try:
            return await self._http.get("models", headers=headers, timeout=10)
        except httpx2.HTTPError as error:
            raise self._unreachable(error) from None

    def _unreachable(self, error: Exception) -> WireError:
        if isinstance(error, TimeoutError | httpx2.TimeoutException):
            return WireError(f"{self.url} did not answer in time.")
        return WireError(f"The connection to {self.url} failed ({str(error) or type(error).__name__}).")

    async def aclose(self) -> None:
        await self._http.aclose()


def _headers(access: Access) -> dict[str, str]:
    return {"Authorization": f"Bearer {access.token}", "User-Agent": f"signoff/{__version__}", "originator": "signoff"}


def _event(text: str | bytes) -> Json:
    with suppress(ValueError):
        if isinstance(event := json.loads(text), dict) and isinstance(event.get("type"), str):
            return event
    raise WireError(f"The provider sent what is no Responses event: {one_line(repr(text), 200)}")
