"""Runs commands on throwaway copies of the work, with no network.

Such runs share no port, database or file, so several can go at once. A test that needs one of those fails here,
so a caller must not take a failure at its word until the same tests have passed here once.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from signoff.checks.observe import observe, probe_for
from signoff.checks.runners.base import Focus
from signoff.config.files import remove_folder
from signoff.core.findings import Case, CommandResult
from signoff.core.state import State
from signoff.workspace.history import Edits
from signoff.workspace.launcher import CommandLauncher
from signoff.workspace.sandbox.policy import Policy
from signoff.workspace.trial_copy import Reverts, TrialCopy
from signoff.workspace.workspace import Workspace

_MOST_AT_ONCE = 4
_MOST_FILES = 10_000
"""In a larger project, making another copy costs more than it saves."""


class OfflineRuns:
    def __init__(
        self, state: State, workspace: Workspace, launcher: CommandLauncher, trial_copy: TrialCopy, junit: Sequence[str]
    ) -> None:
        self._state = state
        self._launcher = launcher
        self._junit = junit
        self.is_possible = launcher.sandbox.mounts
        self.at_once = 1
        copies = [trial_copy]
        if launcher.sandbox.has_overlays and len(workspace.scan.files) <= _MOST_FILES:
            self.at_once = min(os.cpu_count() or 1, _MOST_AT_ONCE)
            copies = [trial_copy.another(f"offline-{number}") for number in range(self.at_once)]
        self._free: asyncio.LifoQueue[TrialCopy] = asyncio.LifoQueue()  # a copy is made at its first use
        for copy in copies:
            self._free.put_nowait(copy)

    async def run(
        self, command: str, edits: Edits, focus: Focus | None = None, limit: float | None = None, *, early: bool = False
    ) -> CommandResult:
        """An `early` run starts before the checks have ended, and so does not see what they build."""
        policy = self._launcher.check_policy(command)
        if early and policy.view:
            policy = replace(policy, view=self._launcher.view)
        async with self.copy(policy, edits) as seen:
            return await observe(self._launcher, command, seen, self._junit, focus, limit)

    async def notes_of(self, command: str, edits: Edits, tests: Sequence[Case]) -> bytes:
        """Run these tests on edits that make the code take notes, and return those."""
        limit = 3 * self._state.reviews.at_start(command).seconds + 10
        launcher = self._launcher
        async with self.copy(launcher.check_policy(command), edits) as seen:
            probe = probe_for(launcher, seen, Focus.on(tests))
            await launcher.command(probe.command(command), seen, probe.variables(launcher.environment.variables), limit)
            return probe.notes()

    @asynccontextmanager
    async def copy(self, policy: Policy, edits: Edits, reverts: Reverts | None = None) -> AsyncIterator[Policy]:
        """Wait for a free copy, and give the policy under which a command sees the edited work there."""
        copy = await self._free.get()
        try:
            async with copy.set(self._state.work.latest, edits, replace(policy, offline=True), reverts=reverts) as seen:
                yield seen
        finally:
            self._free.put_nowait(copy)
            remove_folder(policy.temp)
