"""Tests the tests: makes small faults in the changed source, and sees whether any test notices."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from itertools import chain, zip_longest

from signoff.checks.changed_source import ChangedSource
from signoff.checks.context import ReviewContext
from signoff.checks.results import is_linter, only_inspects_files
from signoff.checks.runners.base import Focus
from signoff.checks.stages.commands import CheckResults
from signoff.checks.stages.whole_suite import SuiteResult
from signoff.checks.syntax.faults import Fault
from signoff.checks.together import meanwhile
from signoff.core.events import CheckStarted
from signoff.core.findings import Case, CommandResult
from signoff.core.mutations import Mutations, Untested
from signoff.core.text import duration
from signoff.workspace.history import Edits

_LEAST_TIME = 20
_RUNS_OF_THE_SUITE = 3
_SLOW = 1.5
"""Seconds. For a slower command, it pays to find out first which of its tests come by the change."""
_NO_SANDBOX = "without a sandbox, faults are tried only if you pass --mutation-time"


@dataclass
class _Tests:
    """A command that runs tests, and the quickest way to run those that matter."""

    own: CommandResult
    in_focus: Sequence[Case] = ()
    offline: bool = False
    limit: float | None = None
    """The seconds after which a fault is taken to have made it hang."""

    def misses(self, result: CommandResult, *, whole: bool = False) -> bool:
        """Whether a run went as it does without the fault."""
        expected = self.own.passes if whole or not self.in_focus else self.in_focus
        passed = {case.id for case in result.passes}
        known = {case.id for case in self.own.cases}
        lost = sum(case.id not in passed for case in expected)
        if lost > len(passed - known) or self.has_new_failures(result):  # parameters can make ids differ in each run
            return False
        return result.exit_code == self.own.exit_code or bool(self.in_focus and not whole and result.cases)

    def has_new_failures(self, result: CommandResult) -> bool:
        failed = {case.id for case in self.own.failures}
        return any(case.outcome == "failed" and case.id not in failed for case in result.cases)


class MutationStage:
    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._last: tuple[tuple[str, str], Mutations | None] | None = None

    async def measure(self, context: ReviewContext, checks: CheckResults, suite: SuiteResult) -> Mutations | None:
        """Returns None where there is nothing to say: no tests, or no changed code in a language that we can read."""
        work = context.state.work
        trees = (work.start.tree, work.latest.tree)
        if self._seconds == 0:
            return None
        if self._last and self._last[0] == trees:
            return self._last[1]
        mutations = await self._measure(context, _test_commands(checks, suite))
        if not (mutations and mutations.none_executed):  # the agent can mend that with no edit, by an install
            self._last = (trees, mutations)
        return mutations

    async def _measure(self, context: ReviewContext, results: list[CommandResult]) -> Mutations | None:
        if not results:
            return None
        source = await asyncio.to_thread(ChangedSource, context)
        if source.is_empty:
            return None
        seconds = self._seconds or max(_LEAST_TIME, _RUNS_OF_THE_SUITE * max(one.seconds for one in results))
        seconds = min(seconds, context.state.time_left / 2)  # or the run would end with good work not signed off
        experiment = _Experiment(context, source, seconds)
        # Without a sandbox, a flipped condition could delete the wrong folder.
        return await experiment.run(results, may_run_faults=context.tester.offline.is_possible or bool(self._seconds))


def _test_commands(checks: CheckResults, suite: SuiteResult) -> list[CommandResult]:
    """The results of the commands that run the code, the quickest first. Of those with the same tests, one is kept."""
    results = list(checks.by_command.values())
    if suite.own:
        results.append(suite.own)
    distinct: dict[object, CommandResult] = {}
    for result in sorted(results, key=lambda result: result.seconds):
        if result.passes or (
            result.passed and not only_inspects_files(result.command) and not is_linter(result.command)
        ):
            distinct.setdefault(frozenset(case.id for case in result.passes if case.name) or result.command, result)
    return list(distinct.values())


class _Experiment:
    def __init__(self, context: ReviewContext, source: ChangedSource, seconds: float) -> None:
        self._context = context
        self._source = source
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._noticed: set[tuple[str, int]] = set()
        self._unnoticed: dict[tuple[str, int], Fault] = {}
        """By the tests in focus."""
        self._confirmed: list[Fault] = []
        """Those of them that all tests miss."""
        self._has_tried_all = False

    async def run(self, results: list[CommandResult], *, may_run_faults: bool) -> Mutations | None:
        self._context.log.record(CheckStarted(label="the tests, with small faults in the changed source"))
        with suppress(TimeoutError):
            async with asyncio.timeout(self._seconds):
                reaching = [tests for result in results if (tests := await self._if_it_reaches_the_change(result))]
                if not reaching:
                    return self._nothing_executed(results)
                if self._source.lines and not may_run_faults:
                    return Mutations(lines=len(self._source.lines), caveat=_NO_SANDBOX)
                if self._source.lines:
                    await self._try_faults(reaching)
        return self._outcome() if self._source.lines else None

    def _outcome(self) -> Mutations:
        lines = len(self._source.lines)
        tried = len(self._noticed - self._unnoticed.keys()) + len(self._confirmed)
        if tried == lines:
            caveat = ""
        elif self._has_tried_all and len(self._confirmed) == len(self._unnoticed):
            caveat = "the others do not build or load with a fault"
        else:
            caveat = f"its {duration(self._seconds)} ran out; see --mutation-time"
        untested = [Untested(path=one.path, line=one.line, mutation=one.description) for one in self._confirmed]
        untested.sort(key=lambda one: (one.path, one.line))
        return Mutations(lines=lines, lines_tried=tried, untested=tuple(untested), caveat=caveat)

    async def _if_it_reaches_the_change(self, own: CommandResult) -> _Tests | None:
        """None if the command goes as before although every changed statement ends the process."""
        tests = _Tests(own)
        tester = self._context.tester
        if own.seconds > _SLOW and own.cases and (edits := await asyncio.to_thread(self._source.throwing)):
            result = await tester.try_once(own.command, edits, Focus(), offline=False)
            passed = {case.id for case in result.passes}
            if reaching := [case for case in own.passes if case.id not in passed]:
                tests.in_focus = reaching if Focus.on(reaching).tests else ()
                return tests
        edits = await asyncio.to_thread(self._source.exiting)
        if edits and tests.misses(await tester.try_once(own.command, edits, Focus(), offline=False)):
            return None
        return tests

    def _nothing_executed(self, results: list[CommandResult]) -> Mutations | None:
        """Only a command that reports tests is expected to execute the code."""
        if self._source.has_other_languages or not any(result.passes for result in results):
            return None
        reviews = self._context.state.reviews
        has_mended = any(one.passed and not reviews.passed_at_start(one.command) for one in results if one.passes)
        if has_mended and self._source.has_declarations:
            return None  # such as an export, which the tests may use without executing a statement
        untested = tuple(self._source.never_executed())
        return Mutations(lines=len(untested), lines_tried=len(untested), untested=untested, none_executed=True)

    async def _try_faults(self, reaching: list[_Tests]) -> None:
        """Every line gets its first fault before any gets a second."""
        for tests in reaching:
            await self._find_a_clean_run(tests)
        waiting = filter(None, chain.from_iterable(zip_longest(*self._source.lines)))

        async def work() -> None:
            for fault in waiting:
                await self._try(fault, reaching)

        narrowed = [tests for tests in reaching if tests.in_focus]
        for_confirming = 0.2 + sum(1.3 * tests.own.seconds + 0.5 for tests in narrowed)
        at_once = self._context.tester.offline.at_once if all(tests.offline for tests in reaching) else 1
        with suppress(TimeoutError):
            async with asyncio.timeout(self._deadline - time.monotonic() - for_confirming), AsyncExitStack() as stack:
                await asyncio.gather(*[await stack.enter_async_context(meanwhile(work())) for _ in range(at_once)])
                self._has_tried_all = True
        if narrowed:
            await self._confirm(list(self._unnoticed.values()), narrowed)

    async def _find_a_clean_run(self, tests: _Tests) -> None:
        """Settle the quickest way in which the tests pass with no fault: offline and in focus, if they can."""
        tester = self._context.tester
        own = tests.own
        tests.limit = 3 * max(own.seconds, self._context.state.reviews.at_start(own.command).seconds) + 3
        tests.offline = tester.offline.is_possible
        if not tests.in_focus and tester.passes_offline(own.command, {}):
            return
        if tests.offline and tests.misses(await self._run(tests, {})):
            return
        tests.offline = False
        if tests.in_focus and not tests.misses(await self._run(tests, {})):
            tests.in_focus = ()

    async def _try(self, fault: Fault, reaching: list[_Tests]) -> None:
        line = (fault.path, fault.line)
        if line in self._unnoticed:
            return
        edits = await asyncio.to_thread(self._source.with_faults, [fault])
        for tests in reaching:
            result = await self._run(tests, edits)
            if not tests.misses(result):
                if result.exit_code is None or tests.has_new_failures(result) or not tests.own.cases:
                    self._noticed.add(line)
                return  # or else it did not build, which shows nothing about the tests
        if line not in self._unnoticed:
            self._unnoticed[line] = fault
            if not any(tests.in_focus for tests in reaching):
                self._confirmed.append(fault)

    async def _run(self, tests: _Tests, edits: Edits) -> CommandResult:
        focus = Focus.on(tests.in_focus, stops_early=not tests.own.failures)
        return await self._context.tester.try_once(tests.own.command, edits, focus, tests.limit, offline=tests.offline)

    async def _confirm(self, faults: list[Fault], commands: list[_Tests]) -> None:
        """Run all tests once, with all of the faults. Only if they notice something are the faults split up."""
        if not faults:
            return
        nested = [fault for fault in faults if any(other.hides(fault) for other in faults)]
        outer = [fault for fault in faults if fault not in nested]
        if await self._all_tests_miss(outer, commands):
            self._confirmed += outer
            await self._confirm(nested, commands)
        elif len(faults) == 1:
            line = (faults[0].path, faults[0].line)
            self._noticed.add(line)
            del self._unnoticed[line]
        else:
            await self._confirm(faults[: len(faults) // 2], commands)
            await self._confirm(faults[len(faults) // 2 :], commands)

    async def _all_tests_miss(self, faults: list[Fault], commands: list[_Tests]) -> bool:
        edits = await asyncio.to_thread(self._source.with_faults, faults)
        for tests in commands:
            result = await self._context.tester.try_once(tests.own.command, edits, Focus(), tests.limit, offline=False)
            if not tests.misses(result, whole=True):
                return False
        return True
