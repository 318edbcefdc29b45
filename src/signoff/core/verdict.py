"""Reads the judge's answer. Whatever is not clearly a yes is no yes."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from signoff.core.findings import CommandResult
from signoff.core.protocol.model import Protocol
from signoff.core.reasoning import without_reasoning
from signoff.core.record import Record
from signoff.core.text import NOTHING, one_line, prose_lines

_LEAD = r"[^\w>\[]*(?:(?P<ordinal>\d+)[.)]\s*)?[*_`]*"
_AGAINST = r"UNMET|NOT[ _](?:MET|KEPT)|PARTIAL(?:LY[ _]MET)?|FAIL(?:ED)?|VIOLAT(?:ED|ION)|BROKEN"
# A mark starts its line. Only a bullet, or the number of what it rules on, may stand before it.
_MARK = re.compile(
    rf"{_LEAD}(?P<name>(?:target|restriction|suspicion|[TRS]) ?#?\d{{1,6}})?[*_`:|—– -]*"
    rf"(?:\[[*_ ]*(?P<mark>MET|KEPT|CLEARED|NOT[ _]VIOLATED|{_AGAINST})[*_ ]*\]"
    r"|(?P<bare>(?-i:UNMET|NOT MET|(?:NOT )?VIOLATED))\b(?!,| (?:before|earlier|previously|last)\b))"
    r"(?:[*_]+|`(?=\s))?:?\s*",
    re.IGNORECASE,
)
_NONE = re.compile(
    r"\W*(?:(?:targets?|restrictions?)\W+)?"
    r"(?:(?:none|nothing|n/?a|no(?: (?:restrictions?|targets?|violations?))?)"
    r"(?: (?:is|are|was|were))?(?: (?:found|seen|observed|detected|violated|broken|unmet))?"
    r"|not (?:violated|applicable))"
    r"(?:\W*$|(?:[).;,:]+| *[—–(-]) *(?!.*\b(?:but|except|however|apart|other than)\b))",
    re.IGNORECASE,
)
# These have the whole form of a ruling against, in the wrong place: run on after another, or after a title.
_RUN_ON = re.compile(rf"(?<![`'\"“(])\[(?:{_AGAINST})\] [TR]?\d+ [—–-] ")
_AFTER_A_TITLE = re.compile(rf"(?:[:|—–]| -)[ *]*\[(?:{_AGAINST})\](?!\W*(?i:none|n/a))")
_PAST = re.compile(r"\b(?:previous(?:ly)?|earlier|former(?:ly)?|was|last (?:turn|time)|no longer)\b", re.IGNORECASE)
_FIELD = re.compile(
    rf"{_LEAD}(?P<name>DONE|NEXT[_ ]ACTION|NEED[_ ]EVIDENCE|COMPLEXITY)[*_`]*\s*[:：][*_]*\s*(?P<value>.*)",
    re.IGNORECASE,
)
_NUMBER = re.compile(
    r"[*_]*(?P<kind>target|restriction|suspicion|[TRS])?\s*#?(?P<number>\d{1,6})(?!\w|\.\d)[*_]*", re.IGNORECASE
)
_SEPARATOR = re.compile(r"\s+[—–-]{1,2}\s+|\s*—\s*|:\s+")
_YES = re.compile(r"[*_`\s]*(?:yes|true)[*_`\s]*(?:[.!✅✓]*[*_`\s]*$|[.,(—–-]\s*(?P<more>.*))", re.IGNORECASE)
_HEDGE = re.compile(
    r"\?|n['’]t\b|\b(?:no|not|never|cannot|unless|until|if|once|when|whether|but|except|almost|nearly|yet"
    r"|claims?|says?|said|false|untrue|unmet|would|should|will|must|need|needs|before|doubt)\b",
    re.IGNORECASE,
)
_CONDITION = re.compile(
    r"\?|\bno\W*$|\b(?:if|unless|until|once|when|but|except|provided|assuming|not)\b", re.IGNORECASE
)
_PROPOSAL = re.compile(
    r"\b(?:all (?:the )?targets (?:are |have been )?met|task (?:is )?complete(?:d)?|protocol (?:is )?satisfied)\b",
    re.IGNORECASE,
)

Mark = Literal["met", "unmet", "kept", "violated", "cleared"]
_MARKS: dict[str, Mark] = {
    "met": "met",
    "cleared": "cleared",
    **dict.fromkeys(("kept", "not violated"), "kept"),
    **dict.fromkeys(("violated", "violation", "broken", "not kept"), "violated"),
}
"""Every other word of a mark means unmet."""


class Ruling(Record):
    mark: Mark
    number: int | None
    """The target, restriction or suspicion, from 1. None when the judge named nothing that we know."""
    reason: str


class Verdict(Record):
    rulings: tuple[Ruling, ...] = ()
    requests: tuple[str, ...] = ()
    next_action: str = ""
    complexity: int = 0
    """Of the work that is left, from 1 to 10, if the judge was asked for it."""
    done: bool | None = None
    """None when the answer had no DONE line, or a yes that it contradicts."""
    proposes_done: bool = False
    """With no DONE line, it said plainly that the work is finished."""
    trials: tuple[CommandResult, ...] = ()
    """The commands that the judge has run on the way to this verdict."""

    @property
    def claims_done(self) -> bool:
        return bool(self.done) or self.proposes_done

    @property
    def readable(self) -> bool:
        return self.done is not None or self.proposes_done

    def marked(self, mark: Mark) -> list[Ruling]:
        return [ruling for ruling in self.rulings if ruling.mark == mark]

    def reason(self, mark: Mark, number: int) -> str | None:
        return next((ruling.reason for ruling in self.marked(mark) if ruling.number == number), None)


def parse_verdict(reply: str, protocol: Protocol) -> Verdict:
    lines = prose_lines(without_reasoning(reply))
    statements = [line[:2000] for line in lines if not _FIELD.match(line)]
    rulings = [ruling for line in statements for ruling in _rulings(line, protocol)]
    fields: dict[str, list[str]] = {"done": [], "next": [], "need": [], "comp": []}
    for line in lines:
        if match := _FIELD.match(line):
            fields[match["name"][:4].lower()].append(match["value"].strip())
    actions = [action for action in fields["next"] if not NOTHING.fullmatch(action)]
    complexity = re.match(r"\W*(\d{1,2})\b", fields["comp"][-1]) if fields["comp"] else None
    done = _is_yes(fields["done"][-1]) if fields["done"] else None
    if done and any(map(_has_misplaced_ruling, statements)):
        done = None  # so the judge is asked again
    return Verdict(
        rulings=tuple(rulings),
        requests=tuple(request for request in fields["need"] if not NOTHING.fullmatch(request)),
        next_action=one_line(actions[-1], 1000) if actions else "",
        complexity=int(complexity[1]) if complexity else 0,
        done=done,
        proposes_done=not fields["done"] and _proposes_done(lines),
    )


def _is_yes(value: str) -> bool:
    match = _YES.match(value)
    return match is not None and not _CONDITION.search(match["more"] or "")


def _proposes_done(lines: list[str]) -> bool:
    text = " ".join(line for line in lines if not line.lstrip().startswith(">"))
    return bool(_PROPOSAL.search(text)) and not _HEDGE.search(text)


def _has_misplaced_ruling(line: str) -> bool:
    """Such a ruling does not count, but a yes beside it is not clear."""
    if mark := _MARK.match(line):
        line = line[mark.end() :]
        found = _RUN_ON.search(line)
    else:
        found = _AFTER_A_TITLE.search(line)
    return found is not None and not line.lstrip().startswith(">") and not _PAST.search(line[: found.start()])


def _rulings(line: str, protocol: Protocol) -> Iterator[Ruling]:
    if not (match := _MARK.match(line)):
        return
    mark = _MARKS.get((match["mark"] or match["bare"]).lower().replace("_", " "), "unmet")
    rest = line[match.end() :]
    if match["name"]:
        rest = f"{match['name']} {rest}"
    if _NUMBER.match(rest):
        yield from (ruling for ruling in _numbered(mark, rest) if not _denies_a_violation(ruling))
    elif not _NONE.match(rest):
        names = protocol.restrictions if mark in ("kept", "violated") else [target.text for target in protocol.targets]
        named = None if mark == "cleared" else _named_by_words(_SEPARATOR.split(rest)[0], names)
        ordinal = int(match["ordinal"][:6]) if match["ordinal"] else None
        yield Ruling(mark=mark, number=named or ordinal, reason=one_line(rest, 600))


def _denies_a_violation(ruling: Ruling) -> bool:
    """As in "[VIOLATED] R1 — none", which fills in the form and rules neither way."""
    denial = _NONE.match(ruling.reason) if ruling.mark == "violated" else None
    return denial is not None and (denial.end() == len(ruling.reason) or "violat" in denial[0].lower())


def _numbered(mark: Mark, rest: str) -> Iterator[Ruling]:
    """For "1 — why", "R2: why" or "1, 2 and 3"."""
    names = []
    while name := _NUMBER.match(rest):
        names.append(name)
        rest = rest[name.end() :]
        if not (more := re.match(r"(?:, ?| and | & )(?=[TRS]?\d+(?:$|,| and | ?[—–:-]))", rest)):
            break
        rest = rest[more.end() :]
    for name in names:
        kind = (name["kind"] or "").upper()[:1]
        reason = one_line(rest.lstrip(" .):—–-"), 600)
        if meant := _mark_for(kind, mark):
            yield Ruling(mark=meant, number=int(name["number"]), reason=reason)


def _mark_for(kind: str, mark: Mark) -> Mark | None:
    """What a mark says about a target (T), a restriction (R) or a suspicion (S). None if it says nothing."""
    if mark == "cleared":
        return mark if kind in ("", "S") else None
    is_against = mark in ("unmet", "violated")
    if kind == "R":
        return "violated" if is_against else "kept"
    if is_against or not kind or (kind, mark) == ("T", "met"):
        return mark
    return None


def _named_by_words(name: str, candidates: Sequence[str]) -> int | None:
    """The one candidate that holds most of the name's words."""
    words = set(re.findall(r"\w+", name.lower()))
    shares = [len(words & set(re.findall(r"\w+", text.lower()))) / max(len(words), 2) for text in candidates]
    best = max(shares, default=0)
    return shares.index(best) + 1 if best >= 0.7 and shares.count(best) == 1 else None
