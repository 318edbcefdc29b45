"""Starts runs that a review is going to need, beside the one that it waits for.

They run offline, so that they cannot disturb it. Only a clean pass counts: anything else may come from the missing
network, and so is run again in the usual way.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager

from signoff.checks.offline import OfflineRuns
from signoff.checks.together import meanwhile
from signoff.core.findings import CommandResult
from signoff.core.state import State
from signoff.workspace.history import Edits

_WORTH_IT = 1.0
"""Seconds. A quicker command is over before another copy is ready."""


class EarlyRuns:
    def __init__(self, state: State, offline: OfflineRuns) -> None:
        self._state = state
        self._offline = offline
        self._tasks: dict[str, tuple[str, asyncio.Task[CommandResult]]] = {}
        self._in_vain: set[str] = set()
        """Commands that have not passed offline. They get no second chance."""
        self.passed: set[str] = set()

    @asynccontextmanager
    async def started(self, runs: Mapping[str, tuple[str, Edits]]) -> AsyncIterator[None]:
        """`runs` are by key, the most urgent first. Those that nobody has asked for by the end are stopped."""
        async with AsyncExitStack() as stack:
            stack.callback(self._tasks.clear)
            for key, (command, edits) in runs.items():
                if self._is_promising(command):
                    task = await stack.enter_async_context(meanwhile(self._offline.run(command, edits, early=True)))
                    self._tasks[key] = (command, task)
            yield

    def _is_promising(self, command: str) -> bool:
        if self._offline.at_once == 1 or command in self._in_vain:
            return False
        before = (self._state.reviews.baseline or {}).get(command)
        return not before or before.seconds >= _WORTH_IT

    async def result(self, key: str) -> CommandResult | None:
        """The result of an early run, if there is one that counts."""
        if key not in self._tasks or not self._state.reviews.baseline:
            return None
        command, task = self._tasks.pop(key)
        before = self._state.reviews.at_start(command)
        try:
            result = await asyncio.wait_for(task, 2 * before.seconds + 5)  # it may be waiting for the network
        except TimeoutError:
            result = None
        if result and result.passed and not result.failures and not result.was_cut and _has_run_as_much(result, before):
            self.passed.add(key)
            return result
        self._in_vain.add(command)
        return None


def _has_run_as_much(result: CommandResult, before: CommandResult) -> bool:
    """A test may skip itself when it finds no network. Where no test is reported, nothing shows that."""
    skipped = {case.id for case in result.cases if case.outcome == "skipped"}
    skipped_before = {case.id for case in before.cases if case.outcome == "skipped"}
    return bool(result.cases) and skipped <= skipped_before and len(result.cases) >= len(before.cases)
