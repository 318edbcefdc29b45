"""JSON-RPC with one object a line, over a child's standard input and output."""

from collections.abc import Callable
from itertools import count

from signoff.providers.engines.base import EngineError, Json
from signoff.providers.engines.json_lines import JsonLines
from signoff.workspace.sandbox.process import ChildProcess

_METHOD_NOT_FOUND = -32601


class Connection:
    def __init__(
        self, child: ChildProcess, notified: Callable[[str, Json], None], asked: Callable[[str, Json], Json | None]
    ) -> None:
        self._lines = JsonLines(child)
        self._notified = notified
        self._asked = asked
        self._ids = count(1)

    async def call(self, method: str, params: Json) -> Json:
        if self._lines.is_closed:
            raise EngineError(f"The engine has stopped, and cannot answer {method}.")
        number = next(self._ids)
        self._lines.write({"id": number, "method": method, "params": params})
        try:
            message = await self._lines.answer_to(number)
        except TimeoutError:
            raise EngineError(f"The engine did not answer {method}.") from None
        if message is None:
            raise EngineError(f"{method} failed: the engine has stopped.")
        if "error" in message:
            raise EngineError(f"{method} failed: {message['error'].get('message')}")
        return dict(message["result"] or {})

    def notify(self, method: str) -> None:
        self._lines.write({"method": method})

    async def serve(self) -> None:
        await self._lines.read(self._dispatch)

    def _dispatch(self, message: Json) -> None:
        if "method" not in message:
            self._lines.settle(message["id"], message)
        elif "id" not in message:
            self._notified(message["method"], message.get("params") or {})
        elif (result := self._asked(message["method"], message.get("params") or {})) is not None:
            self._lines.write({"id": message["id"], "result": result})
        else:  # an unanswered request would hang the turn
            self._lines.write({"id": message["id"], "error": {"code": _METHOD_NOT_FOUND, "message": "not supported"}})
