"""Runs the targets' own checks, and the gates."""

import asyncio
from collections.abc import Iterator, Sequence

from signoff.checks.ignored_changes import as_the_user_has_them
from signoff.checks.metrics import Readings
from signoff.checks.tester import Tester
from signoff.core.events import BaselineTaken, CommandRan
from signoff.core.findings import CommandResult, Finding, names
from signoff.core.text import one_line, some
from signoff.supervisor.run import Run
from signoff.workspace.history import Edits
from signoff.workspace.sandbox.credentials import withheld_notice
from signoff.workspace.trial_copy import Reverts


class Commands:
    def __init__(self, run: Run, tester: Tester) -> None:
        self._run, self._tester = run, tester

    async def take_baseline(self) -> None:
        """Of the starting tree, which is not the one in the workspace for `verify`, or once the user's has moved on."""
        run, state = self._run, self._run.state
        commands = state.protocol.commands_and_suite
        back: Edits = {change.path: change.new for change in run.workspace.history.changes(state.latest, state.start)}
        reverts: Reverts = {}
        run.launcher.forget_builds()
        if state.bases:  # what the agent has installed or built by now was not there before the work
            ignored, reverts = await asyncio.to_thread(as_the_user_has_them, run)
            back = {**back, **ignored}
        if back or reverts:
            results = [await self._tester.run(one, back, reverts=reverts, why="before the change") for one in commands]
            for result in results:
                run.log.record(CommandRan(result=result.abridged()))
            gates = state.unmet_gates
        else:
            results, unmet = await self.run_all(commands)
            gates = tuple(number for finding in unmet for number in finding.targets)
        run.log.record(BaselineTaken(results=tuple(results), unmet_gates=gates))
        for text in self._remarks() if state.has_agent else ():
            run.log.notice(text)

    def _remarks(self) -> Iterator[str]:
        state = self._run.state
        if state.bases:
            return
        for number, target in enumerate(state.protocol.targets, 1):
            result = state.results.get(target.check or "")
            if result and result.passed:
                yield f"The check of target {number} passes before any work, so only a new test can verify it."
            elif result and result.lacks_a_program:
                yield f"The check of target {number} cannot run yet: {one_line(result.output[-200:], 200)}"

    async def examine(self, earlier: Sequence[Finding]) -> list[Finding]:
        protocol = self._run.state.protocol
        results, metrics = await self.run_all(protocol.commands)
        self._tester.own = {result.command: result for result in results}
        for result in results:
            if result.flaky:
                self._run.log.notice(f"Flaky, as it failed and then passed on the same files: {some(result.flaky)}.")
        failed = [
            Finding(
                kind="proof",
                source="check",
                summary=_failure(result),
                detail=result.output,
                targets=protocol.checked_by(result.command),
            )
            for result in results
            if not result.passed
        ]
        if failed:
            name_what_was_closed(self._run, results)
        return failed + metrics

    async def run_all(self, commands: list[str]) -> tuple[list[CommandResult], list[Finding]]:
        run, tester, gates = self._run, self._tester, self._run.state.protocol.gates
        results = [result for command in commands if (result := tester.cached(command))]
        if len(results) == len(commands) and not any(gate.metric for gate in gates):
            for result in results:
                run.log.record(CommandRan(result=result.abridged(), reused=True))
            return results, []
        tester.forget(commands)  # one check may need what another builds, so all of them run
        run.launcher.forget_builds()
        results, readings = [], Readings(gates, run.launcher.view_of_checks)
        async with run.checkpoints.unchanged():
            for command in commands:
                if results:
                    await run.checkpoints.revert_edits()
                with readings.of_a_check():
                    results.append(await tester.run(command))
                run.log.record(CommandRan(result=results[-1].abridged()))
        return results, list(readings.unmet())


def name_what_was_closed(run: Run, results: Sequence[CommandResult]) -> None:
    """For when a check has failed, which may be for the lack of a secret, or of a folder to write."""
    if any("read-only file system" in result.output.lower() for result in results):
        run.log.notice("A check failed to write outside the project. If it must, name the folder with --writable.")
    environment = run.launcher.environment
    if notice := withheld_notice(environment.withheld, run.launcher.credentials, environment.variables):
        run.log.notice(notice)


def _failure(result: CommandResult) -> str:
    failing = [case for case in result.failures if case.name or case.outcome == "unloaded"]
    return result.summary + (f"; failing: {names(failing)}" if failing else "")
