"""The forms in which a Lite model and a ChatGPT plan want their requests."""

from signoff.providers.wire.items import Json, message

PLAIN_NAMESPACE = "functions"
_NOT_ON_A_PLAN = (
    "background", "conversation", "max_output_tokens", "max_tool_calls", "metadata", "moderation", "multi_agent",
    "prompt", "prompt_cache_retention", "safety_identifier", "temperature", "top_logprobs", "top_p", "truncation",
    "user",
)  # fmt: skip


def for_a_plan(request: Json) -> Json:
    shaped = {name: value for name, value in request.items() if name not in _NOT_ON_A_PLAN}
    if request.get("tools"):
        shaped["tools"] = _in_a_namespace(request["tools"])
    return {**shaped, "input": list(map(_without_system_role, request["input"]))}


def as_lite(request: Json) -> Json:
    """Move the tools and the instructions into the history, so that they are sent only once."""
    shaped = {name: value for name, value in request.items() if name not in ("tools", "instructions")}
    items = [_without_detail(_without_system_role(item)) for item in request["input"]]
    if instructions := request.get("instructions"):
        items.insert(0, message("developer", instructions))
    if tools := request.get("tools"):
        items.insert(0, {"type": "additional_tools", "role": "developer", "tools": _in_a_namespace(tools)})
    reasoning = {**(request.get("reasoning") or {}), "context": "all_turns"}
    return {**shaped, "input": items, "parallel_tool_calls": False, "reasoning": reasoning}


def _in_a_namespace(tools: list[Json]) -> list[Json]:
    plain = [tool for tool in tools if tool.get("type") in ("function", "custom")]
    namespace = {"type": "namespace", "name": PLAIN_NAMESPACE, "description": "", "tools": plain}
    return [*([namespace] if plain else []), *(tool for tool in tools if tool not in plain)]


def _without_system_role(item: Json) -> Json:
    return {**item, "role": "developer"} if item.get("role") == "system" else item


def _without_detail(item: Json) -> Json:
    def plain(part: Json) -> Json:
        return {name: value for name, value in part.items() if name != "detail"}

    return item | {key: list(map(plain, item[key])) for key in ("content", "output") if isinstance(item.get(key), list)}
