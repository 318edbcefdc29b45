"""Writes a scripted step as an OpenAI-compatible server would."""

import json
import secrets
from collections.abc import Iterable

from signoff.core.text import CHARS_PER_TOKEN
from signoff.providers.scripted.script import Json, Request, Tool, Words

OUTPUT_TOKENS = 25


def chat_completion(request: Request, step: Words | Tool) -> str:
    message: Json = {"role": "assistant"}
    if isinstance(step, Words):
        message["content"] = step.text
        reason = "length" if step.cut_off else "stop"
    else:
        call = {"name": step.name, "arguments": json.dumps(step.arguments)}
        message["tool_calls"] = [{"index": 0, "id": _new_id("call"), "type": "function", "function": call}]
        reason = "tool_calls"
    streamed = request.body.get("stream")
    completion = {
        "id": _new_id("chatcmpl"),
        "object": "chat.completion.chunk" if streamed else "chat.completion",
        "created": 0,
        "model": request.model,
        "choices": [{"index": 0, "delta" if streamed else "message": message, "finish_reason": reason}],
        "usage": _usage(request, step, "prompt_tokens", "completion_tokens"),
    }
    return _stream([json.dumps(completion), "[DONE]"]) if streamed else json.dumps(completion)


def response(request: Request, step: Words | Tool) -> str:
    return _stream(map(json.dumps, response_events(request, step)))


def response_events(request: Request, step: Words | Tool) -> list[Json]:
    item: Json = {"id": _new_id("item"), "status": "completed"}
    place = {"output_index": 0, "item_id": item["id"]}
    if isinstance(step, Words):
        text = {"type": "output_text", "text": step.text, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [text]}
        begun = {**item, "content": []}
        delta = {"type": "response.output_text.delta", **place, "content_index": 0, "delta": step.text}
    elif isinstance(step.arguments, str):
        item |= {"type": "custom_tool_call", "call_id": _new_id("call"), "name": step.name, "input": step.arguments}
        begun = {**item, "input": ""}
        delta = {"type": "response.custom_tool_call_input.delta", **place, "delta": step.arguments}
    else:
        namespace, _, name = step.name.rpartition(".")
        item |= {"type": "function_call", "call_id": _new_id("call"), "name": name}
        item["arguments"] = json.dumps(step.arguments)
        if namespace:
            item["namespace"] = namespace
        begun = {**item, "arguments": ""}
        delta = {"type": "response.function_call_arguments.delta", **place, "delta": item["arguments"]}
    whole = {"id": _new_id("resp"), "created_at": 0, "model": request.model}
    usage = _usage(request, step, "input_tokens", "output_tokens")
    return [
        {"type": "response.created", "response": whole},
        {"type": "response.output_item.added", "output_index": 0, "item": begun},
        delta,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {**whole, "output": [item], "usage": usage}},
    ]


def input_tokens(request: Request, step: Words | Tool) -> int:
    if isinstance(step, Words) and step.context:
        return step.context
    return len(request.text) // CHARS_PER_TOKEN


def _usage(request: Request, step: Words | Tool, sent_name: str, received_name: str) -> Json:
    sent = input_tokens(request, step)
    return {sent_name: sent, received_name: OUTPUT_TOKENS, "total_tokens": sent + OUTPUT_TOKENS}


def _stream(payloads: Iterable[str]) -> str:
    return "".join(f"data: {payload}\n\n" for payload in payloads)


def _new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(8)}"
