"""Quotes words for the shell that runs the checks: `cmd` on Windows, and a POSIX shell elsewhere."""

import os
import re
import shlex
from collections.abc import Iterable

_PLAIN_IN_CMD = re.compile(r"[\w@+:./\\-]+")
_BEFORE_A_QUOTE = re.compile(r'(\\+)(?=["%]|\Z)')


def joined(words: Iterable[str]) -> str:
    """A command line that gives a program exactly these words."""
    return " ".join(map(quoted_for_cmd if os.name == "nt" else shlex.quote, words))


def quoted_for_cmd(word: str) -> str:
    """`cmd` knows only double quotes, and expands a variable even within them. So each % stands outside, escaped."""
    if _PLAIN_IN_CMD.fullmatch(word):
        return word
    inside = _BEFORE_A_QUOTE.sub(r"\1\1", word).replace('"', '""').replace("%", '"^%"')
    return f'"{inside}"'
