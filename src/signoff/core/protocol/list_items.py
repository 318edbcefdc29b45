"""Reads a section as a list, however its items were typed."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from signoff.core.errors import InputError
from signoff.core.protocol.labels import read_label
from signoff.core.protocol.target_checks import CHECK_LINE, has_check, is_bare_label
from signoff.core.protocol.typed_commands import CODE_SPAN, looks_like_a_command
from signoff.core.text import fenced_lines, markdown, one_line

_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s*")
_BOX = re.compile(r"^\[[ xX]?\]\s+")
_TYPED_BULLET = re.compile(
    r"^([ \t]*)(?:[•◦▪●–—][ \t]+|(?:\(\d+\)|\(?[a-z]\)|Target \d+[:.])[ \t]+|\d+[.)、](?=[^\W\d]|`)|-(?=[A-Z]))"
)


@dataclass
class _Block:
    kind: Literal["item", "paragraph", "heading", "code"]
    text: str
    number: int | None = None
    """Of an item in a numbered list."""


def read_items(section: str) -> tuple[list[str], list[str]]:
    """A section's list items, or its paragraphs where it has no list; and the prose that is left over."""
    blocks = _with_checks_attached(_blocks(section))
    has_list = any(block.kind == "item" for block in blocks)
    items: list[str] = []
    prose: list[str] = []
    for group in _under_each_heading(blocks):
        head, *body = group
        listed = any(block.kind == "item" for block in body)
        if head.kind == "heading" and (not listed or has_check(head.text)):
            items.append("\n".join([head.text.lstrip("# "), *map(_as_markdown, body)]))
            continue
        for block in group:
            stands_alone = block.kind == "paragraph" and (not has_list or has_check(block.text))
            (items if block.kind == "item" or stands_alone else prose).append(block.text)
    return [item for item in items if item.strip()], prose


def refuse_unclear_lists(section: str) -> None:
    """Raise an InputError if it is unclear what a list means.

    A second list, under a label that we do not know, may hold more targets or something else altogether.
    """
    blocks = _with_checks_attached(_blocks(section))
    first = next((number for number, block in enumerate(blocks) if block.kind == "item"), None)
    if first is None or (first and _groups_targets(blocks[first - 1])):
        return
    last_number = None
    for number, block in enumerate(blocks[first:], first):
        if block.kind == "item":
            last_number = block.number
            continue
        items = list(takewhile(lambda other: other.kind == "item", blocks[number + 1 :]))
        label = read_label(block.text.partition("\n")[0])
        leads_a_list = items and block.kind == "paragraph" and (label or block.text.endswith(":"))
        if label and label.rest:  # "Input: a year" is a remark of its own
            leads_a_list = leads_a_list and block.text.endswith(":")
        if block.kind != "heading" and not leads_a_list:
            continue
        goes_on = items and last_number is not None and items[0].number == last_number + 1
        has_checks = any(has_check(other.text) for other in (block, *items))
        if not (goes_on or has_checks or (label and label.kind in ("targets", "checks"))):
            raise InputError(
                f"It is not clear whether “{one_line(block.text, 60)}”, after the targets, starts more targets. "
                "If so, number them on from those above. If not, move it under `## RESTRICTIONS` or `## Notes`, "
                "or indent it below its target."
            )


def _groups_targets(block: _Block) -> bool:
    """Where the first targets have a title, so may the others. "All of these:" is none."""
    if block.kind == "heading":
        return True
    label = read_label(block.text.partition("\n")[0])
    if not label or label.kind == "targets":
        return False
    return block.text.startswith(("**", "__")) or len(label.title.split()) <= 2


def _is_label(line: str) -> bool:
    label = read_label(line)
    if not label or label.is_item or label.rest or CHECK_LINE.match(line):
        return False
    return label.is_marked or (label.title[0].isupper() and len(label.title.split()) <= 3)


def _blocks(section: str) -> Iterator[_Block]:
    section = textwrap.dedent(section)
    fenced = fenced_lines(section)
    lines = [
        line if number in fenced else _TYPED_BULLET.sub(r"\1- ", line)
        for number, line in enumerate(section.split("\n"))
    ]
    # To Markdown an indented list is code, and a "2." right after a sentence starts no item.
    lines = _lists_set_apart(lines, fenced)
    for token in markdown.parse("\n".join(lines)):
        if not token.map or token.nesting < 0:
            continue
        own = lines[token.map[0] : token.map[1]]
        if token.type == "list_item_open" and token.level == 1:
            first = _BOX.sub("", _BULLET.sub("", own[0], count=1))
            text = "\n".join([first, textwrap.dedent("\n".join(own[1:]))]).strip()
            yield _Block("item", text, int(token.info) if token.info else None)
        elif token.level == 0 and not token.type.endswith("list_open") and token.type != "hr":
            text = "\n".join(own).strip()
            if token.type == "heading_open" and text.startswith("#"):
                yield _Block("heading", text)
            elif token.type in ("fence", "code_block"):
                yield _Block("code", text)
            else:
                yield _Block("paragraph", text)


def _lists_set_apart(lines: list[str], fenced: set[int]) -> list[str]:
    """Move the outermost list to the margin, with a blank line before each of its items."""
    starts = {
        number: len(match[1].expandtabs(4))
        for number, line in enumerate(lines)
        if number not in fenced and (match := re.match(r"(\s*)(?:[-*+]|\d{1,3}[.)])\s+\S", line))
    }
    margin = min(starts.values(), default=0)
    result = []
    for number, line in enumerate(lines):
        # Right below an item, Markdown would take a list's label for the end of that item.
        leads_a_list = starts.get(number + 1) == margin and number not in fenced and _is_label(line)
        if starts.get(number) == margin or leads_a_list:
            result.append("")
        result.append(re.sub(rf"^(\t| {{1,{margin}}})", "", line) if margin else line)
    return result


def _with_checks_attached(blocks: Iterator[_Block]) -> list[_Block]:
    """A check or a code block that Markdown sets apart still belongs to what it follows."""
    merged: list[_Block] = []
    in_command_list = False
    for block in blocks:
        is_check = bool(CHECK_LINE.match(block.text))
        follows_label = bool(merged) and is_bare_label(merged[-1].text.rpartition("\n")[2])
        is_command = block.text.startswith("`") or looks_like_a_command(block.text)
        # After "Check:" at the margin, a list of commands is at the margin too. A numbered item is the next target.
        is_only_code = block.kind == "item" and block.number is None and bool(CODE_SPAN.fullmatch(block.text))
        in_command_list = (follows_label and is_command and block.number is None) or (in_command_list and is_only_code)
        if merged and (is_check or block.kind == "code" or in_command_list):
            merged[-1].text += "\n" + _as_markdown(block)
        else:
            merged.append(block)
    return merged


def _under_each_heading(blocks: list[_Block]) -> list[list[_Block]]:
    groups: list[list[_Block]] = []
    for block in blocks:
        if block.kind == "heading" or not groups:
            groups.append([])
        groups[-1].append(block)
    return groups


def _as_markdown(block: _Block) -> str:
    return f"- {block.text}" if block.kind == "item" else block.text
