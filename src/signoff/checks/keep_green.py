"""Runs the checks, and rolls back a turn after which a passing test fails, or that repeats a rejected one."""

import asyncio
import re
from collections.abc import Sequence

from signoff.checks.harness import Harness
from signoff.checks.results import missing
from signoff.checks.stages.commands import Commands
from signoff.checks.tester import Tester
from signoff.core.events import Rejected, Snapshot
from signoff.core.findings import Case, CommandResult, Finding, names
from signoff.core.text import clip, count, digest
from signoff.supervisor.run import Run

_MOST_LINES = 2_000
View = tuple[str, bool]
"""A command, and whether it runs with the original tests."""


class KeepGreen:
    def __init__(self, run: Run, tester: Tester, harness: Harness, commands: Commands) -> None:
        self._run, self._tester, self._harness, self._commands = run, tester, harness, commands
        self._green: tuple[str, dict[View, CommandResult]] = ("", {})
        """The last accepted tree, and its results."""

    async def examine(self, earlier: Sequence[Finding]) -> list[Finding]:
        run, state = self._run, self._run.state
        turn, before = state.turn, state.checkpoints[state.before_turn]
        if not turn or not turn.number:  # a merge is no turn
            return await self._commands.examine(earlier)
        if not turn.rejected:
            findings = await self._commands.examine(earlier)
            if state.latest.tree == before.tree or not (rejection := await self._objection(before, findings)):
                return findings
            run.log.record(rejection)
        assert turn.rejected
        run.checkpoints.roll_back(state.before_turn)
        summary = f"the turn was rolled back whole, since {turn.rejected.reason}"
        proof = Finding(kind="proof", source="keep-green", summary=summary, detail=turn.rejected.evidence)
        return [proof, *await self._commands.examine(earlier)]

    async def _objection(self, before: Snapshot, failures: Sequence[Finding]) -> Rejected | None:
        state, history = self._run.state, self._run.workspace.history
        results = await self._results()
        reason, evidence = await self._regression(before, results)
        lines = await asyncio.to_thread(self._changed_lines, before)
        made_headway = not failures or state.tests_passing > state.most_passing
        if (reason or not made_headway) and self._repeats(lines):
            reason = "it repeats a change that was rejected before" + (f", and {reason}" if reason else "")
        if not reason:
            self._green = (state.latest.tree, results)
            return None
        paths = tuple(change.path for change in history.changes(before, state.latest))
        return Rejected(
            snapshot=state.latest, paths=paths, reason=reason, evidence=clip(evidence, 6_000), lines=tuple(lines)
        )

    async def _results(self) -> dict[View, CommandResult]:
        """With the original tests too, or a test could be bent along with the code. One that is proposed may be."""
        state, tester, results = self._run.state, self._tester, {}
        originals = {} if state.turn and state.turn.blocked else self._harness.split().firm
        for command in state.protocol.commands_and_suite:
            own = results[command, False] = tester.own.get(command) or await tester.run(
                command, {}, why="the whole suite"
            )
            if originals and own.cases:
                results[command, True] = await tester.run(command, originals, why="with the original tests")
        return results

    async def _regression(self, before: Snapshot, results: dict[View, CommandResult]) -> tuple[str, str]:
        for view, now in results.items():
            if now.passed and not now.failures:
                continue
            was = await self._result_at(before, view)
            if lost := [case for case in _lost(was, now, whole=not view[1]) if not self._harness.is_released(case)]:
                return f"it broke {count(len(lost), 'passing test')}: {names(lost)}", now.output
            if was.passed and not was.cases and not now.cases:
                return f"`{now.command}` passed before it, and failed after it", now.output
        return "", ""

    async def _result_at(self, before: Snapshot, view: View) -> CommandResult:
        state, (command, with_originals), (tree, known) = self._run.state, view, self._green
        if before.tree == state.start.tree:
            return state.at_start(command)
        if before.tree == tree and (result := known.get(view) or known.get((command, False))):
            return result
        back = {change.path: change.new for change in self._run.workspace.history.changes(state.latest, before)}
        edits = back | (self._harness.split().firm if with_originals else {})
        return await self._tester.run(command, edits, why="before this turn", may_fail=True)

    def _changed_lines(self, before: Snapshot) -> list[str]:
        patch = self._run.workspace.history.patch(before, self._run.state.latest, "-U0").decode(errors="replace")
        rows = re.findall(r"^(?!\+\+\+ |--- )([+-])(.*\S)", patch, re.MULTILINE)
        return sorted({digest(sign, text.split())[:8] for sign, text in rows})[:_MOST_LINES]

    def _repeats(self, lines: list[str]) -> bool:
        ours, state = set(lines), self._run.state
        overlaps = (len(ours & set(old.lines)) / len(ours | set(old.lines)) for old in state.rejected if ours)
        return any(overlap >= state.limits.repeat_overlap for overlap in overlaps)


def _lost(was: CommandResult, now: CommandResult, *, whole: bool) -> list[Case]:
    """A test that is gone may only have moved, unless the run broke down before it came to it."""
    passed, failing = was.passes, {case.id for case in now.failures}
    broke_down = not now.cases or now.exit_code is None or now.tally.get("unloaded", 0) > was.tally.get("unloaded", 0)
    return [case for case in passed if case.id in failing] or (
        missing(passed, now.cases) if whole and broke_down else []
    )
