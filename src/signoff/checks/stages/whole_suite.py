"""Runs the project's whole suite, in which only new failures count."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from signoff.checks.context import ReviewContext
from signoff.checks.results import load_failure, missing, ran_no_test
from signoff.checks.stages.commands import CheckResults
from signoff.core.events import SuiteRan
from signoff.core.findings import Case, CommandResult, Finding
from signoff.core.text import count, digest, one_line, some


@dataclass(frozen=True)
class SuiteResult:
    own: CommandResult | None = None
    """Its result on the work. None if it has not run, or is one of the checks."""
    findings: Sequence[Finding] = ()


async def run_whole_suite(context: ReviewContext, checks: CheckResults, *, is_refused: bool) -> SuiteResult:
    """Run the suite, and refuse the work if it has new failures.

    For work that `is_refused` already, the suite's result is recorded only if a check has given it.
    """
    command = context.state.protocol.whole_suite
    if not command:
        return SuiteResult()
    baseline = context.state.reviews.at_start(command)
    if as_a_check := checks.by_command.get(command):  # the stages before this one have ruled on it
        _record(context, as_a_check, baseline, _newly_failing(as_a_check, baseline))
        return SuiteResult()
    if is_refused:
        return SuiteResult()
    if baseline.exit_code is None and not baseline.passes:  # another wait would show as little
        _record(context, baseline, baseline, [])
        return SuiteResult()
    own = await context.tester.run(command, {}, why="the whole suite")
    result, broken = await _worst_result(context, own, baseline)
    _record(context, own, baseline, broken)
    if broken or (baseline.passed and not result.passed):
        return SuiteResult(own, [_refusal(result, baseline, broken, with_originals=result is not own)])
    if own.cases:
        return SuiteResult(own, _silenced_failures(context, own, baseline))
    return SuiteResult(own, await _with_original_build_files(context, baseline))


async def _worst_result(
    context: ReviewContext, own: CommandResult, baseline: CommandResult
) -> tuple[CommandResult, list[Case]]:
    """The tests as they are must not fail. The original ones, which may have been moved, must all still pass."""
    split = context.harness.split()
    if (failing := _newly_failing(own, baseline)) or (baseline.passed and not own.passed):
        return own, failing
    result = own
    if split.support or any(split.tests.values()):
        result = await context.tester.run(
            own.command, split.tests_and_support, why="the whole suite, with the original tests"
        )
    return result, [case for case in missing(baseline.passes, result.passes) if not context.harness.may_go(case)]


def _silenced_failures(context: ReviewContext, own: CommandResult, baseline: CommandResult) -> list[Finding]:
    """A test that failed before the work may go on failing. It may not be deleted or skipped."""
    if not any(context.harness.split().tests.values()):
        return []
    failed = [case for case in baseline.failures if case.name]
    gone = [case.id for case in missing(failed, [*own.passes, *own.failures]) if not context.harness.may_go(case)]
    if not gone:
        return []
    summary = f"tests that failed before the work no longer run in `{own.command}`: {some(gone)}"
    return [Finding(kind="suspicion", source="suite", summary=summary, key=digest(gone))]


async def _with_original_build_files(context: ReviewContext, baseline: CommandResult) -> list[Finding]:
    """With no names of tests to compare, a gutted `make test` looks like a passing one."""
    split = context.harness.split()
    if not split.mixed or not baseline.passed:
        return []
    result = await context.tester.run(baseline.command, split.harness, why="the whole suite, as it was set up")
    if result.passed:
        return []
    summary = f"the whole suite, `{result.command}`, passes only with the changes to {some(sorted(split.mixed))}"
    key = digest(summary, [context.history.blob(context.state.work.latest, path) for path in split.mixed])
    return [Finding(kind="suspicion", source="exam", summary=summary, detail=result.output, key=key)]


def _record(context: ReviewContext, result: CommandResult, baseline: CommandResult, broken: list[Case]) -> None:
    event = SuiteRan(
        command=result.command,
        passed=len(result.passes),
        failed=len(result.failures),
        new_failures=tuple(case.id for case in broken),
        caveat=_caveat(result, baseline),
    )
    context.log.record(event)
    if not result.passed:
        context.tester.warn_of_sandbox_limits([result])


def _newly_failing(result: CommandResult, baseline: CommandResult) -> list[Case]:
    """A test that the baseline lacks is new, unless the baseline broke down before it came to it."""
    before = {case.id: case.outcome for case in baseline.cases}
    is_complete = baseline.passed or (baseline.passes and baseline.exit_code is not None)
    unloaded = {case.file for case in baseline.cases if case.outcome == "unloaded"}
    return [
        case
        for case in result.failures
        if before.get(case.id) == "passed" or (case.id not in before and is_complete and case.file not in unloaded)
    ]


def _caveat(result: CommandResult, baseline: CommandResult) -> str:
    if result.passed or baseline.passed:
        return "it ran no test" if result.passed and ran_no_test(result, baseline) else ""
    if baseline.passes:
        return ""
    if baseline.exit_code is None:
        return "it ran out of time before any work"
    lines = baseline.output.strip().splitlines() or ["it printed nothing"]
    cause = next((line for line in reversed(lines) if re.search(r"(?i)error:", line)), lines[-1])
    return f"no test of it passed before the work ({one_line(cause, 160)})"


def _refusal(result: CommandResult, baseline: CommandResult, broken: list[Case], *, with_originals: bool) -> Finding:
    summary = f"the whole suite, `{result.command}`, has new failures"
    if with_originals:
        summary += " with the original tests"
    if error := load_failure(result, baseline):
        summary += f": {error}"
    elif broken and not result.cases:
        summary += f": it stops before any of the {count(len(broken), 'test')} that passed before"
    elif broken:
        summary += f": {some(case.id for case in broken)}"
    return Finding(kind="proof", source="suite", summary=summary, detail=result.output)
