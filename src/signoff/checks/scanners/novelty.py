"""Tells a new finding from an old one whose line has moved, or was touched."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from signoff.checks.scanners.report import Issue

_ALIKE = 0.8
_MOST_RIVALS = 50


@dataclass(frozen=True)
class Placed:
    issue: Issue
    code: str
    """What the finding is about, with no spacing."""
    around: str = ""

    @property
    def kind(self) -> Hashable:
        """Numbers in a message are lines and scores, which change while the finding stays."""
        return (self.issue.rule, self.issue.serious, re.sub(r"\b\d+\b", "", self.issue.message))


def place(issue: Issue, lines: Sequence[str]) -> Placed:
    """With the whole of a call that goes on over several lines, so that wrapping it changes nothing."""
    start = max(issue.line - 1, 0)
    code = ""
    for line in lines[start : start + 12]:
        code += line
        if code.count("(") <= code.count(")"):
            break
    return Placed(issue, squeezed(code), squeezed("".join(lines[max(start - 2, 0) : start + 3])))


def squeezed(code: str) -> str:
    return re.sub(r"\s+", "", code).replace("'", '"').replace(",)", ")")


def only_new(old: Sequence[Placed], new: Sequence[Placed]) -> list[Issue]:
    """Each old finding excuses one new one. The surest pairs go first, so that of two copies the added one is left."""
    old, new = _pair_off(old, new, lambda one: (one.issue.path, one.code, one.around))
    old, new = _pair_off(old, new, lambda one: (one.issue.path, one.code))
    old, new = _pair_off(old, new, lambda one: one.code)
    old, new = _pair_off(old, new, lambda one: one.issue.path, _is_edit)
    old, new = _pair_off(old, new, lambda one: None, _is_edit)
    return [one.issue for one in new]


def _pair_off(
    old: Sequence[Placed],
    new: Sequence[Placed],
    key: Callable[[Placed], Hashable],
    fits: Callable[[Placed, Placed], bool] = lambda old, new: True,
) -> tuple[list[Placed], list[Placed]]:
    """Those of each side that find no partner."""
    waiting: defaultdict[Hashable, list[Placed]] = defaultdict(list)
    for one in old:
        waiting[one.kind, key(one)].append(one)
    left = []
    for one in new:
        rivals = waiting[one.kind, key(one)]
        if partner := next((rival for rival in rivals[:_MOST_RIVALS] if fits(rival, one)), None):
            rivals.remove(partner)
        else:
            left.append(one)
    return [one for rivals in waiting.values() for one in rivals], left


def _is_edit(old: Placed, new: Placed) -> bool:
    return SequenceMatcher(None, old.code[:400], new.code[:400], autojunk=False).ratio() >= _ALIKE
