"""Tidies changed Python files. The fixers work on a copy, which is adopted only if no check gets worse."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from signoff.checks.results import missing
from signoff.checks.scanners import api
from signoff.checks.scanners.kinds import is_python
from signoff.checks.tester import Tester
from signoff.core.events import CheckStarted, Tidied
from signoff.core.findings import CommandResult
from signoff.core.text import some
from signoff.store.log import RunLog
from signoff.supervisor.checkpoints import Checkpoints
from signoff.workspace.launcher import CommandLauncher
from signoff.workspace.trial_copy import TrialCopy
from signoff.workspace.workspace import Workspace


@dataclass(frozen=True)
class Fixers:
    log: RunLog
    workspace: Workspace
    checkpoints: Checkpoints
    launcher: CommandLauncher
    trial_copy: TrialCopy
    tester: Tester

    async def tidy(self, paths: Sequence[str]) -> Tidied:
        launcher = self.launcher
        latest = self.log.state.work.latest
        paths = list(filter(is_python, paths))
        if not paths:
            return Tidied(ok=True, summary="")
        self.log.record(CheckStarted(label="the fixers"))
        copy = await asyncio.to_thread(self.trial_copy.copy_of, latest)
        reports = await api.fix(launcher.home, launcher.sandbox, copy.root, paths, launcher.scratch / "fixers")
        for report in reports:
            if report.skipped:
                self.log.notice(f"{report.scanner} was skipped: {report.skipped}")
        if reports and all(report.skipped for report in reports):
            return Tidied(ok=False, summary="No fixer could be run.")
        tidied = await asyncio.to_thread(copy.snapshot)
        changes = self.workspace.history.changes(latest, tidied)
        edits = {change.path: change.new for change in changes if change.path in paths}
        if not edits:
            return Tidied(ok=True, summary="The fixers found nothing to tidy.")
        results, _ = await self.tester.run_on_the_work(self.log.state.protocol.commands)
        for before in results:
            if _is_worse(await self.tester.run(before.command, edits, why="after the fixers"), before):
                worse = f"The fixers' edits made `{before.command}` worse, and were undone."
                return Tidied(ok=False, summary=f"{worse} Snapshot {tidied.id[:10]} has them.")
        self.workspace.apply(edits)
        await self.checkpoints.adopt()
        back = f"`signoff undo {self.log.run} --to {latest.id[:10]}` gives the files as they were"
        return Tidied(ok=True, summary=f"The fixers tidied {some(edits)}. {back}.")


def _is_worse(after: CommandResult, before: CommandResult) -> bool:
    return (before.passed and not after.passed) or bool(missing(before.passes, after.passes))
