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
_ABOUT_A_TEST = re.compile(r"test|\bspecs?\b|snapshot|fixture|baseline|golden|assert", re.IGNORECASE)
_ABOUT_A_CHANGE = re.compile(
    r"\b(?:wrong|outdated|out of date|stale|obsolete|incorrect|contradict\w*|expect\w*|meant to"
    r"|(?:chang|updat|correct|edit|modif|rewr|adjust|delet|remov|skip)\w*)\b",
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


def proposes_a_test_change(request: str, *, has_edited_expectations: bool = False) -> bool:
    """Whether the words after an agent's `BLOCKED:` are about changing a test, and not about something else.

    Where it has edited data that tests compare with, such as a screenshot, it need not say "test".
    """
    return bool(_ABOUT_A_CHANGE.search(request)) and (has_edited_expectations or bool(_ABOUT_A_TEST.search(request)))
