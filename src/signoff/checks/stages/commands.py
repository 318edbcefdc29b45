"""Runs the targets' own checks, and the gates."""

from collections.abc import Mapping
from dataclasses import dataclass

from signoff.checks.context import ReviewContext
from signoff.checks.results import is_linter, load_failure, only_inspects_files
from signoff.core.findings import CommandResult, Finding, names
from signoff.core.text import some
from signoff.workspace.history import Edits


@dataclass(frozen=True)
class CheckResults:
    by_command: Mapping[str, CommandResult]
    findings: list[Finding]


def runs_to_start_early(context: ReviewContext) -> list[tuple[str, Edits]]:
    """The runs that a review of good work needs, but for the one that it starts with."""
    state, split = context.state, context.harness.split()
    commands, suite = state.protocol.commands, state.protocol.whole_suite
    if len(commands) > 1 or any(gate.metric for gate in state.protocol.gates):
        return []  # a check may need what an earlier one has written
    runs: list[tuple[str, Edits]] = []
    for check in commands:
        if only_inspects_files(check) or is_linter(check):
            continue
        if state.reviews.baseline is None:
            runs.append((check, {}))
        if split.harness:
            runs.append((check, split.harness))
    if suite and suite not in commands and not state.has_agent:  # most turns of an agent never get to the suite
        runs.append((suite, {}))
        if split.support or any(split.tests.values()):
            runs.append((suite, split.tests_and_support))
    return runs


async def run_checks(context: ReviewContext) -> CheckResults:
    protocol = context.state.protocol
    results, unmet_gates = await context.tester.run_on_the_work(protocol.commands)
    failures = []
    for result in results:
        if result.flaky:
            context.log.notice(f"Flaky, as it failed and then passed on the same files: {some(result.flaky)}.")
        if not result.passed:
            failures.append(
                _failure(result, context.state.reviews.at_start(result.command), protocol.checked_by(result.command))
            )
    if failures:
        context.tester.warn_of_sandbox_limits(results)
    return CheckResults({result.command: result for result in results}, failures + unmet_gates)


def _failure(result: CommandResult, baseline: CommandResult, targets: tuple[int, ...]) -> Finding:
    summary = result.summary
    if error := load_failure(result, baseline):
        summary += f"; {error}"
    elif failing := [case for case in result.failures if case.name or case.outcome == "unloaded"]:
        summary += f"; failing: {names(failing)}"
    return Finding(kind="proof", source="check", summary=summary, detail=result.output, targets=targets)
