"""Separates a model's answer from the reasoning that some providers send along with it."""

import re

from signoff.core.text import fenced_lines

_TAG = r"(?:think(?:ing)?|thoughts?|reasoning)"
_CLOSE = rf"(?:</{_TAG}>|\[/THINK\])"
_BLOCK = re.compile(rf"^[ \t]*(?:<{_TAG}>|\[THINK\]).*?(?:{_CLOSE}|\Z)", re.DOTALL | re.IGNORECASE | re.MULTILINE)
_LONE_CLOSE = re.compile(rf"(?<![`'\"]){_CLOSE}|{_CLOSE}(?![`'\"])", re.IGNORECASE)
_RULING = re.compile(r"\W*\[[A-Z ]+\]")


def without_reasoning(reply: str) -> str:
    """A model's answer without its reasoning.

    Where the opening tag was a part of the prompt, the reasoning ends with a lone closing tag.
    """
    lines = _BLOCK.sub("", reply).splitlines()
    fenced = fenced_lines("\n".join(lines))
    for number in reversed(range(len(lines))):
        for tag in _LONE_CLOSE.finditer(lines[number]):
            before = lines[number][: tag.start()]
            after = lines[number][tag.end() :]
            if number not in fenced and not _is_mention(before, after):
                return "\n".join([after, *lines[number + 1 :]])
    return "\n".join(lines)


def _is_mention(before: str, after: str) -> bool:
    """The work that is judged may itself be about such tags, which then stand in a sentence or a ruling."""
    if not before.strip() or _RULING.match(after):
        return False
    return before.endswith(" ") and bool(after.strip() or _RULING.match(before))
