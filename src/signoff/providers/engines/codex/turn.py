"""Translates the notifications of one Codex turn into our events."""

import json
import re
import shlex
import time
from collections import defaultdict
from collections.abc import Iterator

from signoff.core.events import (
    AgentSaid,
    Compacted,
    EngineEvent,
    MessagesRead,
    TokensUsed,
    ToolCalled,
    ToolReturned,
    TurnEnded,
)
from signoff.core.text import clip, digest
from signoff.providers.engines.base import EVENT_TEXT_LIMIT, Json
from signoff.providers.engines.codex import code_mode
from signoff.providers.failures import ending_for, waiting_after
from signoff.providers.models.prices import output_tokens

_TOOL_ITEMS = ("commandExecution", "fileChange", "mcpToolCall")
_STATUSES = {"unauthorized": 401, "modelNotFound": 404, "contextWindowExceeded": 413}
_LIMITS = (
    "usageLimitExceeded",
    "rateLimitExceeded",
    "apiKeySpendLimitExceeded",
    "projectSpendLimitExceeded",
    "organizationSpendLimitExceeded",
)
# The header of a command's result changes with every call, even when the result does not.
_HEADER = re.compile(r"\A(?:(?:Chunk ID|Wall time|Original token count|Process|Exit code)\b.*\n)+Output:\n")
_TIME_SLEPT = re.compile(r"\AWall time.*\n")
_SUB_AGENTS_ARE_BUSY = re.compile(r'\A\{.*"timed_out": ?true\}\Z')
_IN_A_SHELL = re.compile(r"\S*sh -l?c ")


class CodexTurnReader:
    """Reads one turn. Codex reports a call twice, raw and as an item, except that a refused call has no item."""

    def __init__(self, thread: str, model: str) -> None:
        self._thread = thread
        self._model = model
        self._called: set[str] = set()
        self._open: set[str] = set()
        self._resets_at: float | None = None
        self.id = self._sub_agent = ""
        self._has_read_the_prompt = False
        self._unfinished: set[str] = set()
        self._scripts_by_agent: defaultdict[str, code_mode.Scripts] = defaultdict(code_mode.Scripts)

    @property
    def left_running(self) -> bool:
        """A command has answered its call, but has not ended."""
        return bool(self._unfinished - self._open)

    def read(self, method: str, params: Json) -> Iterator[EngineEvent | None]:
        own = params.get("threadId") == self._thread
        self._sub_agent = "" if own else params.get("threadId") or ""
        if method == "turn/started" and own:
            self.id = params["turn"]["id"]
        elif method == "account/rateLimits/updated":
            windows = [params["rateLimits"].get(name) or {} for name in ("primary", "secondary")]
            spent = [
                window["resetsAt"] for window in windows if window.get("resetsAt") and window["usedPercent"] >= 100
            ]
            self._resets_at = max(spent, default=windows[0].get("resetsAt"))
        elif own and params.get("turnId", self.id) != self.id:
            return  # a command of an earlier turn has ended
        elif method == "rawResponseItem/completed":
            yield from self._raw(params["item"])
        elif method in ("item/started", "item/completed"):
            yield from self._item(params["item"], finished=method == "item/completed", own=own)
        elif method == "thread/tokenUsage/updated":
            yield self._usage(params["tokenUsage"], own=own)
        elif method == "error" and params.get("willRetry"):
            yield waiting_after(self._failure(params["error"]))
        elif method == "turn/completed" and own and self.id:
            error = params["turn"].get("error")
            yield self._failure(error) if error else TurnEnded(outcome="completed")
        elif method.lower().endswith("delta"):
            yield None

    @property
    def _scripts(self) -> code_mode.Scripts:
        return self._scripts_by_agent[self._sub_agent]

    def _raw(self, item: Json) -> Iterator[EngineEvent]:
        if item["type"] in ("function_call", "custom_tool_call"):
            yield from self._raw_call(item)
        elif item["type"].endswith("_call_output") and item["call_id"] not in self._scripts.calls:
            yield from self._raw_output(item["call_id"], _text_of(item["output"]))
        elif item["type"].endswith("_call_output") and not item.get("name"):  # with a name, it is a script's note
            yield from self._script_output(item["call_id"], _text_of(item["output"]))

    def _raw_call(self, item: Json) -> Iterator[EngineEvent]:
        call, tool = item["call_id"], item["name"]
        arguments = item.get("arguments") or item.get("input") or ""
        if tool not in code_mode.TOOLS or item.get("namespace") not in (None, "functions"):
            yield from self._call(call, tool, _command_in(arguments))
        elif not self._scripts.begin(call, tool, arguments).expects_items:
            yield from self._call(call, tool, arguments)

    def _raw_output(self, call: str, output: str) -> Iterator[EngineEvent]:
        header = found[0] if (found := _HEADER.match(output)) else ""
        pending = "Process running" in header or bool(_SUB_AGENTS_ARE_BUSY.search(output))
        if header:
            ok = pending or bool(re.search(r"code:? 0\n", header))
        else:
            ok = not re.match(r".{0,40}(failed|unsupported|rejected)", output)
        yield from self._return(call, _TIME_SLEPT.sub("", output.removeprefix(header)), ok=ok, pending=pending)

    def _script_output(self, call: str, output: str) -> Iterator[EngineEvent]:
        """A script's items stand for it. It is reported itself only if it has none, as when it is refused."""
        scripts = self._scripts
        script = scripts.calls.pop(call)
        result = code_mode.result_of(output)
        for item in sorted(scripts.running):
            yield from self._return(item, "", ok=True, pending=True)
        if not script.has_items and not result.is_running:
            yield from self._call(call, script.tool, script.input)
        only_waited = result.ok and script.looks_in and (script.has_items or bool(self._unfinished))
        yield from self._return(call, result.output, ok=result.ok, pending=result.is_running or only_waited)

    def _tool_item(self, item: Json, *, finished: bool) -> Iterator[EngineEvent]:
        call = item["id"]
        scripts = self._scripts
        tool = item.get("tool") or item["type"]
        what = _without_shell(item.get("command") or "")
        what = what or json.dumps(item.get("changes") or item.get("arguments"), ensure_ascii=False)
        if call not in self._called:  # it had no raw call, so a script has made it
            scripts.begin_item(call)
        yield from self._call(call, tool, what)
        if not finished:
            self._unfinished.add(call)
            return
        self._unfinished.discard(call)
        is_a_poll = False
        if call in scripts.running:
            is_a_poll = scripts.end_item(call, f"{tool} {what}")
            self._open.add(call)  # it may have been reported as pending
        result = item.get("aggregatedOutput") or item.get("error") or item.get("result") or ""
        yield from self._return(call, str(result), ok=item["status"] == "completed", pending=is_a_poll)

    def _item(self, item: Json, *, finished: bool, own: bool) -> Iterator[EngineEvent | None]:
        if item["type"] in _TOOL_ITEMS:
            yield from self._tool_item(item, finished=finished)
        elif finished and own and item["type"] == "agentMessage" and item["text"].strip():
            yield AgentSaid(text=item["text"])
        elif finished and own and item["type"] == "userMessage":
            yield MessagesRead() if self._has_read_the_prompt else None
            self._has_read_the_prompt = True
        elif finished and item["type"] == "contextCompaction":
            yield Compacted()
        else:
            yield None

    def _call(self, call: str, tool: str, arguments: str) -> Iterator[EngineEvent]:
        if call not in self._called:
            self._called.add(call)
            self._open.add(call)
            yield ToolCalled(call=call, tool=tool, input=clip(arguments, EVENT_TEXT_LIMIT), sub_agent=self._sub_agent)

    def _return(self, call: str, output: str, *, ok: bool, pending: bool = False) -> Iterator[EngineEvent]:
        if call in self._open:
            self._open.remove(call)
            yield ToolReturned(call=call, output=clip(output, EVENT_TEXT_LIMIT), ok=ok, pending=pending)

    def _usage(self, usage: Json, *, own: bool) -> TokensUsed:
        last = usage["last"]
        return TokensUsed(
            model=self._model,
            input=last["inputTokens"],
            cached=last["cachedInputTokens"],
            output=output_tokens(last["inputTokens"], last["outputTokens"], last["totalTokens"]),
            context=last["totalTokens"] if own else None,
            window=usage.get("modelContextWindow"),
        )

    def _failure(self, error: Json) -> TurnEnded:
        message = clip(error.get("additionalDetails") or error["message"], 1000)
        info = error.get("codexErrorInfo")
        if isinstance(info, dict):
            return ending_for((next(iter(info.values())) or {}).get("httpStatusCode"), message)
        if info in _LIMITS:
            wait = self._resets_at - time.time() if self._resets_at else 0
            return ending_for(429, message, wait=wait if wait > 0 else None)
        return ending_for(_STATUSES.get(str(info)), message)


def _command_in(arguments: str) -> str:
    try:
        parsed = json.loads(arguments)
        if parsed.keys() == {"duration_ms"}:  # Codex's tool for a pause
            return f"sleep {parsed['duration_ms'] / 1000:g}"
        return str(parsed.get("cmd") or parsed.get("command") or arguments)
    except (ValueError, AttributeError, TypeError):
        return arguments


def _without_shell(command: str) -> str:
    """The command as the model wrote it, which an item gives as `/bin/bash -c COMMAND`."""
    if not _IN_A_SHELL.match(command):
        return command
    try:
        _, _, written = shlex.split(command)
    except ValueError:
        return command
    return written


def _text_of(output: str | list[Json] | Json) -> str:
    if isinstance(output, str):
        return output
    if isinstance(output, list):
        return "".join(part.get("text") or f"[{part.get('type')} {digest(part)}]" for part in output)
    return json.dumps(output, ensure_ascii=False)
