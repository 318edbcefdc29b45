"""Translates the events of one turn of opencode 1 into ours."""

import time
from collections.abc import Iterator

from signoff.core.events import AgentSaid, Compacted, EngineEvent, ToolReturned, TurnEnded
from signoff.core.text import clip
from signoff.providers.engines.base import EVENT_TEXT_LIMIT, Json
from signoff.providers.engines.opencode.catalogue import OfferedModel
from signoff.providers.engines.opencode.translation import refused, tool_called
from signoff.providers.failures import ending_for, waiting_after

_STATUSES = {"ProviderAuthError": 401, "ContextOverflowError": 413}


class TurnReaderV1:
    def __init__(self, session: str, model: OfferedModel) -> None:
        self.was_busy = False
        self.ending: TurnEnded | None = None
        """How the turn ends if nothing more comes. A later step clears it."""
        self._session = session
        self._model = model
        self._answers: set[str] = set()
        self._called: set[str] = set()
        self._finished: set[str] = set()
        self.prompts_sent = 1
        self._began = int(time.time() * 1000)
        self._prompts: dict[str, bool] = {}
        """The user messages of this turn, and whether the model has been given each."""

    @property
    def begun(self) -> bool:
        return self.was_busy or self.ending is not None

    @property
    def owes_an_answer(self) -> bool:
        """A prompt that comes just as the session goes idle wakes it again."""
        if self.prompts_sent == 1 or self.ending:
            return False
        return len(self._prompts) < self.prompts_sent or not self._prompts[max(self._prompts)]

    def read(self, kind: str, details: Json) -> Iterator[EngineEvent | None]:
        own = details.get("sessionID") == self._session
        if kind == "message.part.delta":
            yield None
        elif kind == "message.part.updated":
            yield from self._part(details["part"], own=own)
        elif kind == "message.updated" and own:
            self._message(details["info"])
        elif kind == "session.status":
            status = details["status"]
            self.was_busy |= own and status["type"] != "idle"
            if status["type"] == "retry":
                seconds = max(0.0, status["next"] / 1000 - time.time())
                yield waiting_after(ending_for(None, status["message"]), seconds)
        elif kind == "session.compacted":
            yield Compacted()
        elif kind == "session.error" and (own or "sessionID" not in details):
            self.ending = _ending(details.get("error") or {})

    def _message(self, info: Json) -> None:
        if info["role"] == "user":
            if info["time"]["created"] >= self._began:  # the last turn's prompt is updated late
                self._prompts.setdefault(info["id"], False)
        elif not info.get("summary"):  # a compaction's summary is not the agent's answer
            self._answers.add(info["id"])
            self._prompts[info["parentID"]] = True

    def _part(self, part: Json, *, own: bool) -> Iterator[EngineEvent | None]:
        if part["id"] in self._finished:
            return
        if part["type"] == "tool":
            yield from self._tool(part)
        elif part["type"] == "text" and part["messageID"] in self._answers and part.get("time", {}).get("end"):
            self._finished.add(part["id"])
            yield AgentSaid(text=part["text"]) if part["text"].strip() else None
        elif part["type"] == "step-finish":
            self._finished.add(part["id"])
            if own:
                self.ending = TurnEnded(outcome="truncated") if part.get("reason") == "length" else None
            yield self._model.usage(part["tokens"], part["cost"], is_the_context=own)
        else:
            yield None

    def _tool(self, part: Json) -> Iterator[EngineEvent]:
        state = part["state"]
        call = part["id"]
        if state["status"] != "pending" and call not in self._called:
            self._called.add(call)
            sub_agent = "" if part["sessionID"] == self._session else part["sessionID"]
            yield tool_called(call, part["tool"], state.get("input") or {}, sub_agent)
        if state["status"] in ("completed", "error"):
            self._finished.add(call)
            ok = state["status"] == "completed" and not state.get("metadata", {}).get("exit")
            yield ToolReturned(
                call=call, output=clip(state.get("output") or state.get("error") or "", EVENT_TEXT_LIMIT), ok=ok
            )


def _ending(error: Json) -> TurnEnded:
    name = error.get("name", "error")
    data = error.get("data") or {}
    message = data.get("message") or name
    if name == "MessageOutputLengthError":
        return TurnEnded(outcome="truncated")
    status = 404 if "Model not found" in message else _STATUSES.get(name) or data.get("statusCode")
    return refused(status, message, data.get("responseBody") or "")
