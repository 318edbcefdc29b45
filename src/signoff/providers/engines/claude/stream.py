"""Claude Code's stream protocol: one JSON object a line, with requests and answers among the events."""

from collections.abc import Callable
from uuid import uuid4

from signoff.providers.engines.base import EngineError, Json
from signoff.providers.engines.json_lines import JsonLines
from signoff.workspace.sandbox.process import ChildProcess


class Stream:
    def __init__(self, child: ChildProcess, heard: Callable[[Json], None], permit: Callable[[Json], Json]) -> None:
        self._lines = JsonLines(child)
        self._heard = heard
        self._permit = permit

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
        try:
            answer = await self._lines.answer_to(request)
        except TimeoutError:
            raise EngineError(f"Claude Code did not answer {subtype}.") from None
        if answer is None:
            raise EngineError(f"{subtype} failed: Claude Code has stopped.")
        if "error" in answer:
            raise EngineError(f"{subtype} failed: {answer['error']}")
        return dict(answer.get("response") or {})

    async def serve(self) -> None:
        await self._lines.read(self._dispatch)

    def _dispatch(self, message: Json) -> None:
        if message["type"] == "control_response":
            self._lines.settle(message["response"]["request_id"], message["response"])
        elif message["type"] == "control_request":
            answer: Json = {"subtype": "error", "error": "not supported"}  # an unanswered request would hang the turn
            if message["request"]["subtype"] == "can_use_tool":
                answer = {"subtype": "success", "response": self._permit(message["request"])}
            self._write({"type": "control_response", "response": {"request_id": message["request_id"], **answer}})
        else:
            self._heard(message)

    def _write(self, message: Json) -> None:
        if self._lines.is_closed:
            raise EngineError("Claude Code has stopped.")
        self._lines.write(message)
