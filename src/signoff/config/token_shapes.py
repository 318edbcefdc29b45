"""Finds tokens by their shape, with the rules of gitleaks."""

import math
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

# These go by the words beside any string at all, and would blank ordinary code.
_TOO_BROAD = ("generic-api-key", "curl-auth-header", "curl-auth-user")
# The logins of agents, which gitleaks does not know.
_MORE_RULES = (
    {"id": "claude-login", "regex": r"sk-ant-o[ar]t\d\d-[\w-]{20,}", "keywords": ["sk-ant-o"]},
    {"id": "google-login", "regex": r"\bya29\.[\w.-]{30,}|\b1//0[\w-]{30,}", "keywords": ["ya29.", "1//0"]},
)
_LONG_WORD = re.compile(r"[\w+/=.~-]{16}")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_RULES_END = r"""(?:[\x60'"\s;]|\\[nr]|$)"""
_FOR_PYTHON = {
    "(?i)": "",  # Python takes it only at the start, so it becomes a flag
    r"\z": r"\Z",
    "[[:alnum:]]": "[a-zA-Z0-9]",
    r"[\w.-]{0,50}?": "",  # it never changes what is captured, and is tried 50 times at each character
    _RULES_END: r"(?![\w-])",  # in prose, a comma or a bracket can follow a token too
}


class _Rule:
    def __init__(self, entry: dict[str, Any]) -> None:
        self._entry = entry

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """Compiled on first use, since few of the rules are ever needed."""
        return _compile(self._entry["regex"])

    def find(self, text: str) -> Iterator[str]:
        for match in self._pattern.finditer(text):
            token = self._token(match)
            if _entropy(token) > self._entry.get("entropy", 0) and not self._is_allowed(token, match[0]):
                yield token

    def _token(self, match: re.Match[str]) -> str:
        if group := self._entry.get("secretGroup"):
            return match[group] or match[0]
        # A small group is one part of the token's pattern, and not the token.
        return next((group for group in match.groups() if group and _LONG_WORD.search(group)), match[0])

    def _is_allowed(self, token: str, match: str) -> bool:
        if _COMMIT.fullmatch(match):
            return True
        patterns = (pattern for allowed in self._entry.get("allowlists", ()) for pattern in allowed.get("regexes", ()))
        return any(_compile(pattern).search(token) for pattern in patterns)


def find_tokens(text: str) -> list[str]:
    """The parts of `text` that have the shape of some service's token, or of a private key."""
    if not _LONG_WORD.search(text):
        return []
    lower = text.lower()
    rules = {rule: None for keyword, rule in _rules() if keyword in lower}
    return [token for rule in rules for token in rule.find(text)]


@cache
def _rules() -> list[tuple[str, _Rule]]:
    """Each rule, under each word that a text must hold for it to match."""
    # Importing the package would compile every rule, at the start of every run.
    file = Path(str(distribution("secretscreen").locate_file("secretscreen/gitleaks.toml")))
    rules = []
    for entry in (*tomllib.loads(file.read_text(encoding="utf-8"))["rules"], *_MORE_RULES):
        if "regex" in entry and "path" not in entry and entry["id"] not in _TOO_BROAD:
            rule = _Rule(entry)
            rules += [(keyword.lower(), rule) for keyword in entry.get("keywords", [""])]
    return rules


def _compile(pattern: str) -> re.Pattern[str]:
    flags = re.ASCII | re.IGNORECASE if "(?i)" in pattern else re.ASCII
    for theirs, ours in _FOR_PYTHON.items():
        pattern = pattern.replace(theirs, ours)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return re.compile(pattern, flags)


def _entropy(text: str) -> float:
    return -sum(times / len(text) * math.log2(times / len(text)) for times in Counter(text).values())
