"""Reads and writes Google's generateContent API, for Gemini CLI."""

import json

from signoff.providers.scripted.script import Json, Request, Tool, Words
from signoff.providers.scripted.wire import OUTPUT_TOKENS, input_tokens


def as_chat(body: Json, path: str) -> Json:
    """The request in the shape of Chat Completions, which scripts read. The path ends in MODEL:METHOD."""
    model, _, method = path.rpartition("/")[2].partition(":")
    messages = [{"role": "system", "content": _text(body.get("systemInstruction", {}))}]
    for content in body["contents"]:
        results = [part["functionResponse"]["response"] for part in content["parts"] if "functionResponse" in part]
        messages += [{"role": "tool", "content": "\n".join(map(str, result.values()))} for result in results]
        if _text(content) or not results:
            messages.append({"role": "user" if content["role"] == "user" else "assistant", "content": _text(content)})
    functions = [function for tool in body.get("tools", []) for function in tool.get("functionDeclarations", [])]
    tools = [{"type": "function", "function": function} for function in functions]
    return {"model": model, "stream": method.startswith("stream"), "messages": messages, "tools": tools}


def _text(content: Json) -> str:
    return "".join(part.get("text", "") for part in content.get("parts", []))


def content(request: Request, step: Words | Tool) -> str:
    part: Json
    reason = "STOP"
    if isinstance(step, Words):
        part = {"text": step.text}
        if step.cut_off:
            reason = "MAX_TOKENS"
    else:
        part = {"functionCall": {"name": step.name, "args": step.arguments}}
    sent = input_tokens(request, step)
    usage = {"promptTokenCount": sent, "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": sent + OUTPUT_TOKENS}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": reason}
    reply = json.dumps({"candidates": [candidate], "usageMetadata": usage, "modelVersion": request.model})
    return f"data: {reply}\n\n" if request.body.get("stream") else reply
