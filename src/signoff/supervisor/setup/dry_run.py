"""Runs a protocol's checks once, outside any run, to show which of them fail today."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from signoff.config.home import Home
from signoff.config.secrets import judge_key, secrets_of
from signoff.config.settings import Settings
from signoff.core.findings import CommandResult
from signoff.core.protocol.model import Protocol
from signoff.core.text import clip
from signoff.supervisor.one_off import one_off_launcher
from signoff.workspace.ignore import freeze_rules
from signoff.workspace.trial_copy import TrialCopy
from signoff.workspace.workspace import Workspace


async def try_checks(home: Home, root: Path, settings: Settings, protocol: Protocol) -> AsyncIterator[CommandResult]:
    """Run each of a protocol's checks once.

    With bubblewrap they run on a copy. Without it they run in place, as they would from the user's shell.
    """
    with one_off_launcher(home, root, settings) as launcher:
        redactor = secrets_of(root, judge_key(settings))
        # The snapshot goes into a store that is thrown away, so this needs no lock and leaves nothing.
        workspace = Workspace(
            replace(home, state=launcher.scratch), root, "dry-run", await asyncio.to_thread(freeze_rules, root)
        )
        trial_copy = TrialCopy(workspace, nullcontext, launcher.scratch, launcher.sandbox)
        snapshot = await asyncio.to_thread(workspace.snapshot)
        for command in protocol.commands:
            async with trial_copy.set(snapshot, {}, launcher.check_policy(command)) as policy:
                result = await launcher.command(command, policy, {})
            yield result.model_copy(update={"output": clip(redactor.text(result.output), 4_000)})


def meaning(result: CommandResult) -> str:
    if result.passed:
        return "passes today, so it proves no work"
    if result.exit_code is None:
        return "ran out of time"
    return "cannot run yet: a program is missing" if result.lacks_a_program else "fails today"
