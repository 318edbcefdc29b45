"""The items of a Responses request: what kind each is, and how large."""

import json
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from signoff.core.text import CHARS_PER_TOKEN

Json = dict[str, Any]
TRIMMED = "[This output was removed, to fit the context window.]"
_OPAQUE = re.compile(r"[\w+/=-]{4000,}")


def message(role: str, text: str) -> Json:
    part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
    return {"type": "message", "role": role, "content": [part]}


def is_from_user(item: Json) -> bool:
    return item.get("role") == "user"


def is_tool_output(item: Json) -> bool:
    return str(item.get("type")).endswith("call_output")


def is_from_model(item: Json) -> bool:
    return item.get("role") == "assistant" or ("role" not in item and not is_tool_output(item))


def split(items: Sequence[Json]) -> tuple[list[Json], list[Json]]:
    """The prompt and the history. A prompt can change while the history stays, if only by today's date."""
    prompt = list(takewhile(lambda item: item.get("role") in ("system", "developer"), items))
    return prompt, list(items[len(prompt) :])


def tokens(value: object) -> int:
    """A rough count. A picture or an encrypted item costs far less than its length suggests."""
    return len(_OPAQUE.sub(lambda run: run[0][:4000], json.dumps(value, ensure_ascii=False))) // CHARS_PER_TOKEN


def trimmed(items: Sequence[Json], excess: int) -> list[Json]:
    """Drop as many of the oldest tool outputs as it takes to save `excess` tokens."""
    kept = []
    for item in items:
        saving = tokens(item.get("output")) - tokens(TRIMMED) if excess > 0 and is_tool_output(item) else 0
        kept.append({**item, "output": TRIMMED} if saving > 0 else item)
        excess -= max(saving, 0)
    return kept


def newest_from_user(items: Sequence[Json], budget: int) -> list[Json]:
    kept: list[Json] = []
    for item in filter(is_from_user, reversed(items)):
        if (budget := budget - tokens(item)) < 0:
            break
        kept.insert(0, item)
    return kept
