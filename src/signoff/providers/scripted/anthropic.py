"""Reads and writes Anthropic's Messages API, for Claude Code."""

import json
import re
import secrets

from signoff.providers.scripted.script import Json, Request, Tool, Words
from signoff.providers.scripted.wire import OUTPUT_TOKENS, input_tokens

_REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>", re.DOTALL)


def as_chat(body: Json) -> Json:
    """The request in the shape of Chat Completions, which scripts read."""
    messages = [{"role": "system", "content": _text(body.get("system", ""))}]
    for message in body["messages"]:
        content = message["content"]
        results = [] if isinstance(content, str) else [block for block in content if block["type"] == "tool_result"]
        text = _text(content)
        if results and not _REMINDER.sub("", text).strip():  # that is a remark within the turn, and no new prompt
            messages += [{"role": "tool", "content": _text(result["content"]) + text} for result in results]
        else:
            messages += [{"role": "tool", "content": _text(result["content"])} for result in results]
            messages.append({"role": message["role"], "content": text})
    tools = [{"type": "function", "function": tool} for tool in body.get("tools", [])]
    return {"model": body["model"], "stream": body.get("stream"), "messages": messages, "tools": tools}


def _text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "".join(block.get("text", "") for block in content)


def message(request: Request, step: Words | Tool) -> str:
    block: Json
    if isinstance(step, Words):
        block = {"type": "text", "text": step.text}
        begun = {**block, "text": ""}
        delta = {"type": "text_delta", "text": step.text}
        reason = "max_tokens" if step.cut_off else "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_{secrets.token_hex(8)}", "name": step.name, "input": step.arguments}
        begun = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        reason = "tool_use"
    usage = {"input_tokens": input_tokens(request, step), "output_tokens": OUTPUT_TOKENS}
    head = {"id": f"msg_{secrets.token_hex(8)}", "type": "message", "role": "assistant", "model": request.model}
    if not request.body.get("stream"):
        return json.dumps({**head, "content": [block], "stop_reason": reason, "usage": usage})
    events: list[Json] = [
        {"type": "message_start", "message": {**head, "content": [], "usage": {**usage, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": begun},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
