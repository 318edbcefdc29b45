"""Moves what stands under a label such as `Constraints:`, `### Notes` or `## Checks` to where it belongs."""

import re
from dataclasses import dataclass, field
from typing import Literal

from signoff.core.errors import InputError
from signoff.core.protocol.target_checks import CHECK_LINE
from signoff.core.text import fenced_lines, one_line

Kind = Literal["restriction", "exclusion", "notes", "checks", "tests", "targets"]
"""An exclusion is a restriction that needs its label to be understood. `tests` may hold checks, or be about tests."""

_NAMES: dict[Kind, str] = {
    "restriction": r"constraints?|restrictions?|rules|guard ?rails|limits|boundaries|invariants",
    "exclusion": r"out[ -]of[ -]scope|not in scope|non[ -]?(?:goals?|targets?)|not (?:a )?goals?|exclu(?:sions|ded)"
    r"|(?:do not|don['’]?ts?|must not|never)(?: (?:do|touch|change|modify|edit))?|what not to do|avoid|forbidden"
    r"|off[ -]limits|leave alone|not (?:needed|required)|won['’]t (?:do|fix)",
    "notes": r"notes?|n\.?b\.?|p\.?s\.?|background|context|hints?|tips?|references?|links?|resources|see also|examples?"
    r"|assumptions?|rationale|motivation|why|details|info(?:rmation)?|(?:open )?questions?|risks?|caveats?|limitations"
    r"|known issues|future work|later|follow[ -]?ups?|nice[ -]to[ -]haves?|optional|stretch goals?|(?:relevant )?files"
    r"|environment|set-?up|approach|suggestions?|ideas?|remarks?|comments?|fyi|warnings?",
    "checks": r"checks?(?: commands?)?|acceptance(?: (?:criteria|tests?|checks?))?|success criteria|done when"
    r"|definition of done|verif(?:y|ication)(?: (?:steps|commands?))?|how to (?:verify|check)",
    "tests": r"tests?|testing|test (?:plan|commands?)|how to test|commands?|validation|run",
    "targets": r"also|and|then|plus|additionally|finally|targets?|goals?|requirements?|deliverables?|tasks?"
    r"|must[ -]haves?",
}
_QUALIFIER = r"(?:(?:additional|other|more|further|some|general|hard|technical|implementation|important|extra) )?"
_LABEL = re.compile(
    r"(?P<bullet>[-*+] )?(?P<hashes>#{1,6})? *(?P<bold>\*\*|__|[*_](?=\w))?(?:[^\w\s>*+`|#-]+ *)?"
    r"(?(hashes)(?:\d+[.)] *)?)[*_]*(?P<title>[^\W\d_][^:：`*_(]{0,40}?)(?: *\([^)]*\))?"
    r"[*_ ]*(?:(?P<colon>[:：])[*_]* *(?P<rest>.*?))?[# ]*"
)
_ITEM = re.compile(r" ?(?:[-*+•]|(?P<number>\d{1,6})[.)])\s")
_HEADING = re.compile(r"(#{1,6}) ")
_UNDERLINE = re.compile(r"=+|-{2,}")
_PLAIN = 7  # a rank below the six levels of Markdown heading


@dataclass(frozen=True)
class Label:
    title: str
    kind: Kind | None
    rank: int
    rest: str
    """The words after its colon."""
    is_item: bool
    is_marked: bool
    """By hashes, emphasis or a colon."""


@dataclass
class Part:
    """A run of a section's lines. With no label, they are the section's own."""

    label: Label | None
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def body(self) -> str:
        """The part's text without its label."""
        if not self.label:
            return self.text
        below = self.lines[1:]
        if below and _UNDERLINE.fullmatch(below[0]):
            below = below[1:]
        return "\n".join([self.label.rest, *below])


def read_label(line: str) -> Label | None:
    """Read a line as a label, which is a short title at the margin. An indented one belongs to the item above."""
    match = None if line[:1].isspace() else _LABEL.fullmatch(line[:2000])
    if not match or len(match["title"].split()) > 7 or match["title"][-1] in ".!?,;":
        return None
    title = match["title"]
    first_name = re.split(r" (?:&|and|/) |/", title)[0]
    if match["hashes"] or match["bold"] or (match["colon"] and not match["rest"]):
        first_name = re.split(r" for (?:now|this|the agent|later|v\d)", first_name)[0]
    kinds = (
        kind for kind, names in _NAMES.items() if re.fullmatch(f"{_QUALIFIER}(?:{names})", first_name, re.IGNORECASE)
    )
    return Label(
        title=title,
        kind=next(kinds, None),
        rank=len(match["hashes"]) if match["hashes"] else _PLAIN,
        rest=match["rest"] or "",
        is_item=bool(match["bullet"]),
        is_marked=bool(match["hashes"] or match["bold"] or match["colon"]),
    )


def split_at_labels(section: str, kinds: tuple[Kind, ...]) -> list[Part]:
    """Split a section into parts.

    Each label of these kinds starts a part, after which the section's own text may go on.
    """
    lines = section.split("\n")
    fenced = fenced_lines(section)
    parts = [Part(None)]
    next_number = None  # of the section's own list
    for number, line in enumerate(lines):
        current = parts[-1]
        if number not in fenced:
            label = read_label(line)
            item = _ITEM.match(line)
            if (
                label
                and label.kind in kinds
                and _starts_a_part(label, lines, number, in_a_part=bool(current.label))
                and not _is_within(label, current)
            ):
                parts.append(Part(label))
            elif current.label and (_ends(current, lines, number) or _resumes_list(current, line, next_number)):
                parts.append(Part(None))
            if item and item["number"] and not parts[-1].label:
                next_number = int(item["number"]) + 1
        parts[-1].lines.append(line)
    return parts


def _starts_a_part(label: Label, lines: list[str], number: int, *, in_a_part: bool) -> bool:
    if label.rank < _PLAIN:
        return True
    stands_apart = number == 0 or not lines[number - 1]
    if label.kind in ("checks", "tests"):
        # Right below an item, `Check:` and any label with a command beside it give that item's check.
        opens_a_block = not label.rest and label.is_marked and (in_a_part or not CHECK_LINE.match(lines[number]))
        return not label.is_item and (stands_apart or opens_a_block)
    if label.is_item:
        # "- Notes: can be exported" is a target, and so is "- Avoid: double counting".
        if label.rest:
            return bool(re.search(r"scope|goal", label.title, re.IGNORECASE))
        return label.is_marked and "".join(lines[number + 1 : number + 2]).startswith((" ", "\t"))
    if label.rest:
        return stands_apart or label.kind != "notes"  # a note right below an item is about that item
    return label.is_marked or _leads_a_list(lines, number) or stands_apart


def _is_within(label: Label, part: Part) -> bool:
    """A `Check:` under `### Notes` is no new start."""
    return bool(part.label) and label.kind in ("checks", "tests") and label.rank == _PLAIN and bool(label.rest)


def _leads_a_list(lines: list[str], number: int) -> bool:
    below = (lines[at] for at in range(number + 1, len(lines)) if lines[at] and not _UNDERLINE.fullmatch(lines[at]))
    return bool(_ITEM.match(next(below, "").lstrip()))


def _ends(part: Part, lines: list[str], number: int) -> bool:
    assert part.label
    line = lines[number]
    if heading := _HEADING.match(line):
        return len(heading[1]) <= part.label.rank
    if part.label.is_item:
        return bool(line) and not line[0].isspace()
    if part.label.rank < _PLAIN:
        return False
    if part.label.rest and not part.label.rest.endswith(":"):  # it takes one paragraph
        return not line or bool(_ITEM.match(line))
    other = read_label(line)
    is_label = other and other.is_marked and not other.rest and not other.is_item
    return bool(is_label and not lines[number - 1] and part.body.strip() and _leads_a_list(lines, number))


def _resumes_list(part: Part, line: str, next_number: int | None) -> bool:
    """Whether the line is the next item of the numbered list that the label has interrupted."""
    assert part.label
    item = _ITEM.match(line)
    if not item or not item["number"] or int(item["number"]) != next_number:
        return False
    if any((own := _ITEM.match(earlier)) and own["number"] for earlier in part.lines):
        return False
    if part.body.strip() or part.label.kind in ("checks", "tests"):
        return True
    if part.label.kind == "notes":
        raise InputError(
            f"“{one_line(line, 60)}” goes on with the numbers above, but stands under “{part.label.title}”. "
            "Remove that label if the item belongs to the list above, or else start again at 1."
        )
    return False


def is_own_check(part: Part) -> bool:
    """`Check:` belongs to the target above it, however far it is set apart."""
    label = part.label
    is_plain = label is not None and label.rank == _PLAIN
    return is_plain and bool(CHECK_LINE.match(part.lines[0])) and "checks" not in part.lines[0].lower()[:10]
