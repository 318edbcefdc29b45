"""Takes secrets out of whatever is logged, reported or sent to the judge."""

import re
from collections.abc import Callable, Iterable
from typing import Any

MARK = "[redacted]"
# A token can stand in the place of a user's name, or in a signed link's query. The SSH user `git` is no secret.
_CREDENTIALS = re.compile(r"(?<=://)(?!git@)[^/\s]+(?=@)")
_QUERY = re.compile(r"(https?://[^\s?]+\?)[^\s'\"`)]+")
# Fields of events that name files or objects. An undo depends on their being exact.
_EXACT = {
    "kind",
    "workspace",
    "settings",
    "rules",
    "snapshot",
    "before",
    "after",
    "paths",
    "base",
    "branch",
    "holds",
    "conflicts",
    "freed",
    "hidden",
    "file",
    "touched",
    "by_user",
    "now_differ",
    "differ_no_more",
}
# Shorter values are words such as "ollama" or "postgres", which ordinary text is full of.
_SHORTEST = 8


def without_credentials(text: str) -> str:
    """Blank the login and the query of each address in what another program has said."""
    return _QUERY.sub(rf"\1{MARK}", _CREDENTIALS.sub(MARK, text))


class Redactor:
    def __init__(self, find_tokens: Callable[[str], Iterable[str]] = lambda _: ()) -> None:
        """`find_tokens` gives the parts of a text that are secret by their shape alone."""
        self._find_tokens = find_tokens
        self._secrets: list[str] = []

    def add(self, *secrets: str | None) -> None:
        new = {secret for secret in secrets if secret and len(secret) >= _SHORTEST}
        self._secrets = sorted({*self._secrets, *new}, key=len, reverse=True)

    def text(self, text: str) -> str:
        text = _without(text, self._secrets)
        return _without(text, sorted(self._find_tokens(text), key=len, reverse=True))

    def data(self, value: Any, *, by_shape: bool = True) -> Any:
        """The free text in an event's fields."""
        if isinstance(value, str):
            return self.text(value) if by_shape else _without(value, self._secrets)
        if isinstance(value, dict):
            # A test's id may hold a sample token, and must still equal the id that its next run reports.
            return {
                key: item if key in _EXACT else self.data(item, by_shape=by_shape and key != "cases")
                for key, item in value.items()
            }
        return [self.data(item, by_shape=by_shape) for item in value] if isinstance(value, list | tuple) else value


def _without(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MARK)
    return text
