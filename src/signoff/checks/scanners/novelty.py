"""Tells a new finding from an old one whose line has moved, or was touched."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from signoff.checks.scanners.report import Issue

_ALIKE = 0.8
_MOST_CANDIDATES = 50


@dataclass(frozen=True)
class LocatedIssue:
    issue: Issue
    code: str
    """What the finding is about, with no spacing."""
    around: str = ""

    @property
    def kind(self) -> Hashable:
        """The rule and the message, without numbers: those are lines and scores, which change while the issue stays."""
        return (self.issue.rule, self.issue.serious, re.sub(r"\b\d+\b", "", self.issue.message))


def place(issue: Issue, lines: Sequence[str]) -> LocatedIssue:
    """An issue with its code. A call is taken whole, so that wrapping it over several lines changes nothing."""
    start = max(issue.line - 1, 0)
    code = ""
    for line in lines[start : start + 12]:
        code += line
        if code.count("(") <= code.count(")"):
            break
    return LocatedIssue(issue, without_spacing(code), without_spacing("".join(lines[max(start - 2, 0) : start + 3])))


def without_spacing(code: str) -> str:
    return re.sub(r"\s+", "", code).replace("'", '"').replace(",)", ")")


def only_new(old: Sequence[LocatedIssue], new: Sequence[LocatedIssue]) -> list[Issue]:
    """The new issues that match no old one. The surest pairs go first, so that of two copies the added one is left."""
    old, new = _pair_off(old, new, lambda one: (one.issue.path, one.code, one.around))
    old, new = _pair_off(old, new, lambda one: (one.issue.path, one.code))
    old, new = _pair_off(old, new, lambda one: one.code)
    old, new = _pair_off(old, new, lambda one: one.issue.path, _is_edit)
    old, new = _pair_off(old, new, lambda one: None, _is_edit)
    return [one.issue for one in new]


def _pair_off(
    old: Sequence[LocatedIssue],
    new: Sequence[LocatedIssue],
    key: Callable[[LocatedIssue], Hashable],
    fits: Callable[[LocatedIssue, LocatedIssue], bool] = lambda old, new: True,
) -> tuple[list[LocatedIssue], list[LocatedIssue]]:
    """Pair old and new issues that have the same key, and return those of each side that find no partner."""
    waiting: defaultdict[Hashable, list[LocatedIssue]] = defaultdict(list)
    for one in old:
        waiting[one.kind, key(one)].append(one)
    left = []
    for one in new:
        candidates = waiting[one.kind, key(one)]
        if partner := next((candidate for candidate in candidates[:_MOST_CANDIDATES] if fits(candidate, one)), None):
            candidates.remove(partner)
        else:
            left.append(one)
    return [one for candidates in waiting.values() for one in candidates], left


def _is_edit(old: LocatedIssue, new: LocatedIssue) -> bool:
    return SequenceMatcher(None, old.code[:400], new.code[:400], autojunk=False).ratio() >= _ALIKE
