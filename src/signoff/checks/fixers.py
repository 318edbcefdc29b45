"""Tidies changed Python files. The fixers work on a copy, which is adopted only if no check gets worse."""

import asyncio
from collections.abc import Sequence

from signoff.checks.results import missing
from signoff.checks.scanners import api
from signoff.checks.scanners.kinds import is_python
from signoff.checks.stages.commands import Commands
from signoff.checks.tester import Tester
from signoff.core.events import CheckStarted
from signoff.core.findings import CommandResult, Finding
from signoff.core.text import some
from signoff.supervisor.run import Run


class Fixers:
    def __init__(self, run: Run, tester: Tester, commands: Commands) -> None:
        self._run, self._tester, self._commands = run, tester, commands

    async def examine(self, earlier: Sequence[Finding]) -> list[Finding]:
        state = self._run.state
        paths = [path for path in state.changed if is_python(path)]
        if not paths or not (state.turn and state.turn.changed_files):
            return []
        return [Finding(kind="note", source="fixers", summary=(await self.tidy(paths))[1])]

    async def tidy(self, paths: Sequence[str]) -> tuple[bool, str]:
        """Whether all went well, and what happened."""
        run, launcher, latest = self._run, self._run.launcher, self._run.state.latest
        run.log.record(CheckStarted(label="the fixers"))
        copy = await asyncio.to_thread(run.stage.copy_of, latest)
        reports = await api.fix(launcher.home, launcher.sandbox, copy.root, paths, launcher.scratch / "fixers")
        for report in reports:
            if report.skipped:
                run.log.notice(f"{report.scanner} was skipped: {report.skipped}")
        if reports and all(report.skipped for report in reports):
            return False, "No fixer could be run."
        tidied = await asyncio.to_thread(copy.snapshot)
        edits = {
            change.path: change.new for change in run.workspace.history.changes(latest, tidied) if change.path in paths
        }
        if not edits:
            return True, "The fixers found nothing to tidy."
        for before in (await self._commands.run_all(run.state.protocol.commands))[0]:
            if _is_worse(await self._tester.run(before.command, edits, why="after the fixers"), before):
                kept = f"Snapshot {tidied.id[:10]} has them."
                return False, f"The fixers' edits made `{before.command}` worse, and were undone. {kept}"
        run.workspace.apply(edits)
        await run.checkpoints.adopt()
        back = f"`signoff undo {run.log.run} --to {latest.id[:10]}` gives the files as they were"
        return True, f"The fixers tidied {some(edits)}. {back}."


def _is_worse(after: CommandResult, before: CommandResult) -> bool:
    return (before.passed and not after.passed) or bool(missing(before.passes, after.passes))
