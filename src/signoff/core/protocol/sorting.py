"""Sorts the text of a protocol's sections by what it means, wherever it stands."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field

from signoff.core.errors import InputError
from signoff.core.protocol.labels import Part, is_own_check, split_at_labels
from signoff.core.protocol.list_items import read_items
from signoff.core.protocol.model import Target
from signoff.core.protocol.target_checks import CHECK_LINE, SHELL_FENCE, has_check, read_target, with_plain_checks
from signoff.core.protocol.typed_commands import (
    CODE_SPAN,
    SUCCEEDS,
    is_meant_as_a_command,
    looks_like_a_command,
    names_a_command,
)
from signoff.core.text import NOTHING, one_line

_ONLY_A_COMMAND = re.compile(
    rf"(?:(?:run|[\w -]{{1,20}}:) +(?=`))?(?P<command>`[^`]+`(?:(?:,| and) `[^`]+`)*|[^`]+?)"
    rf"(?: {SUCCEEDS})?(?:(?<=[`\w])\.)?",
    re.IGNORECASE,
)


@dataclass
class Sorted:
    target_lines: list[str] = field(default_factory=list)
    criteria: list[Target] = field(default_factory=list)
    """Further targets, from a section such as "Acceptance criteria"."""
    commands: list[str] = field(default_factory=list)
    """Checks that stand under no one target."""
    restrictions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def sort_sections(sections: Mapping[str, str]) -> Sorted:
    found = Sorted()
    for part in split_at_labels(sections["notes"], ("restriction", "exclusion", "checks", "tests")):
        if not _take(part, found):
            found.notes.append(part.text)
    parts = split_at_labels(
        textwrap.dedent(sections["target"]), ("restriction", "exclusion", "notes", "checks", "tests")
    )
    for number, part in enumerate(parts):
        if _belongs_to_the_target_above(parts, number):
            found.target_lines += _as_own_check(part)
        elif not _take(part, found):
            found.target_lines += ["", *part.lines]
        elif part.label and part.label.kind not in ("checks", "tests"):
            # "Comments" or "Rules" may also be the name of a feature.
            read_as = "context" if part.label.kind == "notes" else "restrictions"
            found.remarks.append(f"What stands under “{part.label.title}” is read as {read_as}, and not as targets.")
    for part in split_at_labels(sections["restriction"], ("exclusion", "notes", "checks", "tests")):
        if part.label and part.label.kind == "notes" and part.label.rest:
            found.restrictions.append(part.text.strip())  # "Note: never touch the schema."
        elif not _take(part, found):
            found.restrictions += _restrictions(part.text)
    return found


def _belongs_to_the_target_above(parts: list[Part], number: int) -> bool:
    """Checks are shared only where one label gives them, after all the targets."""
    part = parts[number]
    if not part.label or part.label.kind not in ("checks", "tests"):
        return False
    targets_follow = any(not other.label and other.text.strip() for other in parts[number + 1 :])
    rivals = [other for other in parts if other.label and other.label.title.lower() == part.label.title.lower()]
    return targets_follow or len(rivals) > 1 or is_own_check(part)


def _as_own_check(part: Part) -> list[str]:
    assert part.label
    commands, others = _read_checks(part)
    if commands and not others and not is_own_check(part):
        return ["", *(line for command in commands for line in check_lines(command).split("\n"))]
    return part.lines


def _take(part: Part, found: Sorted) -> bool:
    """Adds a labelled part to where it belongs. Returns False if it stays where it stands."""
    if not part.label:
        return False
    if part.label.kind == "restriction":
        found.restrictions += _restrictions(part.body)
    elif part.label.kind == "exclusion":
        found.restrictions += [f"{part.label.title}: {text}" for text in _restrictions(part.body)]
    elif part.label.kind == "notes":
        found.notes.append(part.text)
    else:
        commands, others = _read_checks(part)
        if is_own_check(part) or (part.label.kind == "tests" and (others or not commands)):
            return False
        found.commands += commands
        found.criteria += (_criterion(item, part.label.title) for item in others)
    return True


def _criterion(item: str, title: str) -> Target:
    """Under `## Checks` a command is to be run. Under "Acceptance criteria" the words may only be about one."""
    if has_check(item) or not re.search("check|verif", title, re.IGNORECASE) or not names_a_command(item):
        return read_target(item)
    if not item.startswith("`") or "\n" in item:
        raise InputError(
            f"It is not clear what to run in “{one_line(item, 80)}”, under “{title}”. "
            "Give each command an item of its own, and put it first, between two backticks."
        )
    return read_target(f"Check: {item}")


def _restrictions(text: str) -> list[str]:
    items, prose = read_items(text)
    # Prose beside a list of restrictions restricts too, unless it only leads into the list.
    items += [words for words in prose if not words.endswith(":") and words[0] != "#"]
    return [item for item in items if not NOTHING.fullmatch(item)]


def _read_checks(part: Part) -> tuple[list[str], list[str]]:
    """The commands under a label such as `## Checks`, and its items that are words."""
    items, prose = read_items(with_plain_checks(textwrap.dedent(part.body).strip("\n")))
    commands = []
    others = []
    for item in [*(text for text in prose if not text.endswith(":") and text[0] != "#"), *items]:
        as_check = _as_check(item)
        if as_check and (check := read_target(as_check).check):
            commands.append(check)
        elif not NOTHING.fullmatch(item):
            others.append(item)
    return commands, others


def _as_check(item: str) -> str | None:
    """An item that gives nothing but commands, written as a `Check:`."""
    lines = item.split("\n")
    if len(lines) > 1 and lines[0].endswith(":") and not CHECK_LINE.match(item):
        lines = lines[1:]  # "Run these:"
    if CHECK_LINE.match(lines[0]):
        return item
    if SHELL_FENCE.fullmatch(lines[0]):
        return "\n".join(["Check:", *lines])
    matches = [_ONLY_A_COMMAND.fullmatch(line.strip()) for line in lines]
    commands = [match["command"] for match in matches if match and _is_command(match["command"], match[0])]
    return "\n".join(f"Check: {command}" for command in commands) if len(commands) == len(lines) else None


def _is_command(text: str, line: str) -> bool:
    if span := CODE_SPAN.match(text):
        return text == line or is_meant_as_a_command(span[2])
    return looks_like_a_command(text)


def check_lines(command: str) -> str:
    """A command as a protocol spells it."""
    return f"Check:\n````\n{command}\n````" if re.search("[`\n]", command) else f"Check: `{command}`"
