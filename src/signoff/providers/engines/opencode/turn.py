"""Translates the events of one opencode turn into ours."""

import json
import time
from collections.abc import Iterator

from signoff.core.events import (
    AgentSaid,
    Compacted,
    EngineEvent,
    TokensUsed,
    ToolCalled,
    ToolReturned,
    TurnEnded,
)
from signoff.core.text import clip
from signoff.providers.engines.base import EVENT_TEXT_LIMIT, Json
from signoff.providers.error_bodies import read_error
from signoff.providers.failures import ending_for, waiting_after

_STATUSES = {"ProviderAuthError": 401, "ContextOverflowError": 413}


class OpencodeTurnReader:
    def __init__(self, session: str, model: str, description: Json) -> None:
        self.was_busy = False
        self.ending: TurnEnded | None = None
        """How the turn ends if nothing more comes. A later step clears it."""
        self.given_up: TurnEnded | None = None
        """Why we have aborted the turn."""
        self._session = session
        self._model = model
        self._description = description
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
            yield self._usage(part, own=own)
        else:
            yield None

    def _tool(self, part: Json) -> Iterator[EngineEvent]:
        state = part["state"]
        call = part["id"]
        if state["status"] != "pending" and call not in self._called:
            self._called.add(call)
            arguments = state.get("input") or {}
            shown = arguments.get("command") if part["tool"] == "bash" else None
            yield ToolCalled(
                call=call,
                tool=part["tool"],
                sub_agent="" if part["sessionID"] == self._session else part["sessionID"],
                input=clip(str(shown or json.dumps(arguments, ensure_ascii=False)), EVENT_TEXT_LIMIT),
            )
        if state["status"] in ("completed", "error"):
            self._finished.add(call)
            ok = state["status"] == "completed" and not state.get("metadata", {}).get("exit")
            yield ToolReturned(
                call=call, output=clip(state.get("output") or state.get("error") or "", EVENT_TEXT_LIMIT), ok=ok
            )

    def _usage(self, step: Json, *, own: bool) -> TokensUsed:
        tokens = step["tokens"]
        cache = step["tokens"]["cache"]
        prices = self._description.get("cost", {})
        sent = tokens["input"] + cache["read"] + cache["write"]
        received = tokens["output"] + tokens["reasoning"]
        return TokensUsed(
            model=self._model,
            input=sent,
            cached=cache["read"],
            output=received,
            # opencode reports 0 for a model whose price it does not know.
            cost=step["cost"] if step["cost"] or prices.get("input") or prices.get("output") else None,
            context=tokens.get("total", sent + received) if own else None,
            window=self._description.get("limit", {}).get("context") or None,
        )


def _ending(error: Json) -> TurnEnded:
    name = error.get("name", "error")
    data = error.get("data") or {}
    message = clip(data.get("message") or name, 1000)
    if name == "MessageOutputLengthError":
        return TurnEnded(outcome="truncated")
    status = 404 if "Model not found" in message else _STATUSES.get(name) or data.get("statusCode")
    return ending_for(status, message, read_error(data.get("responseBody") or "").hints)
