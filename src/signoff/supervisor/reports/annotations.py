"""A review's findings, each at the line of the work that it is about."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from signoff.checks.syntax.tests import declared
from signoff.checks.syntax.tree import parse
from signoff.core.findings import Case
from signoff.core.state import State
from signoff.core.text import clip, one_line
from signoff.supervisor.reports import views
from signoff.workspace.history import History

_MOST_TESTS = 10


@dataclass(frozen=True)
class Annotation:
    level: Literal["error", "warning", "notice"]
    title: str
    text: str
    path: str | None = None
    line: int | None = None


def annotations(state: State, history: History) -> Iterator[Annotation]:
    """What refuses the change comes first."""
    findings = views.findings(state)
    for finding in findings:
        if finding.kind == "proof" or finding.is_open:
            text = f"{one_line(finding.summary, 1000)}\n{clip(finding.detail, 2000)}".strip()
            yield Annotation("error", finding.kind, text, finding.path, finding.line)
    if state.ended and state.ended.status not in ("done", "unverified"):
        yield Annotation("error", "not checked", state.ended.reason)
    yield from _changed_tests(state, history)
    yield from _failing_tests(state, history)
    for one in state.reviews.untested:
        yield Annotation("warning", "untested", f"No test notices this fault: {one.mutation}", one.path, one.line)
    for notice in state.notices:
        yield Annotation("notice", "note", notice)


def _changed_tests(state: State, history: History) -> Iterator[Annotation]:
    for test in views.changed_tests(state)[:_MOST_TESTS]:
        line = _line_of(test.test.removeprefix(f"{test.path}::"), test.path, state, history)
        text = views.changed_test_in_brief(test)
        if test.allowed_by:
            yield Annotation("notice", "changed test", text, test.path or None, line)
        else:
            yield Annotation(
                "error", "changed test", f"{text}. It was:\n{clip(test.old, 1000)}", test.path or None, line
            )


def _failing_tests(state: State, history: History) -> Iterator[Annotation]:
    """The failures of the checks, and the new ones of the suite."""
    if not state.reviews.ruling or state.reviews.signed_off:
        return
    failing = [case for command in state.protocol.commands for case in state.reviews.results[command].failures]
    if suite := state.reviews.suite:
        failing += [case for case in state.reviews.at_start(suite.command).cases if case.id in suite.new_failures]
    paths = history.paths(state.work.latest) if failing else []
    distinct = {(case.file, case.name): case for case in failing}
    for case in list(distinct.values())[:_MOST_TESTS]:
        if place := _place_of(case, paths, state, history):
            yield Annotation("error", "failing test", f"{one_line(case.id, 200)} fails.", *place)


def _place_of(case: Case, paths: list[str], state: State, history: History) -> tuple[str, int | None] | None:
    """None unless one file alone can hold the test. Some runners name no file, or name it from a subfolder."""
    if case.file:
        files = [case.file] if case.file in paths else list(filter(case.is_in, paths))
    else:
        mentioning = history.search(state.work.latest, case.name)
        files = [path for path in mentioning if _line_of(case.name, path, state, history)]
    if len(files) != 1:
        return None
    return files[0], _line_of(case.name, files[0], state, history)


def _line_of(test: str, path: str, state: State, history: History) -> int | None:
    source = parse(path, history.read(state.work.latest, path))
    tests = declared(source) if source else ()
    return next((one.node.start_point.row + 1 for one in tests if one.name == test), None)
