"""Translates the events of one turn of opencode 2 into ours."""

import time
from collections.abc import Iterator

from signoff.core.events import AgentSaid, Compacted, EngineEvent, ToolReturned, TurnEnded
from signoff.core.text import clip
from signoff.providers.engines.base import EVENT_TEXT_LIMIT, Json
from signoff.providers.engines.opencode.catalogue import OfferedModel
from signoff.providers.engines.opencode.translation import refused, tool_called
from signoff.providers.failures import waiting_after

_STATUSES = {
    "provider.auth": 401,
    "provider.no-route": 404,
    "provider.rate-limit": 429,
    "provider.quota": 429,
    "provider.free-limit": 429,
    "provider.chatgpt-limit": 429,
}
"""For errors that come with no status, such as those in the middle of a reply."""


class TurnReaderV2:
    """A turn lasts until the agent is idle, has read all that we sent, and has heard from each of its sub-agents."""

    def __init__(self, session: str, model: OfferedModel) -> None:
        self._is_running = False
        self.is_interrupted = False
        """We have asked for the turn to end."""
        self.background_shells: set[str] = set()
        self._session = session
        self._model = model
        self._ending = TurnEnded(outcome="completed")
        """How the turn ends if nothing more comes."""
        self._has_stopped = False
        """The agent's work has failed or was interrupted, so nothing that is outstanding will wake it."""
        self._has_read = False
        self._unread: set[str] = set()
        """The items in the session's inbox that the agent must still be given."""
        self._sub_agents: set[str] = set()
        """Those that work in the background, and have not reported."""
        self._tools: dict[str, str] = {}

    def expect(self, item: str) -> None:
        self._unread.add(item)

    def forget(self, item: str) -> None:
        self._unread.discard(item)

    @property
    def ending(self) -> TurnEnded | None:
        """How the turn has ended, or None while it goes on."""
        is_waiting = (self._unread or self._sub_agents) and not (self._has_stopped or self.is_interrupted)
        return None if self._is_running or is_waiting else self._ending

    def read(self, kind: str, data: Json) -> Iterator[EngineEvent | None]:
        own = data.get("sessionID") == self._session
        if own:
            self._follow(kind, data)
        if kind.startswith("session.tool."):
            yield self._tool(kind, data, own=own)
        elif kind == "session.text.ended" and own and data["text"].strip():
            yield AgentSaid(text=data["text"])
        elif kind == "session.retry.scheduled":
            yield waiting_after(_failure(data["error"]), max(0.0, data["at"] / 1000 - time.time()))
        elif kind == "shell.exited":
            self.background_shells.discard(data["id"])
        elif kind.startswith(("session.step.", "session.compaction.")) and data.get("tokens"):
            is_the_context = own and kind == "session.step.ended"
            yield self._model.usage(data["tokens"], data.get("cost") or 0, is_the_context=is_the_context)
        elif kind.startswith(("session.text.", "session.reasoning.", "session.compaction.")):
            yield None
        if kind == "session.compaction.ended":
            yield Compacted()

    def _follow(self, kind: str, data: Json) -> None:
        """Keep track of the agent's own session."""
        if kind == "session.execution.started":
            self._is_running = True
        elif kind in ("session.inbox.delivered", "session.inbox.cancelled"):
            self._has_read |= data["inboxID"] in self._unread
            self.forget(data["inboxID"])
        elif kind == "session.inbox.enqueued":
            child = (data["item"]["payload"].get("metadata") or {}).get("childID")
            if child in self._sub_agents:
                self._sub_agents.remove(child)
                self.expect(data["inboxID"])
        elif kind == "session.step.ended":
            self._ending = TurnEnded(outcome="truncated" if data["finish"] == "length" else "completed")
        elif kind == "session.compaction.failed" and data["reason"] == "manual":
            self._ending = _failure(data["error"])
        elif kind == "session.execution.succeeded":
            self._is_running = False
        elif kind == "session.execution.failed":
            self._stop(_failure(data["error"]))
        elif kind == "session.execution.interrupted":
            self._is_running = False
            if self._has_read or self.is_interrupted:  # otherwise this is work from before the turn
                self._stop(TurnEnded(outcome="failed", detail=f"opencode was interrupted ({data.get('reason')})"))

    def _stop(self, ending: TurnEnded) -> None:
        self._is_running = False
        self._has_stopped = True
        self._ending = ending

    def _tool(self, kind: str, data: Json, *, own: bool) -> EngineEvent | None:
        call = f"{data['assistantMessageID']}/{data['id']}"  # some providers give every call the same id
        if kind == "session.tool.input.started":
            self._tools[call] = data["name"]
        elif kind == "session.tool.called":
            return tool_called(call, self._tools.get(call, "unknown"), data["input"], "" if own else data["sessionID"])
        elif kind == "session.tool.failed":
            return ToolReturned(call=call, output=clip(data["error"]["message"], EVENT_TEXT_LIMIT), ok=False)
        elif kind == "session.tool.success":
            result = data.get("metadata") or {}
            if result.get("status") == "running" and "shellID" in result:
                self.background_shells.add(result["shellID"])
            elif result.get("status") == "running" and "sessionID" in result and own:
                self._sub_agents.add(result["sessionID"])
            text = "\n".join(part["text"] for part in data["content"] if part["type"] == "text")
            ok = not (result.get("exit") or result.get("timeout"))
            return ToolReturned(call=call, output=clip(text, EVENT_TEXT_LIMIT), ok=ok)
        return None


def _failure(error: Json) -> TurnEnded:
    status = error.get("status") or _STATUSES.get(error["type"])
    body = (error.get("response") or {}).get("body", "")
    return refused(status, error["message"] or error["type"], body, error.get("retryAfterMs", 0) / 1000 or None)
