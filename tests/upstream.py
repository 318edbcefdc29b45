"""A strict provider of the stateful Responses wire on loopback, built from OpenAI's guide to its WebSocket mode."""

import asyncio
import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web

from signoff.providers.scripted.script import Command, HttpError, Request, Words
from signoff.providers.scripted.wire import response_events

KEY = "made-up-upstream-key-52c9"
TRIGGER = {"type": "compaction_trigger"}


@dataclass(frozen=True)
class Events:
    """A step that says exactly these. "drop" breaks the connection, and a threading.Event is waited for."""

    events: list


@dataclass(frozen=True)
class Call:
    over: str
    sent: dict
    size: int
    headers: dict
    whole: Request
    """With all that the provider held from earlier responses."""

    @property
    def is_incremental(self):
        return "previous_response_id" in self.sent


class Upstream:
    def __init__(self, script):
        self.script, self.calls, self.upgrades, self.listings = script, [], [], []
        self.compact = lambda request: Words("")
        self.accepts = lambda token: token == KEY
        self.upgrade_status, self.models, self.etag, self.turn_state = None, [], '"1"', None
        self.hang_ups, self._held = 0, []

    def __enter__(self):
        app = web.Application(middlewares=[self._authorise], client_max_size=1 << 26)
        app.add_routes([web.get("/v1/responses", self._socket), web.post("/v1/responses", self._post)])
        app.add_routes([web.get("/v1/models", self._models)])
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        self._loop, listener = asyncio.new_event_loop(), socket.create_server(("127.0.0.1", 0))
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.SockSite(self._runner, listener).start())
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def forget(self):
        for held in self._held:
            held.clear()

    @property
    def compactions(self):
        return [call for call in self.calls if call.sent["input"][-1] == TRIGGER]

    @web.middleware
    async def _authorise(self, request, handler):
        if self.accepts(token := request.headers["Authorization"].removeprefix("Bearer ")):
            return await handler(request)
        return web.json_response({"error": {"message": f"Incorrect key: {token}"}}, status=401)

    async def _models(self, request):
        self.listings.append(request.headers.get("If-None-Match"))
        if self.listings[-1] == self.etag:
            return web.Response(status=304)
        return web.json_response({"models": self.models}, headers={"ETag": self.etag})

    async def _socket(self, request):
        self.upgrades.append(dict(request.headers))
        if self.upgrade_status:
            return web.Response(status=self.upgrade_status)
        line, held = web.WebSocketResponse(max_msg_size=0), {}
        self._held.append(held)
        await line.prepare(request)
        try:
            async for message in line:
                await self._play(await self._answer_a_frame(message.data, request, held), line.send_json, request)
        finally:
            self.hang_ups += 1
        return line

    async def _answer_a_frame(self, text, request, held):
        frame = json.loads(text)
        assert frame["type"] == "response.create"
        if (previous := frame.get("previous_response_id")) and previous not in held:
            return [{"type": "error", "status": 400, "error": {"code": "previous_response_not_found"}}]
        items = [*held.get(previous, ()), *frame["input"]]
        if frame.get("generate") is False:
            events = [{"type": "response.completed", "response": {"id": "warm", "output": []}}]
        else:
            events = await self._answer("socket", text, request, items)
        held.clear()
        if isinstance(events, HttpError):
            error = {"message": events.message, "code": events.code}
            return [{"type": "error", "status": events.status, "error": error, "headers": events.headers}]
        if isinstance(last := events[-1], dict) and last["type"] == "response.completed":
            held[last["response"]["id"]] = [*items, *last["response"]["output"]]
        headers = {"x-models-etag": self.etag, **self._state()}
        return [{"type": "response.metadata", "headers": headers}, *events]

    async def _post(self, request):
        text = await request.text()
        assert "previous_response_id" not in json.loads(text)
        events = await self._answer("http", text, request, json.loads(text)["input"])
        if isinstance(events, HttpError):
            error = {"message": events.message, "code": events.code}
            return web.json_response({"error": error}, status=events.status, headers=events.headers)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", **self._state()})
        await response.prepare(request)
        await self._play(events, lambda event: response.write(f"data: {json.dumps(event)}\n\n".encode()), request)
        return response

    def _state(self):
        return {"x-codex-turn-state": f"{self.turn_state}-{len(self.calls)}"} if self.turn_state else {}

    async def _answer(self, over, text, request, items):
        sent = json.loads(text)
        whole = Request({**sent, "input": items}, request.headers["Authorization"])
        self.calls.append(Call(over, sent, len(text.encode()), dict(request.headers), whole))
        step = await asyncio.to_thread(self.compact if items[-1] == TRIGGER else self.script, whole)
        if isinstance(step, HttpError | Events):
            return getattr(step, "events", step)
        created, *_, completed = events = response_events(
            whole, whole.shell(step.line) if isinstance(step, Command) else step
        )
        if items[-1] != TRIGGER:
            return events
        item = {"type": "compaction", "id": "cmp_1", "encrypted_content": f"opaque-{len(self.compactions)}"}
        completed["response"]["output"] = [item]
        return [created, {"type": "response.output_item.done", "output_index": 0, "item": item}, completed]

    async def _play(self, events, send, request):
        with suppress(ConnectionError):
            for event in events:
                if event == "drop":
                    await asyncio.sleep(0.01)
                    request.transport.close()
                    break
                await (asyncio.to_thread(event.wait, 60) if isinstance(event, threading.Event) else send(event))
