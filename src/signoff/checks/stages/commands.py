"""Runs the targets' own checks, and the gates."""

from collections.abc import Mapping
from dataclasses import dataclass

from signoff.checks.context import ReviewContext
from signoff.checks.results import load_failure
from signoff.core.findings import CommandResult, Finding, names
from signoff.core.text import some


@dataclass(frozen=True)
class CheckResults:
    by_command: Mapping[str, CommandResult]
    findings: list[Finding]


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
