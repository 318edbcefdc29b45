"""Claude Code's stream protocol: one JSON object a line, with requests and answers among the events."""

import asyncio
import json
from collections.abc import Callable
from uuid import uuid4

from signoff.providers.engines.base import EngineError, Json
from signoff.workspace.sandbox.process import ChildProcess

_ANSWER_TIMEOUT = 120


class Stream:
    def __init__(self, child: ChildProcess, heard: Callable[[Json], None], permit: Callable[[Json], Json]) -> None:
        self._child = child
        self._heard = heard
        self._permit = permit
        self._waiting: dict[str, asyncio.Future[Json]] = {}
        self._closed = False

    def say(self, text: str) -> str:
        """Send a message as the user, and return its id."""
        message = str(uuid4())
        self._write({"type": "user", "uuid": message, "message": {"role": "user", "content": text}})
        return message

    def tell(self, subtype: str, **fields: object) -> str:
        """Send a request without waiting for its answer, and return its id."""
        request = str(uuid4())
        self._write({"type": "control_request", "request_id": request, "request": {"subtype": subtype, **fields}})
        return request

    async def call(self, subtype: str, **fields: object) -> Json:
        request = self.tell(subtype, **fields)
        reply = self._waiting[request] = asyncio.get_running_loop().create_future()
        try:
            answer = await asyncio.wait_for(reply, _ANSWER_TIMEOUT)
        except TimeoutError:
            raise EngineError(f"Claude Code did not answer {subtype}.") from None
        finally:
            del self._waiting[request]
        if "error" in answer:
            raise EngineError(f"{subtype} failed: {answer['error']}")
        return dict(answer.get("response") or {})

    async def serve(self) -> None:
        try:
            async for line in self._child.stdout:
                if line.startswith(b"{"):
                    self._dispatch(json.loads(line.decode(errors="replace")))
        finally:
            self._closed = True
            for reply in self._waiting.values():
                if not reply.done():
                    reply.set_result({"error": "Claude Code has stopped."})

    def _dispatch(self, message: Json) -> None:
        if message["type"] == "control_response":
            reply = self._waiting.get(message["response"]["request_id"])
            if reply and not reply.done():
                reply.set_result(message["response"])
        elif message["type"] == "control_request":
            answer: Json = {"subtype": "error", "error": "not supported"}  # an unanswered request would hang the turn
            if message["request"]["subtype"] == "can_use_tool":
                answer = {"subtype": "success", "response": self._permit(message["request"])}
            self._write({"type": "control_response", "response": {"request_id": message["request_id"], **answer}})
        else:
            self._heard(message)

    def _write(self, message: Json) -> None:
        if self._closed:
            raise EngineError("Claude Code has stopped.")
        assert self._child.process.stdin
        self._child.process.stdin.write(json.dumps(message).encode() + b"\n")
