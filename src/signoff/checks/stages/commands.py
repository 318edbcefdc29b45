"""Runs the targets' own checks, and the gates."""

from collections.abc import Mapping
from dataclasses import dataclass

from signoff.checks.context import ReviewContext
from signoff.checks.results import is_linter, load_failure, old_failures, only_inspects_files
from signoff.core.findings import Case, CommandResult, Finding, names
from signoff.core.text import some
from signoff.workspace.history import Edits


@dataclass(frozen=True)
class CheckResults:
    by_command: Mapping[str, CommandResult]
    findings: list[Finding]
    failing_as_before: frozenset[str] = frozenset()
    """The commands that fail only as they did at the start, where the protocol allows that."""

    def holds(self, result: CommandResult) -> bool:
        return result.passed or result.command in self.failing_as_before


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
    failing_as_before = set()
    for result in results:
        if result.flaky:
            context.log.notice(f"Flaky, as it failed and then passed on the same files: {some(result.flaky)}.")
        if result.passed:
            continue
        baseline = context.state.reviews.at_start(result.command)
        old = old_failures(result, baseline) if protocol.may_fail_as_before(result.command) else []
        if old and old == result.failures and result.passes:
            failing_as_before.add(result.command)
        else:
            failures.append(_failure(result, baseline, old, protocol.checked_by(result.command)))
    if failures or failing_as_before:
        context.tester.warn_of_sandbox_limits(results)
    by_command = {result.command: result for result in results}
    return CheckResults(by_command, failures + unmet_gates, frozenset(failing_as_before))


def _failure(result: CommandResult, baseline: CommandResult, old: list[Case], targets: tuple[int, ...]) -> Finding:
    summary = result.summary
    if error := load_failure(result, baseline):
        summary += f"; {error}"
    elif failing := [case for case in result.failures if (case.name or case.outcome == "unloaded") and case not in old]:
        label = "newly failing" if old else "failing"
        summary += f"; {label}: {names(failing)}"
    return Finding(kind="proof", source="check", summary=summary, detail=result.output, targets=targets)
