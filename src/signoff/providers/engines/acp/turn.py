"""Translates the updates of one ACP turn into our events."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from acp import RequestError

from signoff.core.events import AgentSaid, EngineEvent, TokensUsed, ToolCalled, ToolReturned, TurnEnded, Waiting
from signoff.core.text import clip
from signoff.providers.engines.acp.usage import Meter
from signoff.providers.engines.base import EVENT_TEXT_LIMIT, Json
from signoff.providers.failures import ending_for

_NEEDS_A_LOGIN = -32000
_NO_WORDS = "the agent ended its turn with no words and no action, as it does when its provider fails"
# Some agents report on their provider in the place of the model's words, each time in one piece.
_RETRY_NOTICE = re.compile(r"\s*(?:Info: .*\bRetrying|Retrying ?(?:\(attempt|\.\.\.)|Reconnecting\.\.\.).*\s*")
_ERROR_NOTICE = re.compile(r"\W*(?:(?:API )?Error: \S|exceeded retry limit|stream disconnected|unexpected status \d)")
_ID_OF_A_SHELL = re.compile(r"^Process Group PGID: \d+$|(?<=^<shellId:) \S+", re.MULTILINE)
"""It changes with every call, even when the result does not, and would hide a loop."""


class AcpTurnReader:
    def __init__(self, meter: Meter, model: str) -> None:
        self._meter = meter
        self._model = model
        self._pieces: list[str] = []
        """What the agent has said since its last call."""
        self._calls: dict[str, Json] = {}
        self._announced: set[str] = set()
        self._returned: set[str] = set()
        self._counts_each_request = False

    def read(self, update: Json) -> Iterator[EngineEvent | None]:
        yield None
        kind = update["sessionUpdate"]
        if kind == "agent_message_chunk":
            yield from self._piece(update)
        elif kind in ("tool_call", "tool_call_update"):
            yield from self._call(update, is_asked=False)
        elif kind == "usage_update":
            self._meter.update(update)

    def asked(self, call: Json) -> Iterator[EngineEvent]:
        """Take in a call for which the agent asks permission. Some send no update between that and its end."""
        if call["toolCallId"] in self._calls:
            call = {name: value for name, value in call.items() if name != "content"}  # that is the question
        yield from self._call(call, is_asked=True)

    def kind_of(self, call: Json) -> str:
        return str(self._calls.get(call.get("toolCallId", ""), call).get("kind") or "other")

    def _piece(self, update: Json) -> Iterator[EngineEvent]:
        if usage := (update.get("_meta") or {}).get("usage"):
            self._counts_each_request = True
            yield self._meter.of_a_request(self._model, usage)
        text = update["content"].get("text") or ""
        if _RETRY_NOTICE.fullmatch(text):
            yield Waiting(reason=text.strip())
        elif text:
            self._pieces.append(text)

    def _said(self) -> Iterator[EngineEvent]:
        text = "".join(self._pieces)
        self._pieces = []
        if text.strip():
            yield AgentSaid(text=text)

    def _call(self, update: Json, *, is_asked: bool) -> Iterator[EngineEvent]:
        """A call's fields come in several updates. It is announced once its input is known, or it has begun."""
        name = update["toolCallId"]
        call = self._calls.setdefault(name, {})
        call |= {field: value for field, value in update.items() if value}
        has_ended = call.get("status") in ("completed", "failed")
        has_begun = has_ended or is_asked or call.get("status") == "in_progress"
        if name not in self._announced and (has_begun or call.get("rawInput")):
            self._announced.add(name)
            yield from self._said()
            yield ToolCalled(call=name, tool=self.kind_of(call), input=clip(_input_of(call), EVENT_TEXT_LIMIT))
        if has_ended and name not in self._returned:
            self._returned.add(name)
            output = _ID_OF_A_SHELL.sub("", _text_of(call)) or json.dumps(call.get("rawOutput", ""), ensure_ascii=False)
            yield ToolReturned(call=name, output=clip(output, EVENT_TEXT_LIMIT), ok=call["status"] == "completed")

    def answered(self, reply: Json) -> Iterator[EngineEvent]:
        """The last events of a turn that the agent has ended in the ordinary way, which is no proof of work."""
        model_has_spoken = False
        if not self._counts_each_request:
            used = self._meter.of_a_reply(self._model, reply.get("usage"))
            model_has_spoken = used.output > 0 and not self._calls
            yield used
        reason = reply.get("stopReason")
        if not model_has_spoken and (error := self._take_error_notice()):
            ending = ending_for(None, clip(error.strip(), 1000))
        elif reason == "cancelled":  # if we asked for that, this ending is not used
            ending = TurnEnded(outcome="failed", detail="the agent cancelled its turn")
        elif reason == "refusal":
            ending = TurnEnded(outcome="failed", detail="the model refused to go on")
        elif reason in ("max_tokens", "max_turn_requests"):
            ending = TurnEnded(outcome="truncated")
        elif not self._calls and not "".join(self._pieces).strip():
            ending = TurnEnded(outcome="failed", detail=_NO_WORDS)
        else:
            ending = TurnEnded(outcome="completed")
        yield from self._said()
        yield ending

    def _take_error_notice(self) -> str:
        """Remove from the agent's words the report of an error with which they end, if they do, and return it."""
        for first in (len(self._pieces) - 1, len(self._pieces) - 2):  # a label may come as a piece of its own
            text = "".join(self._pieces[max(first, 0) :])
            if _ERROR_NOTICE.match(text) and self._pieces[max(first, 0)].strip().lower() != "error":
                del self._pieces[max(first, 0) :]
                return text
        return ""

    def uncounted_usage(self) -> TokensUsed | None:
        """For a turn that gets no reply: the usage of which nothing is known, if the model did anything."""
        if (self._calls or self._pieces) and not self._counts_each_request:
            return self._meter.of_a_reply(self._model, None)
        return None

    def refused(self, error: RequestError) -> Iterator[EngineEvent]:
        """The last events of a turn that the agent has ended with an error."""
        if usage := self.uncounted_usage():
            yield usage
        yield from self._said()
        status = error.code if 400 <= error.code < 600 else None
        ending = ending_for(status, words_of(error), json.dumps(error.data))
        if ending.outcome == "failed" and not ending.cause and error.code == _NEEDS_A_LOGIN:
            ending = TurnEnded(outcome="rejected", detail=ending.detail, cause="key")
        yield ending


def words_of(error: RequestError) -> str:
    """An error's most telling text. Its message is often just "Internal error"."""
    words = str(error)
    if isinstance(error.data, dict):
        words = str(error.data.get("details") or error.data.get("message") or words)
    with suppress(ValueError, LookupError, TypeError):  # the provider's whole answer
        words = str(json.loads(words)["error"]["message"])
    return clip(words, 1000)


def _input_of(call: Json) -> str:
    arguments = call.get("rawInput")
    if not arguments:
        with suppress(ValueError):
            arguments = json.loads(_text_of(call))
    if isinstance(arguments, dict) and arguments:
        command = arguments.get("command")
        return command if isinstance(command, str) else json.dumps(arguments, ensure_ascii=False)
    return str(call.get("title", ""))


def _text_of(call: Json) -> str:
    parts = []
    for part in call.get("content", []):
        if part.get("type") == "diff":
            parts.append(f"{part.get('path')}:\n{part.get('newText')}")
        elif part.get("type") == "content":
            parts.append(part["content"].get("text", ""))
    return "\n".join(parts)
