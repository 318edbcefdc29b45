"""Runs the agent's tests on the old code. One that fails there and passes now shows the work."""

from collections.abc import Sequence

from signoff.checks.context import ReviewContext
from signoff.checks.results import is_linter, only_inspects_files, selects_nothing
from signoff.checks.stages.commands import CheckResults
from signoff.checks.stages.weakening import TESTS_ARE_THE_WORK
from signoff.core.events import TriedOnOldCode
from signoff.core.findings import CommandResult, Finding


async def run_new_tests_on_old_code(
    context: ReviewContext, checks: CheckResults, findings: Sequence[Finding]
) -> dict[str, TriedOnOldCode]:
    """Returns the result for each command that was worth trying."""
    state = context.state
    split = context.harness.split()
    is_refused = any(finding.kind == "proof" and not finding.targets for finding in findings)
    if not (split.tests_and_support or split.allowed):
        return {}
    tried = {}
    for command, own in checks.by_command.items():
        # For refused work, only a check that failed at the start is tried, since it would count as verified untried.
        if is_refused and state.reviews.passed_at_start(command):
            continue
        if own.passed and _shows_no_work_yet(context, own):
            tried[command] = await _try(context, own)
    if (
        not is_refused
        and state.reviews.suite
        and state.reviews.suite.command not in checks.by_command
        and _suite_could_verify(context, tried)
    ):
        own = await context.tester.run(state.reviews.suite.command, {})
        tried[own.command] = await _try(context, own)
    return tried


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


def _suite_could_verify(context: ReviewContext, tried: dict[str, TriedOnOldCode]) -> bool:
    """With several targets, nothing says which of them a test in the suite is for."""
    state = context.state
    if not state.reviews.suite or len(state.protocol.targets) != 1:
        return False
    if not state.reviews.at_start(state.reviews.suite.command).passed and not state.reviews.suite.passed:
        return False
    check = state.protocol.targets[0].check
    if check and check in tried:
        return not tried[check].fails
    return not check or state.reviews.passed_at_start(check)


async def _try(context: ReviewContext, own: CommandResult) -> TriedOnOldCode:
    baseline = context.state.reviews.at_start(own.command)
    old = own
    if source := context.harness.split().source:
        old = await context.tester.run(own.command, source, why="the new tests on the old code", may_fail=True)
    tests = _shown_by(own, old, baseline)
    by_exit_code = not own.cases and own.passed and old.exit_code not in (0, None)
    event = TriedOnOldCode(command=own.command, fails=bool(tests or by_exit_code), tests=tests)
    context.log.record(event)
    return event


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
