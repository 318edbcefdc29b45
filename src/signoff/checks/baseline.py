"""Runs the checks and the suite on the project without the work, for the stages to compare with."""

import asyncio
from collections.abc import Iterator

from signoff.checks.context import ReviewContext
from signoff.checks.ignored_changes import IgnoredFiles
from signoff.core.events import BaselineTaken, CommandRan
from signoff.core.state import State
from signoff.core.text import one_line
from signoff.workspace.trial_copy import Reverts


async def take_baseline(context: ReviewContext, ignored_files: IgnoredFiles) -> None:
    """The workspace may hold the work already: in `verify`, and once the user's folder has moved on."""
    state, tester = context.state, context.tester
    commands = state.protocol.commands_and_suite
    edits = {change.path: change.new for change in context.history.changes(state.work.latest, state.work.start)}
    reverts: Reverts = {}
    if (
        state.work.bases or state.amendments
    ):  # what the agent has installed or built by now was not there before the work
        ignored_edits, reverts = await asyncio.to_thread(ignored_files.as_the_user_has_them)
        edits |= ignored_edits
    if edits or reverts:
        tester.forget_builds()
        results = [await tester.run(one, edits, reverts=reverts, why="before the change") for one in commands]
        for result in results:
            context.log.record(CommandRan(result=result.abridged()))
        unmet_gates = state.reviews.unmet_gates
    else:
        results, unmet = await tester.run_on_the_work(commands)
        unmet_gates = tuple(number for finding in unmet for number in finding.targets)
    context.log.record(BaselineTaken(results=tuple(results), unmet_gates=unmet_gates))
    if state.has_agent and not state.work.bases and not state.follows:
        for remark in _remarks(state):
            context.log.notice(remark)


def _remarks(state: State) -> Iterator[str]:
    for number, target in enumerate(state.protocol.targets, 1):
        result = state.reviews.results.get(target.check or "")
        if result and result.passed:
            yield f"The check of target {number} passes before any work, so only a new test can verify it."
        elif result and result.lacks_a_program:
            yield f"The check of target {number} cannot run yet: {one_line(result.output[-200:], 200)}"
