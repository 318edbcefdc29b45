"""Makes text short and inert, for logs, prompts, reports and the terminal."""

import hashlib
import re
from collections.abc import Iterable

from markdown_it import MarkdownIt

CHARS_PER_TOKEN = 4
# Control characters but for tab and newline, Unicode's own line breaks, and the marks that set the writing direction.
_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
_CONTROL = re.compile(f"[{_CONTROLS}]")
_TO_ESCAPE = re.compile(rf"[{_CONTROLS}\t\n]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
NOTHING = re.compile(r"\W*(?:none|n/?a|nothing)?\W*", re.IGNORECASE)
"""What people and models write where they have nothing to say."""

markdown = MarkdownIt("commonmark")


def clip(text: str, limit: int) -> str:
    """Keep the start and the end. Whole lines go where possible, so that no secret is cut in half."""
    if len(text) <= limit:
        return text
    head = text[: limit // 3]
    tail = text[-(limit - limit // 3) :]
    head = head.rpartition("\n")[0] or head
    tail = tail.partition("\n")[2] or tail
    return f"{head}\n[... {len(text) - len(head) - len(tail):,} characters left out ...]\n{tail}"


def harmless(text: str) -> str:
    """Removes what would steer a terminal or turn the direction of writing around. Newlines and tabs stay."""
    return _CONTROL.sub("", _COLOUR.sub("", text))


def escaped(name: str) -> str:
    r"""Spells out control characters, as in `a\nb\x1b`, so that a name is inert and can still be told from others."""
    return _TO_ESCAPE.sub(lambda found: found[0].encode("unicode_escape").decode(), name)


def one_line(text: str, limit: int = 120) -> str:
    """Prose or output as one inert line. For a name, whose white space matters, use `escaped`."""
    line = escaped(" ".join(_COLOUR.sub("", text).split()))
    if len(line) <= limit:
        return line
    whole_words = line[:limit].rpartition(" ")[0]
    if len(whole_words) < limit / 2:  # one long word, such as a path
        return line[: limit - 1] + "…"
    return whole_words + "…"


def some(names: Iterable[str], limit: int = 8) -> str:
    """The first names as one inert line, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(escaped, names[:limit])) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [f"{value}{unit}" for value, unit in ((hours, "h"), (minutes, "m"), (seconds, "s")) if value]
    return "".join(parts[:2]) or "0s"


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def fenced_lines(text: str) -> set[int]:
    """The numbers, from 0, of the lines that belong to fenced code blocks."""
    fences = (token.map for token in markdown.parse(text) if token.type == "fence" and token.map)
    return {number for start, end in fences for number in range(start, end)}


def prose_lines(text: str) -> list[str]:
    """The lines outside fenced code blocks."""
    lines = text.splitlines()
    fenced = fenced_lines("\n".join(lines))
    return [line for number, line in enumerate(lines) if number not in fenced]
