"""Carries one conversation's requests, as little of each as it can, and all of it whenever in doubt."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field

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
_PATIENCE = 60.0
"""Seconds of waiting for one request. A longer wait is the caller's, who may have a backup model."""
_LITE = "x-openai-internal-codex-responses-lite"


@dataclass
class Routing:
    """What the provider wants to hear again in each request of a turn."""

    lite: bool = False
    state: str = ""

    @property
    def headers(self) -> dict[str, str]:
        return ({TURN_STATE: self.state} if self.state else {}) | ({_LITE: "true"} if self.lite else {})

    @property
    def metadata(self) -> dict[str, str]:
        """A frame has no headers of its own."""
        renamed = {_LITE: f"ws_request_header_{_LITE.replace('-', '_')}"}
        return {renamed.get(name, name): value for name, value in self.headers.items()}


@dataclass
class _Budget:
    """For all of a request's attempts, over the socket and over HTTP together."""

    attempts: int
    failures: int = 0
    waited: float = 0.0
    spared: set[str] = field(default_factory=set)

    def spares(self, cause: str) -> bool:
        """Each cause that is no outage gets one try for nothing."""
        is_first, self.spared = cause not in self.spared, {*self.spared, cause}
        return is_first

    def wait_after(self, error: WireError) -> float | None:
        wait = _FIRST_WAIT * 2.0**self.failures if error.wait is None else error.wait
        self.failures, self.waited = self.failures + 1, self.waited + wait
        may_retry = (error.may_pass or error.needs_a_fresh_start) and self.failures < self.attempts
        return wait if may_retry and self.waited <= _PATIENCE else None


class Transport:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._socket: ClientConnection | None = None
        self._signed_in: Access | None = None
        self._chain: Chain | None = None

    async def stream(self, request: Json, routing: Routing, attempts: int) -> AsyncGenerator[Json]:
        """Events up to the response's end. Once there is output, nothing is tried again. To cancel, close it."""
        budget = _Budget(attempts)
        while True:
            access, held, has_output = await self._upstream.login.access(), [], False
            try:
                async with aclosing(self._attempt(access, request, routing)) as events:
                    async for event in events:
                        held.append(event)
                        has_output |= event["type"] not in _NO_OUTPUT
                        while has_output and held:
                            yield held.pop(0)
                return
            except WireError as error:
                safe = error.reworded(str(error).replace(access.token, MARK)) if len(access.token) >= 8 else error
                if has_output and error.wait:  # a stream that has begun has no header left to say it in
                    await self._wait(safe, error.wait)
                if has_output or not await self._recover(safe, access, budget):
                    raise safe from None

    async def _recover(self, error: WireError, access: Access, budget: _Budget) -> bool:
        if error.status == 401:
            return budget.spares("login") and await self._upstream.login.renew(access)
        if error.needs_a_fresh_start and budget.spares(error.code):
            return True
        if (wait := budget.wait_after(error)) is None:
            return False
        await self._wait(error, wait)
        return True

    async def _wait(self, error: WireError, seconds: float) -> None:
        self._upstream.tell(Waiting(reason=str(error), seconds=seconds, limited=error.status == 429))
        await asyncio.sleep(min(seconds, _PATIENCE))

    def _attempt(self, access: Access, request: Json, routing: Routing) -> AsyncGenerator[Json]:
        if self._upstream.takes_sockets:
            return self._over_socket(access, request, routing)
        self.close()
        return _to_the_end(self._upstream.over_http(access, {**request, "stream": True}, routing.headers), routing)

    async def _over_socket(self, access: Access, request: Json, routing: Routing) -> AsyncGenerator[Json]:
        is_open = bool(self._socket and self._socket.state is State.OPEN and self._signed_in == access)
        chain, self._chain, is_answered, is_whole = self._chain if is_open else None, None, False, False
        try:
            if not (is_open and self._socket):
                self.close()
                self._socket, self._signed_in = await self._upstream.connect(access), access
            frame = _frame(chain.shortened(request) if chain else request, routing)
            async with aclosing(_to_the_end(self._upstream.over_socket(self._socket, frame), routing)) as events:
                async for event in events:
                    is_answered, is_whole = is_answered or event["type"] not in METADATA, event["type"] in ENDINGS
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
        socket, self._socket, self._chain = self._socket, None, None
        if socket:
            socket.transport.abort()  # a polite close could wait on a provider that has fallen silent


def _frame(request: Json, routing: Routing) -> Json:
    frame = {name: value for name, value in request.items() if name not in ("stream", "background")}
    if routing.metadata:
        frame["client_metadata"] = {**(request.get("client_metadata") or {}), **routing.metadata}
    return {**frame, "type": "response.create"}


async def _to_the_end(events: AsyncGenerator[Json], routing: Routing) -> AsyncGenerator[Json]:
    """The last event is sure to list the output, which some providers leave out of it."""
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
