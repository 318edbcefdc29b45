"""Rejects a turn after which a passing test fails, or that repeats a rejected one."""

import asyncio
import re
from dataclasses import dataclass, field

from signoff.checks.context import ReviewContext
from signoff.checks.results import missing
from signoff.checks.stages.commands import CheckResults
from signoff.core.events import Rejected, Snapshot
from signoff.core.findings import Case, CommandResult, names
from signoff.core.text import clip, count, digest

_MOST_LINES = 2_000
Variant = tuple[str, bool]
"""A command, and whether it runs with the original tests."""


@dataclass
class GreenResults:
    """The last accepted tree and its results, which are kept from turn to turn."""

    tree: str = ""
    results: dict[Variant, CommandResult] = field(default_factory=dict)


class KeepGreen:
    def __init__(self, context: ReviewContext, green: GreenResults) -> None:
        self._context = context
        self._green = green

    async def objection(self, checks: CheckResults) -> Rejected | None:
        state, history = self._context.state, self._context.history
        turn = state.turn
        before = state.work.checkpoints[state.progress.before_turn]
        if not turn or not turn.number:  # a merge is no turn
            return None
        if turn.rejected or state.work.latest.tree == before.tree:
            return None
        results = await self._results(checks)
        reason, evidence = await self._regression(before, results)
        lines = await asyncio.to_thread(self._changed_lines, before)
        made_headway = not checks.findings or state.tests_passing > state.progress.most_passing
        if (reason or not made_headway) and self._repeats(lines):
            reason = "it repeats a change that was rejected before" + (f", and {reason}" if reason else "")
        if not reason:
            self._green.tree = state.work.latest.tree
            self._green.results = results
            return None
        paths = tuple(change.path for change in history.changes(before, state.work.latest))
        return Rejected(
            snapshot=state.work.latest, paths=paths, reason=reason, evidence=clip(evidence, 6_000), lines=tuple(lines)
        )

    async def _results(self, checks: CheckResults) -> dict[Variant, CommandResult]:
        """With the original tests too, or a test could be bent along with the code. One that is proposed may be."""
        state = self._context.state
        tester = self._context.tester
        results = {}
        originals = {} if state.turn and state.turn.blocked else self._context.harness.split().tests_and_support
        for command in state.protocol.commands_and_suite:
            own = results[command, False] = checks.by_command.get(command) or await tester.run(
                command, {}, why="the whole suite"
            )
            if originals and own.cases:
                results[command, True] = await tester.run(command, originals, why="with the original tests")
        return results

    async def _regression(self, before: Snapshot, results: dict[Variant, CommandResult]) -> tuple[str, str]:
        for variant, now in results.items():
            if now.passed and not now.failures:
                continue
            was = await self._result_at(before, variant)
            if lost := [
                case for case in _lost(was, now, whole=not variant[1]) if not self._context.harness.may_go(case)
            ]:
                return f"it broke {count(len(lost), 'passing test')}: {names(lost)}", now.output
            if was.passed and not was.cases and not now.cases:
                return f"`{now.command}` passed before it, and failed after it", now.output
        return "", ""

    async def _result_at(self, before: Snapshot, variant: Variant) -> CommandResult:
        state = self._context.state
        (command, with_originals) = variant
        known = self._green.results
        if before.tree == state.work.start.tree:
            return state.reviews.at_start(command)
        if before.tree == self._green.tree and (result := known.get(variant) or known.get((command, False))):
            return result
        back = {change.path: change.new for change in self._context.history.changes(state.work.latest, before)}
        edits = back | (self._context.harness.split().tests_and_support if with_originals else {})
        return await self._context.tester.run(command, edits, why="before this turn", may_fail=True)

    def _changed_lines(self, before: Snapshot) -> list[str]:
        patch = self._context.history.patch(before, self._context.state.work.latest, "-U0").decode(errors="replace")
        rows = re.findall(r"^(?!\+\+\+ |--- )([+-])(.*\S)", patch, re.MULTILINE)
        return sorted({digest(sign, text.split())[:8] for sign, text in rows})[:_MOST_LINES]

    def _repeats(self, lines: list[str]) -> bool:
        ours = set(lines)
        state = self._context.state
        overlaps = (len(ours & set(old.lines)) / len(ours | set(old.lines)) for old in state.progress.rejected if ours)
        return any(overlap >= state.limits.repeat_overlap for overlap in overlaps)


def _lost(was: CommandResult, now: CommandResult, *, whole: bool) -> list[Case]:
    """A test that is gone may only have moved, unless the run broke down before it came to it."""
    passed = was.passes
    failing = {case.id for case in now.failures}
    broke_down = not now.cases or now.exit_code is None or now.tally.get("unloaded", 0) > was.tally.get("unloaded", 0)
    return [case for case in passed if case.id in failing] or (
        missing(passed, now.cases) if whole and broke_down else []
    )
