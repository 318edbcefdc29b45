"""Original tests that now expect something else, and the judge's word on whether the protocol asks for that."""

import re
from collections.abc import Sequence

from signoff.core.protocol.model import Protocol
from signoff.core.reasoning import without_reasoning
from signoff.core.record import Record
from signoff.core.text import one_line, prose_lines

_ANSWER = re.compile(
    r"[^\w>\[]*(?:T(?P<before>\d{1,4})\W*?)?\[[*_ ]*(?P<denied>NOT[ _]|UN)?REQUESTED[*_ ]*\]"
    r"[*_:\s]*(?:T?(?P<after>\d{1,4})\b)?(?P<words>.*)",
    re.IGNORECASE,
)
_IN_QUOTES = re.compile(r'["“]([^"“”]+)["”]')
_FEWEST_WORDS = 3
_NEGATED = re.compile(r"\b(?:not|never|don t|no)(?: \w+)? $")
_A_TEST = r"(?:\b(?:tests?|specs?|snapshots?|baselines?|assertions?)\b|\btest_\w+|\w+_test\b|\b(?-i:Test[A-Z]\w*))"
_CHANGE = r"(?:chang|updat|correct|edit|rewr[io]t|adjust|delet|remov)(?:e|ed|ten)?"
_PROPOSAL = re.compile(
    r"^\W*TEST CHANGE\b"
    rf"|{_A_TEST}\S* (?:\w+ )?(?:(?:is|are|was|were) (?:wrong|outdated|out of date|obsolete|incorrect)|should expect)"
    rf"|\b{_CHANGE} (?:(?:the|this|that|these|one|a|its) )?(?:\S*/)?{_A_TEST}"
    r"(?! (?:database|db|server|env|account|key))"
    rf"|{_A_TEST}.*\bI(?: have|'ve)? {_CHANGE} (?:it|them)\b",
    re.IGNORECASE,
)


class ChangedTest(Record):
    test: str
    path: str = ""
    old: str = ""
    new: str = ""
    commands: tuple[str, ...] = ()
    """Those in which the original fails on the work. It is empty for a test that the user has allowed to change."""
    files: tuple[str, ...] = ()
    """The changed files that it may rest on: its own, and those with shared helpers or data."""
    allowed_by: str | None = None


def requested(reply: str, protocol: Protocol, messages: Sequence[str]) -> dict[int, str]:
    """The tests that the judge calls requested, by number, each with its quotation. A made-up one counts as no."""
    texts = [*(target.text for target in protocol.targets), protocol.input, protocol.notes, *messages]
    quotations: dict[int, str] = {}
    denied = set()
    for line in prose_lines(without_reasoning(reply)):
        answer = _ANSWER.match(line)
        if not answer or not (number := answer["before"] or answer["after"]):
            continue
        if answer["denied"]:
            denied.add(int(number))
            continue
        whole = answer["words"].strip(' *_:—–-"“”')
        for words in (whole, *_IN_QUOTES.findall(answer["words"])):
            if any(_quotes(words, text) for text in texts):
                quotations.setdefault(int(number), one_line(words, 300))
    return {number: words for number, words in quotations.items() if number not in denied}


def _quotes(words: str, text: str) -> bool:
    """Whether a text has these words in a row, whatever their case and punctuation, and with no "not" before them."""
    wanted, whole = (re.findall(r"\w+", one.lower()) for one in (words, text))
    if not wanted or len(wanted) < min(_FEWEST_WORDS, len(whole)):
        return False
    before, found, _ = f" {' '.join(whole)} ".partition(f" {' '.join(wanted)} ")
    return bool(found) and not _NEGATED.search(f"{before} ")


def proposes_a_test_change(request: str) -> bool:
    """Whether the words after an agent's `BLOCKED:` have the mark that it was told to use, or plainly say as much."""
    return bool(_PROPOSAL.search(request))
