"""Translates the messages of one Claude Code turn into our events."""

import json
import time
from collections.abc import Iterator

from signoff.core.events import (
    AgentSaid,
    Compacted,
    EngineEvent,
    MessagesRead,
    ToolCalled,
    ToolReturned,
    TurnEnded,
    Waiting,
)
from signoff.core.text import clip
from signoff.providers.engines.base import EVENT_TEXT_LIMIT, Json
from signoff.providers.engines.claude.usage import TurnUsage
from signoff.providers.failures import ending_for

_OVERLOADED = 529
_OF_NO_MODEL = "<synthetic>"
"""Claude Code shows an error as a message of this model."""


class ClaudeTurnReader:
    def __init__(self) -> None:
        self.unanswered: set[str] = set()
        """The ids of our messages. One that comes too late for a result gets a result of its own."""
        self.steered: set[str] = set()
        """Those of them that were sent in mid-turn."""
        self._usage = TurnUsage()
        self._resets_at: float | None = None
        self._error = ""
        self._compaction_error: str | None = None

    def read(self, message: Json) -> Iterator[EngineEvent | None]:
        sub_agent = message.get("parent_tool_use_id") or ""
        match message["type"]:
            case "stream_event" if not sub_agent:
                yield self._usage.of_a_request(message["event"])
            case "assistant" if message["message"]["model"] == _OF_NO_MODEL:
                self._error = message.get("error") or ""
            case "assistant" | "user" if isinstance(message["message"]["content"], list):
                for block in message["message"]["content"]:
                    yield _block(block, is_the_models=message["type"] == "assistant", sub_agent=sub_agent)
            case "system":
                yield self._system(message)
            case "command_lifecycle" if message["state"] == "started" and message["command_uuid"] in self.steered:
                yield MessagesRead()
            case "rate_limit_event":
                limit = message["rate_limit_info"]
                self._resets_at = limit.get("resetsAt") if limit["status"] == "rejected" else None
            case "result":
                yield from self._result(message)
            case _:
                yield None

    def _system(self, message: Json) -> EngineEvent | None:
        if message["subtype"] == "api_retry":
            status = message.get("error_status")
            reason = f"{message.get('error')} ({status or 'no answer'})"
            return Waiting(reason=reason, seconds=message["retry_delay_ms"] / 1000, limited=status == 429)
        if message["subtype"] == "compact_boundary":
            return Compacted()
        if message.get("compact_result") == "failed":
            self._compaction_error = message.get("compact_error") or "the compaction failed"
        return None

    def _result(self, result: Json) -> Iterator[EngineEvent]:
        yield from self._usage.remainder(result.get("model_usage_since_last_result") or {})
        if result["is_error"]:  # its subtype is "success" even then
            yield self._failure(result)
            return
        if result.get("local_command") == "compact" and self._compaction_error:
            yield ending_for(None, self._compaction_error)
            return
        self.unanswered -= set(result.get("user_message_uuids") or self.unanswered)
        if not self.unanswered:
            yield TurnEnded(outcome="completed")

    def _failure(self, result: Json) -> TurnEnded:
        words = clip(result.get("result") or " ".join(result.get("errors") or [result["subtype"]]), 1000)
        status = result.get("api_error_status")
        if self._error == "max_output_tokens":
            return TurnEnded(outcome="truncated")
        if self._error == "authentication_failed" and not status:
            return TurnEnded(outcome="rejected", detail=f"{words}. Sign in with `claude auth login`.", cause="key")
        is_a_limit = status == 429 or self._error == "rate_limit"  # on extra usage, work goes on past the plan's limit
        if is_a_limit and self._resets_at and self._resets_at > time.time():
            return TurnEnded(outcome="limited", detail=words, retry_after=self._resets_at - time.time())
        if status == _OVERLOADED:
            return TurnEnded(outcome="limited", detail=words)
        return ending_for(status, words)


def _block(block: Json, *, is_the_models: bool, sub_agent: str) -> EngineEvent | None:
    if block["type"] == "tool_use":
        what = block["input"].get("command") or json.dumps(block["input"], ensure_ascii=False)
        tool = block["name"].lower()  # as the other engines name them
        return ToolCalled(call=block["id"], tool=tool, input=clip(str(what), EVENT_TEXT_LIMIT), sub_agent=sub_agent)
    if block["type"] == "tool_result":
        output = block.get("content") or ""
        if not isinstance(output, str):
            output = "\n".join(part.get("text", "") for part in output)
        return ToolReturned(
            call=block["tool_use_id"], output=clip(output, EVENT_TEXT_LIMIT), ok=not block.get("is_error")
        )
    if block["type"] == "text" and is_the_models and not sub_agent and block["text"].strip():
        return AgentSaid(text=block["text"])
    return None
