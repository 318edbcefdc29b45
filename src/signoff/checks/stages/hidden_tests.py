"""Runs tests that the agent never sees. It is told only how many of them fail."""

from signoff.checks import file_kinds
from signoff.checks.context import ReviewContext
from signoff.checks.stages.original_tests import OriginalTestResults
from signoff.checks.syntax.tests import declared
from signoff.checks.syntax.tree import parse
from signoff.core.events import HiddenRan
from signoff.core.findings import Case, CommandResult, Finding
from signoff.core.text import count, digest
from signoff.workspace.history import Blob, Edits


async def run_hidden_tests(context: ReviewContext, originals: OriginalTestResults) -> list[Finding]:
    """The user's hidden tests give proofs. An examiner's give suspicions, since it can be wrong."""
    state, history = context.state, context.history
    findings = []
    if state.hidden_tests.users and (
        problem := await _problem(context, originals, history.blobs(state.hidden_tests.users), "user")
    ):
        findings.append(Finding(kind="proof", source="hidden", summary=problem))
    if state.hidden_tests.examiner and state.hidden_tests.examiners_base:
        written = {
            c.path: c.new
            for c in history.changes(state.hidden_tests.examiners_base, state.hidden_tests.examiner)
            if c.new and file_kinds.kind_of(c.path, added=True) in ("test", "support")
        }
        if not written:
            context.log.notice("The examiner wrote no test.")
        elif problem := await _problem(context, originals, written, "examiner"):
            summary = f"{problem}; an examiner wrote them from the protocol, and may be wrong"
            findings.append(
                Finding(kind="suspicion", source="examiner", summary=summary, key=digest(state.hidden_tests.failures))
            )
    elif state.hidden_tests.examined:
        context.log.notice("The examiner wrote no test.")
    return findings


async def _problem(
    context: ReviewContext, originals: OriginalTestResults, files: dict[str, Blob], by: str
) -> str | None:
    sources = {path: parse(path, context.history.content(blob)) for path, blob in files.items()}
    tests = {
        path: names
        for path, source in sources.items()
        if source and (names := {test.name for test in declared(source)})
    }
    results = await _run_all(context, originals, files, tests)
    cases = {case.id: case for result in results for case in result.cases if _is_among(case, tests)}
    failing = [case for case in cases.values() if case.outcome != "passed"]
    passed = len(cases) - len(failing)
    failing = [case for case in failing if case.outcome != "skipped" or not passed]
    broke = any(not result.passed or result.failures for result in results if result.command in originals.passed)
    uncollected = _uncollected(tests, results)
    ok = bool(results) and not (failing or broke or uncollected)
    context.log.record(
        HiddenRan(by_examiner=by == "examiner", ok=ok, passed=passed, failed=tuple(case.id for case in failing[:50]))
    )
    if failing:
        return f"{len(failing)} of {count(len(cases), 'hidden test')} failed: the work fits only the visible cases"
    if broke:
        return "a check fails when the hidden tests are added"
    return None if ok else "some hidden tests could not be run: no check collects them, or they do not load"


async def _run_all(
    context: ReviewContext, originals: OriginalTestResults, files: dict[str, Blob], tests: dict[str, set[str]]
) -> list[CommandResult]:
    """Under each check, and then under the project's own runner for files that no check selects."""
    results = []
    edits = dict[str, Blob | None]()
    for command, run in originals.passed.items():
        if run.result.cases or not tests:
            edits |= run.edits
            results.append(await _run_one(context, command, {**run.edits, **files}))
    left = _uncollected(tests, results) or ([] if results else list(files))
    if left and not any(result.failures for result in results) and (direct := context.tester.command_for(left)):
        results.append(await _run_one(context, direct, {**edits, **files}))
    return results


async def _run_one(context: ReviewContext, command: str, edits: Edits) -> CommandResult:
    return await context.tester.run(command, edits, why="with hidden tests", secret=True)


def _is_among(case: Case, tests: dict[str, set[str]]) -> bool:
    if case.file:
        return any(map(case.is_in, tests))
    return case.outcome == "unloaded" or not case.name or any(case.name in names for names in tests.values())


def _uncollected(tests: dict[str, set[str]], results: list[CommandResult]) -> list[str]:
    cases = [case for result in results for case in result.cases]
    return [path for path, names in tests.items() if not any(_is_among(case, {path: names}) for case in cases)]
