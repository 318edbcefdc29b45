"""One run of a command, with its results by test."""

import asyncio
from collections.abc import Sequence

from signoff.checks.runners.base import Focus
from signoff.checks.runners.probe import Probe
from signoff.config.files import remove_folder
from signoff.core.findings import CommandResult
from signoff.core.text import clip
from signoff.workspace.launcher import CommandLauncher
from signoff.workspace.sandbox.policy import Policy

OUTPUT_LIMIT = 16_000


def probe_for(launcher: CommandLauncher, policy: Policy, focus: Focus | None) -> Probe:
    return Probe(policy.temp / "signoff", launcher.sandbox.temp_as_seen(policy) / "signoff", launcher.root, focus)


async def observe(
    launcher: CommandLauncher,
    command: str,
    policy: Policy,
    junit: Sequence[str] = (),
    focus: Focus | None = None,
    limit: float | None = None,
) -> CommandResult:
    roots = policy.view.roots if policy.view else [policy.workspace]
    probe = probe_for(launcher, policy, focus)
    watching = asyncio.create_task(probe.watch())
    try:
        variables = probe.variables(launcher.environment.variables)
        result = await launcher.command(probe.command(command), policy, variables, limit)
        cases = await asyncio.to_thread(probe.cases, result.output, command, roots, junit)
    finally:
        watching.cancel()
        remove_folder(policy.temp)
    output = probe.without_traces(clip(result.output, OUTPUT_LIMIT))
    return result.model_copy(update={"command": command, "output": output}).with_cases(cases)
