"""Helps to read results from what a runner prints."""

import re
from collections.abc import Iterator

from signoff.core.findings import Case, CaseOutcome

_MOST_UNNAMED = 100_000


def is_screenshot(test: str) -> bool:
    """Whether a test is a screenshot, which `signoff visual` reports as a test in TAP."""
    return bool(re.fullmatch(r"[\w.-]+@\d+x\d+", test))


def unnamed(passed: int, failed: int, skipped: int) -> Iterator[Case]:
    """Cases for a runner that gave only totals."""
    totals: dict[CaseOutcome, int] = {"passed": passed, "failed": failed, "skipped": skipped}
    for outcome, total in totals.items():
        # Skipped ones have their own series of ids, so that a test which is added shifts none of them.
        title = "an unnamed skipped test" if outcome == "skipped" else "an unnamed test"
        yield from [Case(id=title, name="", outcome=outcome)] * min(total, _MOST_UNNAMED)
        if total > _MOST_UNNAMED:
            title = f"unnamed tests beyond {_MOST_UNNAMED:,}, which were not counted"
            yield Case(id=title, name="", outcome="unloaded")


def outcome_of(*, skipped: bool, failed: bool) -> CaseOutcome:
    """The outcome of a test by its marks. One that is marked as still to do may fail, and counts as skipped."""
    if skipped:
        return "skipped"
    return "failed" if failed else "passed"
