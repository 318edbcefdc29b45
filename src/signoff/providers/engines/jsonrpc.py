"""JSON-RPC with one object a line, over a child's standard input and output."""

import asyncio
import json
from collections.abc import Callable
from itertools import count

from signoff.providers.engines.base import EngineError, Json
from signoff.workspace.sandbox.process import ChildProcess

_METHOD_NOT_FOUND = -32601


class Connection:
    def __init__(
        self, child: ChildProcess, notified: Callable[[str, Json], None], asked: Callable[[str, Json], Json | None]
    ) -> None:
        self._child = child
        self._notified = notified
        self._asked = asked
        self._ids = count(1)
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._closed = False

    async def call(self, method: str, params: Json) -> Json:
        if self._closed:
            raise EngineError(f"The engine has stopped, and cannot answer {method}.")
        number = next(self._ids)
        reply = self._waiting[number] = asyncio.get_running_loop().create_future()
        self._write({"id": number, "method": method, "params": params})
        try:
            message = await asyncio.wait_for(reply, 120)
        except TimeoutError:
            raise EngineError(f"The engine did not answer {method}.") from None
        finally:
            del self._waiting[number]
        if "error" in message:
            raise EngineError(f"{method} failed: {message['error'].get('message')}")
        return dict(message["result"] or {})

    def notify(self, method: str) -> None:
        self._write({"method": method})

    async def serve(self) -> None:
        try:
            async for line in self._child.stdout:
                if line.startswith(b"{"):
                    self._dispatch(json.loads(line.decode(errors="replace")))
        finally:
            self._closed = True
            for reply in self._waiting.values():
                if not reply.done():
                    reply.set_result({"error": {"message": "the engine has stopped."}})

    def _dispatch(self, message: Json) -> None:
        if "method" not in message:
            if (reply := self._waiting.get(message["id"])) and not reply.done():
                reply.set_result(message)
        elif "id" not in message:
            self._notified(message["method"], message.get("params") or {})
        elif (result := self._asked(message["method"], message.get("params") or {})) is not None:
            self._write({"id": message["id"], "result": result})
        else:  # an unanswered request would hang the turn
            self._write({"id": message["id"], "error": {"code": _METHOD_NOT_FOUND, "message": "not supported"}})

    def _write(self, message: Json) -> None:
        assert self._child.process.stdin
        self._child.process.stdin.write(json.dumps(message).encode() + b"\n")
