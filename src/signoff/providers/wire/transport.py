"""Carries one conversation's requests, as little of each as it can, and all of it whenever in doubt."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception
from websockets import ClientConnection, State

from signoff.core.events import Waiting
from signoff.core.redact import MARK
from signoff.providers.wire.chain import Chain
from signoff.providers.wire.faults import NO_SOCKET, STALE_SOCKET, WireError, failure_in
from signoff.providers.wire.items import Json
from signoff.providers.wire.login import Access
from signoff.providers.wire.upstream import TURN_STATE, Upstream

ATTEMPTS = 9
ENDINGS = ("response.completed", "response.incomplete")
METADATA = ("response.metadata", "codex.response.metadata")
_NO_OUTPUT = (
    "response.created",
    "response.queued",
    "response.in_progress",
    "codex.rate_limits",
    "keepalive",
    *METADATA,
)
_FIRST_WAIT = 0.2
_MAX_TOTAL_WAIT = 60.0
"""Seconds of waiting for one request. A longer wait is the caller's, who may have a backup model."""
_LITE = "x-openai-internal-codex-responses-lite"


@dataclass
class Routing:
    """What the provider wants to hear again in each request of a turn."""

    lite: bool = False
    state: str = ""

    @property
    def headers(self) -> dict[str, str]:
        headers = {}
        if self.state:
            headers[TURN_STATE] = self.state
        if self.lite:
            headers[_LITE] = "true"
        return headers

    @property
    def metadata(self) -> dict[str, str]:
        """The headers in the form that a socket's frame carries them."""
        renamed = {_LITE: f"ws_request_header_{_LITE.replace('-', '_')}"}
        return {renamed.get(name, name): value for name, value in self.headers.items()}


class _RequestError(Exception):
    """Wraps the failure of a request itself, which may be retried. A failure of the login is not."""

    def __init__(self, error: WireError) -> None:
        super().__init__(str(error))
        self.error = error


@dataclass(frozen=True)
class _StartedResponse:
    """A response that has given its first output, and so can no longer be tried again."""

    access: Access
    first_events: list[Json]
    rest: AsyncGenerator[Json]


class Transport:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._socket: ClientConnection | None = None
        self._signed_in: Access | None = None
        self._chain: Chain | None = None

    async def stream(self, request: Json, routing: Routing, attempts: int) -> AsyncGenerator[Json]:
        """Yield the response's events. `attempts` counts for the socket and HTTP together. To cancel, close it."""

        def should_stop(attempt: RetryCallState) -> bool:
            return attempt.attempt_number >= attempts or attempt.idle_for + attempt.upcoming_sleep > _MAX_TOTAL_WAIT

        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_worth_retrying),
            wait=_backoff,
            stop=should_stop,
            before_sleep=lambda attempt: self._announce_wait(_error_of(attempt), attempt.upcoming_sleep),
            reraise=True,
        )
        try:
            started: _StartedResponse = await retrying(self._start, request, routing, set())
        except _RequestError as failure:
            raise failure.error from None
        try:
            async with aclosing(started.rest) as rest:
                for event in started.first_events:
                    yield event
                async for event in rest:
                    yield event
        except WireError as error:
            redacted = _without_token(error, started.access)
            if error.wait:  # a stream that has begun has no header left to say it in
                self._announce_wait(redacted, error.wait)
                await asyncio.sleep(min(error.wait, _MAX_TOTAL_WAIT))
            raise redacted from None

    async def _start(self, request: Json, routing: Routing, cured: set[str]) -> _StartedResponse:
        """Send the request, and read up to its first output."""
        while True:
            access = await self._upstream.login.access()
            events = self._attempt(access, request, routing)
            first_events = []
            try:
                async for event in events:
                    first_events.append(event)
                    if event["type"] not in _NO_OUTPUT:
                        break
            except WireError as error:
                if not await self._cure(error, access, cured):
                    raise _RequestError(_without_token(error, access)) from None
            else:
                return _StartedResponse(access, first_events, events)

    async def _cure(self, error: WireError, access: Access, cured: set[str]) -> bool:
        """Whether to try again at once. Each cause that is no outage, such as an old token, gets one free attempt."""
        cause = "login" if error.status == 401 else error.code
        if cause in cured:
            return False
        cured.add(cause)
        if error.status == 401:
            return await self._upstream.login.renew(access)
        return error.needs_a_fresh_start

    def _announce_wait(self, error: WireError, seconds: float) -> None:
        self._upstream.tell(Waiting(reason=str(error), seconds=seconds, limited=error.status == 429))

    def _attempt(self, access: Access, request: Json, routing: Routing) -> AsyncGenerator[Json]:
        if self._upstream.takes_sockets:
            return self._over_socket(access, request, routing)
        self.close()
        return _to_the_end(self._upstream.over_http(access, {**request, "stream": True}, routing.headers), routing)

    async def _over_socket(self, access: Access, request: Json, routing: Routing) -> AsyncGenerator[Json]:
        is_open = bool(self._socket and self._socket.state is State.OPEN and self._signed_in == access)
        chain = self._chain if is_open else None
        self._chain = None
        is_answered = is_whole = False
        try:
            if not (is_open and self._socket):
                self.close()
                self._socket = await self._upstream.connect(access)
                self._signed_in = access
            frame = _frame(chain.shortened(request) if chain else request, routing)
            async with aclosing(_to_the_end(self._upstream.over_socket(self._socket, frame), routing)) as events:
                async for event in events:
                    is_answered = is_answered or event["type"] not in METADATA
                    is_whole = event["type"] in ENDINGS
                    if event["type"] == "response.completed" and "id" in (response := event["response"]):
                        self._chain = Chain(request, response["output"], response["id"])
                    if is_whole:
                        self._upstream.note_socket(worked=True)
                    yield event
        except WireError as error:
            if is_open and error.status is None and not is_answered:  # it may have died while it stood idle
                raise WireError(str(error), code=STALE_SOCKET) from None
            if error.code != NO_SOCKET and (error.status is None or (error.status >= 500 and not self._socket)):
                self._upstream.note_socket(worked=False)
            raise
        finally:
            if not is_whole:  # the rest of this response must not be taken for the next one
                self.close()

    def close(self) -> None:
        socket = self._socket
        self._socket = None
        self._chain = None
        if socket:
            socket.transport.abort()  # a polite close could wait on a provider that has fallen silent


def _is_worth_retrying(failure: BaseException) -> bool:
    if not isinstance(failure, _RequestError) or failure.error.status == 401:
        return False
    return failure.error.is_transient or failure.error.needs_a_fresh_start


def _error_of(attempt: RetryCallState) -> WireError:
    failure = attempt.outcome.exception() if attempt.outcome else None
    assert isinstance(failure, _RequestError)
    return failure.error


def _backoff(attempt: RetryCallState) -> float:
    """The wait that the provider asked for, or else one that doubles each time."""
    if (asked := _error_of(attempt).wait) is not None:
        return asked
    return _FIRST_WAIT * 2.0 ** (attempt.attempt_number - 1)


def _without_token(error: WireError, access: Access) -> WireError:
    if len(access.token) < 8:  # a placeholder, such as "none"
        return error
    return error.reworded(str(error).replace(access.token, MARK))


def _frame(request: Json, routing: Routing) -> Json:
    frame = {name: value for name, value in request.items() if name not in ("stream", "background")}
    if routing.metadata:
        frame["client_metadata"] = {**(request.get("client_metadata") or {}), **routing.metadata}
    return {**frame, "type": "response.create"}


async def _to_the_end(events: AsyncGenerator[Json], routing: Routing) -> AsyncGenerator[Json]:
    """Yield events up to the response's end, and add the output to the last one, where some providers omit it."""
    output = []
    async with aclosing(events):
        async for event in events:
            if error := failure_in(event):
                raise error
            if event["type"] in METADATA:
                routing.state = routing.state or (event.get("headers") or {}).get(TURN_STATE, "")
            if event["type"] == "response.output_item.done" and "item" in event:
                output.append(event["item"])
            if event["type"] in ENDINGS:
                response = event.get("response") or {}
                yield {**event, "response": {**response, "output": output or response.get("output") or []}}
                return
            yield event
