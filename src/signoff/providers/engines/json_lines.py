"""One JSON object a line over a child's standard input and output, where some lines answer earlier ones."""

import asyncio
import json
from collections.abc import Callable

from signoff.providers.engines.base import Json
from signoff.workspace.sandbox.process import ChildProcess

_ANSWER_TIMEOUT = 120


class JsonLines:
    def __init__(self, child: ChildProcess) -> None:
        self._child = child
        self._waiting: dict[int | str, asyncio.Future[Json | None]] = {}
        self.is_closed = False

    def write(self, message: Json) -> None:
        assert self._child.process.stdin
        self._child.process.stdin.write(json.dumps(message).encode() + b"\n")

    async def answer_to(self, request: int | str) -> Json | None:
        """Wait for the answer to a request that was just written. None if the child stops. Raises TimeoutError."""
        self._waiting[request] = asyncio.get_running_loop().create_future()
        try:
            return await asyncio.wait_for(self._waiting[request], _ANSWER_TIMEOUT)
        finally:
            del self._waiting[request]

    def settle(self, request: int | str, answer: Json | None) -> None:
        """Hand an answer to whoever still waits for it."""
        reply = self._waiting.get(request)
        if reply and not reply.done():
            reply.set_result(answer)

    async def read(self, dispatch: Callable[[Json], None]) -> None:
        """Pass on each message, until the child's output ends."""
        try:
            async for line in self._child.stdout:
                if line.startswith(b"{"):
                    dispatch(json.loads(line.decode(errors="replace")))
        finally:
            self.is_closed = True
            for request in self._waiting:
                self.settle(request, None)
