"""Runs a check's command and reads its results by test, on the work itself or on an edited copy of it."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from signoff.checks.early_runs import EarlyRuns
from signoff.checks.metrics import Readings
from signoff.checks.observe import observe
from signoff.checks.offline import OfflineRuns
from signoff.checks.runners.base import Focus
from signoff.checks.runners.selection import command_for_files
from signoff.core.events import CheckStarted, CommandRan
from signoff.core.findings import Case, CommandResult, Finding
from signoff.core.text import digest, one_line
from signoff.store.log import RunLog
from signoff.workspace.history import Edits
from signoff.workspace.launcher import TRANSCRIPT_LIMIT, CommandLauncher
from signoff.workspace.sandbox.credentials import withheld_notice
from signoff.workspace.sandbox.policy import Policy
from signoff.workspace.trial_copy import Reverts, TrialCopy
from signoff.workspace.workspace import Workspace

_CACHED_RESULTS = 16


class Restorer(Protocol):
    """Takes back what a check writes into the work."""

    def restoring_afterwards(self) -> AbstractAsyncContextManager[None]:
        """Restore all files at the end of the block."""

    async def revert_edits(self) -> None:
        """Restore the files that were edited, and keep those that were added."""


class Tester:
    def __init__(
        self,
        log: RunLog,
        workspace: Workspace,
        launcher: CommandLauncher,
        trial_copy: TrialCopy,
        restorer: Restorer,
        junit: Sequence[str],
    ) -> None:
        self._log = log
        self._state = log.state
        self._workspace = workspace
        self._launcher = launcher
        self._trial_copy = trial_copy
        self._restorer = restorer
        self._junit = junit
        self.offline = OfflineRuns(log.state, workspace, launcher, trial_copy, junit)
        self._early = EarlyRuns(log.state, self.offline)
        self._cache: OrderedDict[str, tuple[int, CommandResult]] = OrderedDict()

    def running_early(self, runs: Sequence[tuple[str, Edits]]) -> AbstractAsyncContextManager[None]:
        """Start these runs now, beside what the block runs first. It gets their results when it asks for them."""
        if self._launcher.opens_shared_folders:
            runs = []
        new = {self._key(*run): run for run in runs if not self._cached(*run)}
        return self._early.started(new)

    def passes_offline(self, command: str, edits: Edits) -> bool:
        """Whether this run is known to pass with no network, so that a variant of it can go beside other runs."""
        return self._key(command, edits) in self._early.passed

    async def run_on_the_work(self, commands: list[str]) -> tuple[list[CommandResult], list[Finding]]:
        """Run commands in their order, each with what those before it have built. Also returns the unmet gates."""
        gates = self._state.protocol.gates
        cached = [result for command in commands if (result := self._cached(command, {}))]
        if len(cached) == len(commands) and not any(gate.metric for gate in gates):
            for result in cached:
                self._log.record(CommandRan(result=result.abridged(), reused=True))
            return cached, []
        if len(commands) == 1 and (early := await self._early.result(self._key(commands[0], {}))):
            self._remember(early, {})
            self._log.record(CheckStarted(label=early.command))
            self._log.record(CommandRan(result=early.abridged()))
            return [early], []
        self._launcher.forget_builds()
        results: list[CommandResult] = []
        readings = Readings(gates, self._launcher.view_of_checks)
        async with self._restorer.restoring_afterwards():
            for command in commands:
                if results:
                    await self._restorer.revert_edits()
                with readings.of_a_check():
                    results.append(await self._run_in_the_workspace(command))
                self._log.record(CommandRan(result=results[-1].abridged()))
        return results, list(readings.unmet())

    async def run(
        self,
        command: str,
        edits: Edits,
        *,
        reverts: Reverts | None = None,
        why: str = "",
        secret: bool = False,
        may_fail: bool = False,
    ) -> CommandResult:
        """Run a command on a copy of the work with these edits. With `may_fail`, a failure gets no second try."""
        if not reverts and (result := self._cached(command, edits)):
            return result
        self._log.record(CheckStarted(label=f"{command} ({why})" if why else command))
        if not reverts and (result := await self._early.result(self._key(command, edits))):
            self._remember(result, edits)
            return result
        policy = self._launcher.check_policy(command)
        latest = self._state.work.latest
        async with self._trial_copy.set(latest, edits, policy, secret=secret, reverts=reverts) as edited:
            if may_fail:
                result = await self._run_once(command, edited)
            else:
                result = await self._run_and_retry_new_failures(command, edited)
        if not reverts:  # no tree stands for those files, so they make no key
            self._remember(result, edits)
        return result

    async def run_some(
        self, command: str, edits: Edits, tests: Sequence[Case], *, why: str, offline: bool = False
    ) -> CommandResult:
        """Like `run` with `may_fail`, where only these tests are needed. The result may hold others too."""
        if result := self._cached(command, edits):
            return result
        self._log.record(CheckStarted(label=f"{command} ({why})"))
        focus = Focus.on(tests)
        result = await self.try_once(command, edits, focus, offline=offline)
        has_run_some = any(case.outcome != "skipped" and case.name in focus.tests for case in result.cases)
        if focus.tests and not has_run_some and not result.tally.get("unloaded"):
            result = await self.try_once(command, edits, offline=offline)  # the runner selects by other names
        return result

    async def try_once(
        self, command: str, edits: Edits, focus: Focus | None = None, limit: float | None = None, *, offline: bool
    ) -> CommandResult:
        """One run on an edited copy, which is neither logged nor remembered."""
        if offline:
            return await self.offline.run(command, edits, focus, limit)
        policy = self._launcher.check_policy(command)
        async with self._trial_copy.set(self._state.work.latest, edits, policy) as edited:
            return await observe(self._launcher, command, edited, self._junit, focus, limit)

    def forget_builds(self) -> None:
        """Drop what earlier checks have built in large ignored folders."""
        self._launcher.forget_builds()

    def command_for(self, test_files: Sequence[str]) -> str | None:
        """A command that runs these test files, with the checks' own runner or else with the project's."""
        return command_for_files(test_files, self._state.protocol.commands, self._launcher.root, self._workspace.root)

    def warn_of_sandbox_limits(self, results: Iterable[CommandResult]) -> None:
        """Tell the user what a failed check may have lacked: a secret, or a folder to write."""
        if any("read-only file system" in result.output.lower() for result in results):
            self._log.notice(
                "A check failed to write outside the project. If it must, name the folder with --writable."
            )
        environment = self._launcher.environment
        if notice := withheld_notice(environment.withheld, self._launcher.credentials, environment.variables):
            self._log.notice(notice)

    async def _run_in_the_workspace(self, command: str) -> CommandResult:
        self._log.record(CheckStarted(label=command))
        self._workspace.clear_caches("__pycache__")  # planted bytecode would run in place of the source
        result = await self._run_and_retry_new_failures(command, self._launcher.check_policy(command))
        self._remember(result, {})
        return result

    def _cached(self, command: str, edits: Edits) -> CommandResult | None:
        """The earlier result for the same files, unless the agent may have changed what lies outside them.

        Any tool call can have done that. A failure is trusted all the same when the agent has come back
        to an old tree. A turn that works on the environment alone changes no file, and gets a new run.
        """
        calls, result = self._cache.get(self._key(command, edits), (0, None))
        turn = self._state.turn
        came_back = result and not result.passed and turn and turn.changed_files
        if calls == self._state.conversation.calls or came_back:
            return result
        return None

    def _remember(self, result: CommandResult, edits: Edits) -> None:
        self._cache[self._key(result.command, edits)] = (self._state.conversation.calls, result)
        if len(self._cache) > _CACHED_RESULTS:
            self._cache.popitem(last=False)

    def _key(self, command: str, edits: Edits) -> str:
        return digest(self._state.work.latest.tree, command, sorted(edits.items()))

    async def _run_and_retry_new_failures(self, command: str, policy: Policy) -> CommandResult:
        """Run a command, and once more before the agent is blamed for something that passed at the start."""
        first = await self._run_once(command, policy)
        surprises = self._surprises(first)
        if not surprises:
            return first
        second = await self._run_once(command, policy)
        passed = {case.id for case in second.passes}
        if second.passed:
            passed.add(command)
        return second.model_copy(update={"flaky": tuple(name for name in surprises if name in passed)})

    def _surprises(self, result: CommandResult) -> list[str]:
        """The tests that passed at the start and fail now, or the command itself if it names none."""
        before = (self._state.reviews.baseline or {}).get(result.command)
        if not before or result.exit_code is None:
            return []
        if before.passed and not result.passed and not any(case.name for case in result.failures):
            return [result.command]
        passed = {case.id for case in before.passes if case.name}
        return [case.id for case in result.failures if case.id in passed]

    async def _run_once(self, command: str, policy: Policy) -> CommandResult:
        result = await observe(self._launcher, command, policy, self._junit)
        if result.was_cut:
            self._log.notice(
                f"`{one_line(command)}` printed over {TRANSCRIPT_LIMIT // 10**6} MB. Its exit code and its report "
                "files count, but tests that only the middle of its output names were not compared."
            )
        return result
