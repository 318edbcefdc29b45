"""JSON and TOML in which each string value knows its line.

The parsers keep no positions. So each string gets its line's number written into it before they run, and taken out
after.
"""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

_MARK = "\ue000"
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_JSON = re.compile(rf"{_STRING}(?=\s*:)|(?P<value>{_STRING})")
_TOML = re.compile(
    rf"""\#.* | ^[ \t]*\[[\w\[].*  # a comment, or a table's header
    | (?:{_STRING}|'[^'\n]*')(?=[ \t]*[=.])  # a key
    | (?P<value>"{{3}}(?s:\\.|[^\\])*?"{{3,5}} | '{{3}}(?s:.)*?'{{3,5}} | {_STRING} | '[^'\n]*')""",
    re.VERBOSE | re.MULTILINE,
)


class Located(str):
    line = 1


def from_json(text: str) -> Any:
    return _load(text, _JSON, json.loads)


def from_toml(text: str) -> Any:
    return _load(text, _TOML, tomllib.loads)


def _load(text: str, tokens: re.Pattern[str], parse: Callable[[str], Any]) -> Any:
    line = 1
    counted_to = 0

    def numbered(token: re.Match[str]) -> str:
        nonlocal line, counted_to
        if not (value := token["value"]):
            return token[0]
        line = line + text.count("\n", counted_to, token.start())
        counted_to = token.start()
        quotes = 3 if value[:3] in ('"""', "'''") else 1
        return f"{value[:quotes]}{line}{_MARK}{value[quotes:]}"

    return _unmarked(parse(tokens.sub(numbered, text)))


def _unmarked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unmarked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_unmarked(item) for item in value]
    if not isinstance(value, str):
        return value
    number, mark, rest = value.partition(_MARK)
    located = Located(rest if mark else value)
    located.line = int(number) if mark else 1
    return located
