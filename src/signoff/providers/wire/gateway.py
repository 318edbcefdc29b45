"""Puts the wire behind an ordinary Responses endpoint on loopback, with a token of its own."""

import asyncio
import json
import math
import secrets
import socket
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Protocol

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError

from signoff.core.errors import SignoffError
from signoff.core.text import digest
from signoff.providers.wire import items
from signoff.providers.wire.faults import WireError, refusal
from signoff.providers.wire.items import Json
from signoff.providers.wire.upstream import LARGEST, Upstream

_MAX_CONVERSATIONS = 32
_SESSION_HEADERS = ("x-session-affinity", "session-id")
_GAVE_UP = 424
"""Most clients retry a 5xx, which would multiply our own retries."""


class _Tool(BaseModel):
    type: str
    name: str | None = None
    description: str | None = None
    format: Json | None = None
    tools: list["_Tool"] | None = None


class _Item(BaseModel):
    name: str | None = None
    content: str | list[Json] | None = None
    output: str | list[Json] | Json | None = None
    tools: list[_Tool] | None = None


class _Request(BaseModel):
    """The part of a request that the wire reads. The provider checks the rest."""

    model: str
    input: str | list[_Item]
    instructions: str | None = None
    tools: list[_Tool] | None = None
    reasoning: Json | None = None
    client_metadata: Json | None = None


class Responder(Protocol):
    def respond(self, request: Json) -> AsyncGenerator[Json]: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class _OpenConversation:
    responder: Responder
    in_use: asyncio.Lock = field(default_factory=asyncio.Lock)


class Gateway:
    def __init__(self, upstream: Upstream, responder_for: Callable[[str], Responder]) -> None:
        self.url = ""
        self.token = secrets.token_urlsafe(32)
        self._upstream = upstream
        self._responder_for = responder_for
        self._conversations: dict[str, _OpenConversation] = {}
        app = web.Application(middlewares=[self._authorise_and_report], client_max_size=LARGEST)
        app.router.add_post("/v1/responses", self._respond)
        app.router.add_get("/v1/responses", self._refuse_a_socket)
        app.router.add_get("/v1/models", self._models)
        # A client that hangs up has cancelled its request.
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)

    async def open(self, listener: socket.socket) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()
        self.url = "http://{}:{}/v1".format(*listener.getsockname())

    async def close(self) -> None:
        await self._runner.cleanup()
        for conversation in self._conversations.values():
            conversation.responder.close()
        await self._upstream.aclose()

    @web.middleware
    async def _authorise_and_report(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        try:
            if not secrets.compare_digest(offered, f"Bearer {self.token}".encode()):
                raise WireError("This gateway takes only the token that it printed.", 401, "invalid_api_key")
            if (request.content_length or 0) > LARGEST:
                raise WireError(f"A request may have {LARGEST >> 20} MB.", 413)
            return await handler(request)
        except web.HTTPNotFound:
            unknown = WireError("This gateway serves only /v1/responses and /v1/models.")
            return web.json_response({"error": _described(unknown)}, status=404)
        except WireError as error:
            status = error.status if error.status and 400 <= error.status < 500 else _GAVE_UP
            headers = {"Retry-After": str(math.ceil(error.wait))} if error.wait else {}
            return web.json_response({"error": _described(error)}, status=status, headers=headers)
        except (SignoffError, OSError) as error:
            return web.json_response({"error": _described(WireError(str(error)))}, status=_GAVE_UP)

    async def _refuse_a_socket(self, _: web.Request) -> web.Response:
        raise WireError("Send whole requests over HTTP. The gateway keeps the socket.", 426)

    async def _models(self, _: web.Request) -> web.Response:
        answer = await self._upstream.models(await self._upstream.login.access())
        if not answer.is_success:
            raise refusal(answer.status_code, answer.headers, "The provider does not list its models.")
        return web.Response(body=answer.content, content_type="application/json")

    async def _respond(self, request: web.Request) -> web.StreamResponse:
        body = _checked(await request.read())
        conversation = self._conversation(_conversation_of(request, body))
        async with conversation.in_use, aclosing(conversation.responder.respond(body)) as events:
            if body.get("stream"):
                return await _streamed(request, events)
            return web.json_response([event async for event in events][-1]["response"])

    def _conversation(self, key: str) -> _OpenConversation:
        conversation = self._conversations.pop(key, None) or _OpenConversation(self._responder_for(key))
        idle = [name for name, other in self._conversations.items() if not other.in_use.locked()]
        if len(self._conversations) >= _MAX_CONVERSATIONS and idle:
            self._conversations.pop(idle[0]).responder.close()
        self._conversations[key] = conversation
        return conversation


def _checked(data: bytes) -> Json:
    try:
        body = json.loads(data)
        _Request.model_validate(body)
    except ValidationError as error:
        problem = error.errors()[-1]
        place = problem["loc"][0] if problem["loc"] else "its top"
        raise WireError(f"The request, at {place}: {problem['msg']}.", 400) from None
    except (ValueError, RecursionError):
        raise WireError("The request is not JSON.", 400) from None
    given = [items.message("user", body["input"])] if isinstance(body["input"], str) else body["input"]
    if stateful := [name for name in ("previous_response_id", "conversation", "background") if body.get(name)]:
        raise WireError(
            f"`{stateful[0]}` cannot be used here. Send the whole history, and the gateway shortens it.", 400
        )
    return {**body, "input": given}


def _conversation_of(request: web.Request, body: Json) -> str:
    """The key of a request's conversation.

    A client's side requests, as for a title, share its session but not its cache key.
    """
    session = next(filter(None, map(request.headers.get, _SESSION_HEADERS)), None)
    return digest(session or items.split(body["input"])[1][:1], body.get("prompt_cache_key"))


async def _streamed(request: web.Request, events: AsyncGenerator[Json]) -> web.StreamResponse:
    """Send the events as a stream. Until the first event, a failure can still be told by its status."""
    first = await anext(events)
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})

    async def send(event: Json) -> None:
        await response.write(f"data: {json.dumps(event)}\n\n".encode())

    with suppress(ConnectionError):
        await response.prepare(request)
        await send(first)
        try:
            async for event in events:
                await send(event)
        except WireError as error:
            await send({"type": "error", "sequence_number": 0, "error": _described(error)})
    return response


def _described(error: WireError) -> Json:
    return {"message": str(error), "type": error.code or "gateway_error", "code": error.code or "gateway_error"}
