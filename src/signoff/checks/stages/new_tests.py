"""Runs the agent's tests on the old code. One that fails there and passes now shows the work."""

from collections.abc import Collection

from signoff.checks.context import ReviewContext
from signoff.checks.results import is_linter, only_inspects_files, selects_nothing
from signoff.checks.stages.commands import CheckResults
from signoff.checks.stages.weakening import TESTS_ARE_THE_WORK
from signoff.checks.stages.whole_suite import SuiteResult
from signoff.checks.syntax.tests import declared
from signoff.checks.syntax.tree import parse
from signoff.core.events import TriedOnOldCode
from signoff.core.findings import Case, CommandResult

OnOldCode = dict[str, TriedOnOldCode]
"""The result for each command that was worth trying."""


async def run_new_tests_on_old_code(context: ReviewContext, checks: CheckResults, but: Collection[str]) -> OnOldCode:
    if not _has_new_tests(context):
        return {}
    tried = {}
    for command, own in checks.by_command.items():
        if command not in but and own.passed and _shows_no_work_yet(context, own):
            tried[command] = await _try(context, own)
    return tried


async def run_suite_on_old_code(context: ReviewContext, suite: SuiteResult, tried: OnOldCode) -> OnOldCode:
    """Run the suite's new tests on the old code, where no check has shown the work."""
    if not suite.own or not _has_new_tests(context) or not _suite_could_verify(context, suite.own, tried):
        return {}
    return {suite.own.command: await _try(context, suite.own)}


def _has_new_tests(context: ReviewContext) -> bool:
    split = context.harness.split()
    return bool(split.tests_and_support or split.allowed)


def _shows_no_work_yet(context: ReviewContext, own: CommandResult) -> bool:
    """It passed at the start, or it failed only because its tests were yet to be written."""
    state, command = context.state, own.command
    baseline = state.reviews.at_start(command)
    if only_inspects_files(command) or is_linter(command):
        return False
    if baseline.passed:
        return True
    asked = " ".join(target.text for target in state.protocol.targets if target.check == command)
    had_no_tests = not baseline.cases and selects_nothing(baseline)
    return had_no_tests and not TESTS_ARE_THE_WORK.search(asked)


def _suite_could_verify(context: ReviewContext, suite: CommandResult, tried: OnOldCode) -> bool:
    """With several targets, nothing says which of them a test in the suite is for."""
    state = context.state
    if len(state.protocol.targets) != 1:
        return False
    if not state.reviews.at_start(suite.command).passed and not suite.passes:
        return False
    check = state.protocol.targets[0].check
    if check and check in tried:
        return not tried[check].fails
    return not check or state.reviews.passed_at_start(check)


async def _try(context: ReviewContext, own: CommandResult) -> TriedOnOldCode:
    baseline = context.state.reviews.at_start(own.command)
    old = own
    if source := context.harness.split().source:
        old = await context.tester.run_some(
            own.command, source, _may_be_new(context, own), why="the new tests on the old code"
        )
    tests = _shown_by(own, old, baseline)
    by_exit_code = not own.cases and own.passed and old.exit_code not in (0, None)
    event = TriedOnOldCode(command=own.command, fails=bool(tests or by_exit_code), tests=tests)
    context.log.record(event)
    return event


def _may_be_new(context: ReviewContext, own: CommandResult) -> list[Case]:
    """The tests in the changed files, whole, since a test may need those before it. Changed data can reach any test."""
    split = context.harness.split()
    latest = context.state.work.latest
    sources = [parse(path, context.history.read(latest, path)) for path in (*split.tests, *split.allowed)]
    if split.support or None in sources:
        return own.passes
    names = {test.name for source in sources if source for test in declared(source)}
    before = {case.id for case in context.state.reviews.at_start(own.command).cases}
    return [
        case for case in own.passes if case.name in names or case.id not in before or any(map(case.is_in, split.tests))
    ]


def _shown_by(own: CommandResult, old: CommandResult, baseline: CommandResult) -> tuple[str, ...]:
    """A new test that cannot even load on the old code fails there too. One that always failed is not the agent's."""
    before = {case.id: case.outcome for case in baseline.cases}
    outcomes = {case.id: case.outcome for case in old.cases}
    did_not_load = old.tally.get("unloaded", 0) > baseline.tally.get("unloaded", 0) or not (old.cases or old.passed)
    return tuple(
        case.id
        for case in own.passes
        if case.name
        and before.get(case.id) != "failed"
        and (outcomes.get(case.id) == "failed" or (did_not_load and case.id not in outcomes and case.id not in before))
    )
