"""What in a run's result needs a person's eye."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from signoff.checks import file_kinds
from signoff.core.events import Approved
from signoff.core.findings import Finding
from signoff.core.state import State
from signoff.core.text import count, escaped, one_line, some
from signoff.supervisor.reports import views

_FINDING_TONES = {"proof": "bad", "suspicion": "warning", "note": "quiet"}


@dataclass(frozen=True)
class Concern:
    label: str
    tone: str
    words: str
    path: str | None = None
    line: int | None = None


def concerns(state: State) -> list[Concern]:
    """For the top of the page, with the gravest first."""
    findings = [one for one in views.findings(state) if one.kind != "note"]
    found = [
        *map(about, findings),
        *_changed_tests(state),
        *(Concern("approved", "warning", _approval(one)) for one in state.consent.approvals),
        *(Concern("amended", "warning", line) for line in views.amendments(state)),
        *_restrictions(state),
        *_gaps_in_the_tests(state),
        *_other_test_files(state),
    ]
    return sorted(found, key=lambda one: one.tone != "bad")


def marks(state: State) -> dict[str, list[Concern]]:
    """For the diff, by file. A line's number is left out if the work has changed since the review."""
    untested = (
        Concern("untested", "warning", f"No test notices this fault: {one.mutation}", one.path, one.line)
        for one in state.reviews.untested
    )
    is_current = state.reviews.ruled_on == state.work.latest.tree
    found: dict[str, list[Concern]] = {}
    for one in (*map(about, views.findings(state)), *_changed_tests(state), *untested):
        if one.path:
            mark = one if is_current else Concern(one.label, one.tone, f"In an earlier version: {one.words}", one.path)
            found.setdefault(one.path, []).append(mark)
    return found


def about(finding: Finding) -> Concern:
    tone = "quiet" if finding.cleared else _FINDING_TONES[finding.kind]
    return Concern(finding.kind, tone, finding.headline, finding.path, finding.line)


def _changed_tests(state: State) -> Iterator[Concern]:
    for test in views.changed_tests(state):
        yield Concern(
            "changed test", "warning" if test.allowed_by else "bad", views.changed_test_in_brief(test), test.path
        )


def _other_test_files(state: State) -> Iterator[Concern]:
    """The review names only a test that expects something else. Any other edit to the tests is worth a look too."""
    named = {test.path for test in views.changed_tests(state)}
    if paths := [path for path in _test_files(tuple(state.work.changed)) if path not in named]:
        yield Concern("test files", "quiet", f"The work touches {some(paths, 3)}", paths[0])


@lru_cache(16)
def _test_files(paths: tuple[str, ...]) -> list[str]:
    return [path for path in paths if file_kinds.kind_of(path, added=False) in ("test", "support")]


def _approval(approved: Approved) -> str:
    parts = [
        one_line(approved.request, 300),
        approved.paths and f"new versions of {some(approved.paths)}",
        approved.freed and f"changes to {some(approved.freed)}",
        approved.children and f"the requests of {some(approved.children)}",
        *(f"clearing S{number}" for number in approved.suspicions),
    ]
    return f"A person agreed to: {'; '.join(str(part) for part in parts if part)}"


def _restrictions(state: State) -> Iterator[Concern]:
    for restriction in state.restrictions if state.reviews.ruling else ():
        if restriction.state != "kept":
            tone = "bad" if restriction.state == "violated" else "warning"
            yield Concern(restriction.state, tone, one_line(restriction.text, 300))


def _gaps_in_the_tests(state: State) -> Iterator[Concern]:
    if not (ruling := state.reviews.ruling):
        return
    for path, number in Counter(one.path for one in state.reviews.untested).items():
        yield Concern("untested", "warning", f"{count(number, 'changed line')} of {escaped(path)}", path)
    if ruling.mutations and ruling.mutations.none_executed:
        yield Concern("untested", "warning", "The tests execute none of the changed source.")
    if state.protocol.lacks_a_suite:
        yield Concern("no suite", "warning", "Nothing looked for what else the change may break.")
    elif state.reviews.suite and state.reviews.suite.caveat:
        yield Concern("suite", "warning", views.suite_in_brief(state))
