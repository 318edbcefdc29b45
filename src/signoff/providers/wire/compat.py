"""Lets Codex use a provider whose Responses API knows only plain function tools."""

import json
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass

from signoff.core.text import digest
from signoff.providers.wire.items import Json
from signoff.providers.wire.shapes import PLAIN_NAMESPACE
from signoff.providers.wire.transport import METADATA, Routing, Transport
from signoff.providers.wire.upstream import Upstream

_EFFORTS = {"none": "low", "minimal": "low", "low": "low", "medium": "medium"}
_LONGEST_NAME = 64
_CODEX_ONLY = ("client_metadata", "service_tier", "tools", "internal_chat_message_metadata_passthrough", "namespace")
_ONE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
_CALLS = {"function": "function_call", "custom": "custom_tool_call", "tool_search": "tool_search_call"}
"""The tools that Codex runs itself. The others are hosted by OpenAI, and are dropped."""


@dataclass(frozen=True)
class _FunctionTool:
    declared: Json
    namespace: str | None

    @property
    def plain(self) -> Json:
        tool = self.declared
        description = tool.get("description") or ""
        parameters = tool.get("parameters") or {"type": "object"}
        if tool["type"] == "custom":
            description += "\n\nHere this is a function: put the whole raw text into its one argument, `input`."
            if grammar := (tool.get("format") or {}).get("definition"):
                description += f" That text must follow this grammar:\n{grammar}"
            parameters = _ONE_TEXT
        name = _flat(self.namespace, tool.get("name") or tool["type"])
        return {"type": "function", "name": name, "description": description, "parameters": parameters, "strict": False}

    def call(self, item: Json) -> Json:
        kind = self.declared["type"]
        arguments = item.get("arguments") or ""
        call = {name: value for name, value in item.items() if name not in ("name", "arguments")}
        call["type"] = _CALLS[kind]
        if kind == "tool_search":
            return {**call, "execution": "client", "arguments": _parsed(arguments)}
        call["name"] = self.declared["name"]
        if self.namespace:
            call["namespace"] = self.namespace
        if kind == "custom":  # a model may also write the text bare
            return {**call, "input": str(_parsed(arguments).get("input", arguments))}
        return {**call, "arguments": arguments}


class PlainConversation:
    def __init__(self, upstream: Upstream) -> None:
        self._transport = Transport(upstream)

    async def respond(self, request: Json) -> AsyncGenerator[Json]:
        declared = [*(request.get("tools") or []), *(t for item in request["input"] for t in item.get("tools") or [])]
        tools = {tool.plain["name"]: tool for tool in _flattened(declared)}
        # One attempt, since Codex retries whatever the status.
        async with aclosing(self._transport.stream(_plain_request(request, tools), Routing(), attempts=1)) as events:
            async for event in events:
                if event["type"] not in METADATA and not event["type"].startswith("response.function_call_arguments"):
                    yield _restored(event, tools)

    def close(self) -> None:
        self._transport.close()


def _flattened(tools: list[Json], namespace: str | None = None) -> Iterator[_FunctionTool]:
    for tool in tools:
        if tool.get("type") == "namespace":
            yield from _flattened(tool.get("tools") or [], tool.get("name"))
        elif tool.get("type") in _CALLS:
            yield _FunctionTool(tool, namespace)


def _flat(namespace: str | None, name: str) -> str:
    whole = name if namespace in (None, PLAIN_NAMESPACE) else f"{namespace}__{name}"
    safe = re.sub(r"[^\w-]", "_", whole, flags=re.ASCII)
    return (
        whole if safe == whole and len(whole) <= _LONGEST_NAME else f"{safe[: _LONGEST_NAME - 9]}_{digest(whole)[:8]}"
    )


def _plain_request(request: Json, tools: dict[str, _FunctionTool]) -> Json:
    plain = _without_extras(request)
    plain["input"] = [item for item in map(_plain_item, request["input"]) if item]
    if tools:
        plain["tools"] = [tool.plain for tool in tools.values()]
    else:
        plain = {name: value for name, value in plain.items() if name not in ("tool_choice", "parallel_tool_calls")}
    if reasoning := request.get("reasoning"):
        plain["reasoning"] = {name: value for name, value in reasoning.items() if name != "context"}
        if effort := reasoning.get("effort"):
            plain["reasoning"]["effort"] = _EFFORTS.get(str(effort), "high")
    return plain


def _plain_item(item: Json) -> Json | None:
    call = {"type": "function_call", "call_id": item.get("call_id")}
    result = {"type": "function_call_output", "call_id": item.get("call_id")}
    name = _flat(item.get("namespace"), item.get("name") or "tool_search")
    match item.get("type"):
        case "function_call":
            return {**call, "name": name, "arguments": item.get("arguments")}
        case "custom_tool_call":
            return {**call, "name": name, "arguments": json.dumps({"input": item.get("input")})}
        case "tool_search_call":
            return {**call, "name": name, "arguments": json.dumps(item.get("arguments"))}
        case "function_call_output" | "custom_tool_call_output":
            return {**result, "output": item.get("output")}
        case "tool_search_output":
            found = ", ".join(tool.plain["name"] for tool in _flattened(item.get("tools") or []))
            return {**result, "output": f"You can now call: {found}" if found else "No tool matches."}
        case "additional_tools" | "web_search_call" | "configuration_update":
            return None
    return _without_extras(item)


def _without_extras(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if name not in _CODEX_ONLY}


def _restored(event: Json, tools: dict[str, _FunctionTool]) -> Json:
    def restore(item: Json) -> Json:
        tool = tools.get(item.get("name", "")) if item.get("type") == "function_call" else None
        return tool.call(item) if tool else item

    if "item" in event:
        return {**event, "item": restore(event["item"])}
    if output := (event.get("response") or {}).get("output"):
        return {**event, "response": {**event["response"], "output": list(map(restore, output))}}
    return event


def _parsed(arguments: str) -> Json:
    try:
        return parsed if isinstance(parsed := json.loads(arguments), dict) else {}
    except ValueError:
        return {}
