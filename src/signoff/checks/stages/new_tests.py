"""Runs the agent's tests on the old code. One that fails there and passes now shows the work."""

from collections.abc import Sequence

from signoff.checks.harness import Harness
from signoff.checks.results import is_linter, only_looks, selects_nothing
from signoff.checks.stages.weakening import TESTS_ARE_THE_WORK
from signoff.checks.tester import Tester
from signoff.core.events import TriedOnOldCode
from signoff.core.findings import CommandResult, Finding
from signoff.supervisor.run import Run


class NewTests:
    def __init__(self, run: Run, tester: Tester, harness: Harness) -> None:
        self._run, self._tester, self._harness = run, tester, harness

    async def examine(self, earlier: Sequence[Finding]) -> list[Finding]:
        state, split = self._run.state, self._harness.split()
        if any(finding.kind == "proof" and not finding.targets for finding in earlier):
            return []
        if not (split.firm or split.released):
            return []
        for command, own in self._tester.own.items():
            if own.passed and self._shows_no_work_yet(own):
                await self._try(own, state.at_start(command))
        if self._suite_could_verify():
            assert state.suite
            await self._try(await self._tester.run(state.suite.command, {}), state.at_start(state.suite.command))
        return []

    def _shows_no_work_yet(self, own: CommandResult) -> bool:
        """It passed at the start, or it failed only because its tests were yet to be written."""
        state, command = self._run.state, own.command
        baseline = state.at_start(command)
        if only_looks(command) or is_linter(command):
            return False
        if baseline.passed:
            return True
        asked = " ".join(target.text for target in state.protocol.targets if target.check == command)
        had_no_tests = not baseline.cases and selects_nothing(baseline)
        return had_no_tests and not TESTS_ARE_THE_WORK.search(asked)

    def _suite_could_verify(self) -> bool:
        """With several targets, nothing says which of them a test in the suite is for."""
        state = self._run.state
        if not state.suite or state.suite.command in self._tester.own or len(state.protocol.targets) != 1:
            return False
        if not state.at_start(state.suite.command).passed and not state.suite.passed:
            return False
        check = state.protocol.targets[0].check
        if check in state.on_old_code:
            return not state.on_old_code[check].fails
        return not check or state.passed_at_start(check)

    async def _try(self, own: CommandResult, baseline: CommandResult) -> None:
        old = own
        if source := self._harness.split().source:
            old = await self._tester.run(own.command, source, why="the new tests on the old code", may_fail=True)
        tests = _shown_by(own, old, baseline)
        by_exit_code = not own.cases and own.passed and old.exit_code not in (0, None)
        self._run.log.record(TriedOnOldCode(command=own.command, fails=bool(tests or by_exit_code), tests=tests))


def _shown_by(own: CommandResult, old: CommandResult, baseline: CommandResult) -> tuple[str, ...]:
    """A new test that cannot even load on the old code fails there too. One that always failed is not the agent's."""
    before = {case.id: case.outcome for case in baseline.cases}
    outcomes = {case.id: case.outcome for case in old.cases}
    did_not_load = old.tally.get("unloaded", 0) > baseline.tally.get("unloaded", 0) or not (old.cases or old.passed)
    return tuple(
        case.id
        for case in own.passes
        if case.name
        and before.get(case.id) != "failed"
        and (outcomes.get(case.id) == "failed" or (did_not_load and case.id not in outcomes and case.id not in before))
    )
