"""Splits a protocol into INPUT, TARGET, RESTRICTIONS and the rest, however the headings were typed."""

import re
from dataclasses import dataclass

from signoff.core.errors import InputError
from signoff.core.text import fenced_lines

_SECTION = re.compile(
    r"""(?P<hashes>\#{1,6})?[ ]*(?P<bold>\*\*|__)?(?P<decoration>[^\w\s>*+`|-]+[ ]*|\d+[.)][ ]*)?[*_]*
        (?P<name>input|target|restriction)(?:s|\(s\))?[*_]*(?:[ ]*\([^)]*\)|[ ](?:&|and|/)[ ][a-z]+)?[*_ ]*
        (?:(?P<colon>[:：]|(?<=[ ])[—–-](?=[ ]))(?:\*\*|__)?[ ]*(?P<rest>.*?))?[\#* ]*""",
    re.IGNORECASE | re.VERBOSE,
)
_HASHES = re.compile(r" {0,3}(#{1,6}) +\S")
_UNDERLINE = re.compile(r" {0,3}(=+|-{2,}) *")
_NUMBERED_TARGET = re.compile(r"\W*target\s*#?\d", re.IGNORECASE)
_BOLD, _PLAIN = 7, 8  # ranks below the six levels of Markdown heading


@dataclass(frozen=True)
class _Heading:
    line: int
    name: str
    rank: int
    rest: str
    underlined: bool
    shouted: bool


def split_sections(text: str) -> dict[str, str]:
    """The text under `input`, `target` and `restriction`. All other text is under `notes`."""
    lines = text.split("\n")
    fenced = fenced_lines(text)
    found = [heading for number in range(len(lines)) if (heading := _heading_at(lines, number))]
    headings = _outermost([heading for heading in found if heading.line not in fenced], found)
    bodies: dict[str, list[str]] = {"input": [], "target": [], "restriction": [], "notes": []}
    current: _Heading | None = None
    for number, line in enumerate(lines):
        if number in headings:
            current = headings[number]
            bodies[current.name] += ["", current.rest]
        elif not (current and current.underlined and number == current.line + 1):
            if current and number not in fenced and _ends_section(line, current):
                current = None
            bodies[current.name if current else "notes"].append(line)
    return {name: "\n".join(body) for name, body in bodies.items()}


def _heading_at(lines: list[str], number: int) -> _Heading | None:
    line = lines[number]
    match = _SECTION.fullmatch(line.strip())
    if not match:
        return None
    name = match["name"]
    rest = match["rest"] or ""
    if match["hashes"]:
        return _Heading(number, name.lower(), len(match["hashes"]), rest, underlined=False, shouted=name.isupper())
    underline = _UNDERLINE.fullmatch(lines[number + 1]) if number + 1 < len(lines) else None
    # "Input: a list of years" and "1. Target" are ordinary sentences and list items.
    is_sentence = (rest and not name.isupper()) or (match["decoration"] and not match["bold"])
    is_marked = underline or match["bold"] or match["colon"] or name.isupper()
    if line.startswith(("  ", "\t")) or is_sentence or not is_marked:
        return None
    rank = _BOLD if match["bold"] else _PLAIN
    if underline:
        rank = 2
    return _Heading(number, name.lower(), rank, rest, underlined=bool(underline), shouted=name.isupper())


def _outermost(headings: list[_Heading], with_fenced: list[_Heading]) -> dict[int, _Heading]:
    """The headings that start sections. A lesser `### Input` inside another section is part of its text."""
    best = {h.name: min(other.rank for other in headings if other.name == h.name) for h in headings[:100]}
    targets = [h for h in headings if h.name == "target" and (h.rank == best.get(h.name) or not h.rest)]
    if len(targets) > 1:
        where = " and ".join(str(heading.line + 1) for heading in targets[:5])
        raise InputError(f"The protocol has more than one TARGET section, at lines {where}. Merge them.")
    if not targets:
        hidden = next((heading for heading in with_fenced if heading.name == "target"), None)
        hint = (
            f"The heading at line {hidden.line + 1} is inside a ``` code block."
            if hidden
            else "Add `## TARGET` and list what should be true at the end; `signoff init` writes a starter."
        )
        raise InputError(f"The protocol has no TARGET section. {hint}")
    starts = {heading.line: heading for heading in headings if heading.rank == best.get(heading.name)}
    return {line: heading for line, heading in starts.items() if not _labels_an_example(heading, targets[0])}


def _labels_an_example(heading: _Heading, target: _Heading) -> bool:
    """A lesser "Input:" below TARGET belongs to a target, and must not swallow those after it."""
    return heading.name == "input" and heading.line > target.line and heading.rank > target.rank and not heading.shouted


def _ends_section(line: str, section: _Heading) -> bool:
    other = _HASHES.match(line)
    level = section.rank if section.rank < _BOLD else 2
    return other is not None and len(other[1]) <= level and not _NUMBERED_TARGET.match(line)
