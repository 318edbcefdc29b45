"""Reads protocol.md into a protocol."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches

from signoff.core.errors import InputError
from signoff.core.protocol.labels import split_at_labels
from signoff.core.protocol.list_items import read_items, refuse_unclear_lists
from signoff.core.protocol.model import Protocol, Target, all_of
from signoff.core.protocol.sections import split_sections
from signoff.core.protocol.sorting import check_lines, sort_sections
from signoff.core.protocol.target_checks import CHECK_LINE, has_check, read_target, with_plain_checks
from signoff.core.protocol.typed_commands import looks_like_a_command, names_a_command
from signoff.core.text import fenced_lines, one_line, prose_lines

_COMMENT = re.compile(r"^[ \t]*<!--(?:(?!<!--).)*?-->", re.DOTALL | re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_INVISIBLE = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u3000": " ", "\u200b": "", "\ufeff": ""})


def parse_protocol(source: str) -> Protocol:
    sections = split_sections(_normalise(source))
    found = sort_sections(sections)
    listed = with_plain_checks("\n".join(found.target_lines))
    refuse_unclear_lists(listed)
    items, target_prose = read_items(listed)
    targets = (*map(read_target, items), *found.criteria)
    if not targets:
        raise InputError("The TARGET section is empty. List what should be true when the work is done.")
    notes = "\n\n".join(filter(None, (text.strip() for text in found.notes)))
    _refuse_stray_checks([notes, *found.restrictions])
    protocol = Protocol(
        input=sections["input"].strip(),
        targets=targets,
        restrictions=tuple(found.restrictions),
        notes="\n\n".join(filter(None, [notes, *target_prose])),
    )
    protocol = _with_shared_checks(protocol, found.commands)
    remarks = (
        *_remarks(protocol.targets, target_prose),
        *found.remarks,
        *_misspelt_headings(notes),
        *_unused_commands(protocol.input, notes, protocol.restrictions),
    )
    return protocol.model_copy(update={"remarks": remarks})


def _with_shared_checks(protocol: Protocol, commands: list[str]) -> Protocol:
    """A lone target gets them. Nothing says which of several they prove, so there each is a target of its own."""
    commands = [command for command in dict.fromkeys(commands) if command not in protocol.commands]
    if len(protocol.targets) > 1 or not commands:
        return protocol.with_checks(commands)
    target = Target(text=protocol.targets[0].text, check=all_of([*protocol.commands, *commands]))
    return protocol.model_copy(update={"targets": (target,)})


def sections_of(source: str) -> dict[str, str]:
    """Split a protocol into fields for an editor. A text that could not be put together again stays whole, as notes."""
    text = re.sub(r"\r+\n?", "\n", source)
    with suppress(InputError):
        sections = {name: body.strip("\n") for name, body in split_sections(text).items()}
        if join_sections(sections).split() == text.split():
            return sections
    return {"input": "", "target": "", "restriction": "", "notes": text}


def join_sections(sections: Mapping[str, str]) -> str:
    titles = {"notes": "", "input": "## INPUT\n", "target": "## TARGET\n", "restriction": "## RESTRICTIONS\n"}
    filled = {name: sections[name].strip("\n") for name in titles if sections[name].strip()}
    if len(filled) == 1:
        with suppress(InputError):  # a whole protocol may have been pasted into one field
            split_sections(whole := next(iter(filled.values())))
            return whole + "\n"
    return "\n\n".join(titles[name] + body for name, body in filled.items()) + "\n"


def as_protocol(protocol: Protocol) -> str:
    def item(bullet: str, text: str) -> str:
        return bullet + textwrap.indent(text, " " * len(bullet)).lstrip()

    targets = (
        item(f"{n}. ", t.text + (f"\n{check_lines(t.check)}" if t.check else ""))
        for n, t in enumerate(protocol.targets, 1)
    )
    restrictions = "\n".join(item("- ", restriction) for restriction in protocol.restrictions)
    return join_sections(
        {"notes": protocol.notes, "input": protocol.input, "target": "\n".join(targets), "restriction": restrictions}
    )


def _refuse_stray_checks(texts: list[str]) -> None:
    for text in texts:
        for line in prose_lines(text):
            label = CHECK_LINE.match(line)
            gives_a_command = label and (not label["rest"] or looks_like_a_command(label["rest"]))
            if gives_a_command or (label and "`" in line) or (has_check(line) and names_a_command(line)):
                raise InputError(
                    f"“{one_line(line, 80)}” stands outside the TARGET section, and would never run. "
                    "Put it under a target, or its command under `## Checks`."
                )


def _unused_commands(input_text: str, notes: str, restrictions: tuple[str, ...]) -> Iterator[str]:
    """INPUT often quotes a command or a pasted issue, so a label there is pointed out and not acted on."""
    for part in split_at_labels(input_text, ("restriction", "exclusion", "checks")):
        if part.label:
            yield f"“{part.label.title}” stands in INPUT, so it counts only as context. Move it below the targets."
    for line in prose_lines(with_plain_checks("\n\n".join([input_text, notes, *restrictions]))):
        if (label := CHECK_LINE.match(line)) and label["rest"]:
            yield f"{one_line(label['rest'], 80)} stands under no target, so it is context and does not run."
    for part in split_at_labels(notes, ("tests",)):
        if part.label and not part.label.rest and (names_a_command(part.body) or fenced_lines(part.body)):
            yield f"The commands under “{part.label.title}” do not run. To have them run, list them under `## Checks`."


def _remarks(targets: tuple[Target, ...], prose: list[str]) -> Iterator[str]:
    for text in prose:
        if not text.endswith(":") and not text.startswith("#"):
            yield f"“{one_line(text, 80)}” is no list item, so it is context and not a target."
    for number, target in enumerate(targets, 1):
        if re.search(r"^\s*\|.*\|$", target.text, re.MULTILINE):
            yield f"The table in target {number} counts as one target."
        details = target.text.partition("\n")[2]
        has_label = re.search(
            r"^\W*(?:check|verify|test|run|command|acceptance)\b.{0,20}`", details, re.IGNORECASE | re.MULTILINE
        )
        if not target.check and (has_label or names_a_command(target.text) or fenced_lines(target.text)):
            yield f"Target {number} has no check. To have a command run, write: Check: `command`"


def _misspelt_headings(notes: str) -> Iterator[str]:
    for title in (line.strip("# ") for line in prose_lines(notes) if line.startswith("#")):
        if near := get_close_matches(title.upper(), ("INPUT", "TARGETS", "RESTRICTIONS"), n=1, cutoff=0.8):
            yield f"The section “{one_line(title, 40)}” counts only as context. Did you mean {near[0]}?"


def _normalise(source: str) -> str:
    text = re.sub(r"\r+\n?", "\n", _COLOUR.sub("", source)).translate(_INVISIBLE)
    text = textwrap.dedent("\n".join(line.rstrip() for line in text.split("\n")))
    if wide := re.search(r"[ \t]{1000}", text):
        raise InputError(f"Line {text.count(chr(10), 0, wide.start()) + 1} has over 1,000 spaces in a row.")
    fenced = fenced_lines(text)

    def blank(comment: re.Match[str]) -> str:
        in_code = fenced and text.count("\n", 0, comment.start()) in fenced
        return comment[0] if in_code else "\n" * comment[0].count("\n")  # line numbers stay true

    return _COMMENT.sub(blank, text)
