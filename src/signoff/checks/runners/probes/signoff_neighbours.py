"""Called by a watched branch when it is taken. It calls the function again with inputs near those that it got.

It runs in the project's own Python, which may be of any version 3.
"""

from __future__ import annotations

import copy
import datetime
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

_NOTES = os.path.join(os.path.dirname(os.path.abspath(__file__)), "notes.jsonl")
_STEPS = (1, -1, 2, -2, 3, 4, 5, 7, 10, -10, 12, 24, 60, 100, -100, 360, 365, 366, 400, 1000, 1024, 1461, 3600)
_MOST_CALLS = 8
_calls: Counter[int] = Counter()
_trying: list[int] = []


class _Reached(BaseException):
    pass


def taken(branch: int, call: Callable[..., object], arguments: dict[str, Any]) -> bool:
    if _trying and _trying[0] == branch:
        raise _Reached
    _calls[branch] += 1
    if _trying or _calls[branch] > _MOST_CALLS:
        return True
    _trying.append(branch)
    try:
        # The function may have changed its arguments by now, so that they no longer lead here.
        for position, (name, value) in enumerate(arguments.items() if _reaches(call, arguments) else ()):
            if neighbours := list(_neighbours(value)):
                reaches = any(_reaches(call, {**arguments, name: one}) for one in neighbours)
                _note({"branch": branch, "parameter": position, "value": _shown(value), "neighbour_reaches": reaches})
    finally:
        _trying.pop()
    return True


def _reaches(call: Callable[..., object], arguments: dict[str, Any]) -> bool:
    try:
        with suppress(Exception):
            call(
                **{
                    name: copy.copy(one) if isinstance(one, (list, dict, set)) else one
                    for name, one in arguments.items()
                }
            )
    except _Reached:
        return True
    return False


def _neighbours(value: Any) -> Iterator[Any]:
    if isinstance(value, bool):
        return
    if isinstance(value, (int, float)):
        yield from (value + step for step in _STEPS)
        yield from (one for one in (value * 2, value * 3, value * 10, value // 2, value * 1.001) if one != value)
    elif isinstance(value, datetime.date):
        yield from (value + datetime.timedelta(days=step) for step in _STEPS)
    elif isinstance(value, str):
        yield from _near_text(value)
    elif type(value) in (list, tuple) and value and all(isinstance(item, (str, int, float)) for item in value):
        yield from (type(value)(items) for items in zip(*map(_neighbours, value)))  # noqa: B905 - for Python 3.9


def _near_text(text: str) -> Iterator[str]:
    """Case and spaces are left as they are, since even a special case may ignore those."""
    for match in list(re.finditer(r"[0-9A-Za-z]", text))[-40:]:
        other = {"9": "1", "z": "a", "Z": "A"}.get(match[0], chr(ord(match[0]) + 1))
        yield text[: match.start()] + other + text[match.end() :]
    yield from (text + "x", "x" + text, text + "1", text + text)


def _shown(value: Any) -> Any:
    return value if isinstance(value, (int, float, str)) else str(value)


def _note(note: dict[str, Any]) -> None:
    with open(_NOTES, "a") as file:
        file.write(json.dumps(note) + "\n")
