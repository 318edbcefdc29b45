"""Runs a check's command and reads its results by test, on the work itself or on an edited copy of it."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable, Sequence

from signoff.checks.runners.probe import Probe
from signoff.config.files import remove_folder
from signoff.core.events import CheckStarted
from signoff.core.findings import CommandResult
from signoff.core.text import clip, digest, one_line
from signoff.supervisor.run import Run
from signoff.workspace.history import Edits
from signoff.workspace.launcher import TRANSCRIPT_LIMIT, CommandLauncher
from signoff.workspace.sandbox.policy import Policy
from signoff.workspace.trial_copy import Reverts

OUTPUT_LIMIT = 16_000
_CACHED_RESULTS = 16


class Tester:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.own: dict[str, CommandResult] = {}
        """Each command's whole result on the newest checkpoint."""
        self._cache: OrderedDict[str, tuple[int, CommandResult]] = OrderedDict()

    def cached(self, command: str, edits: Edits | None = None) -> CommandResult | None:
        """A tree gives the same result again, unless the agent may have changed what lies outside it.

        Any tool call can have done that. Only a failure is trusted all the same, when the agent has come back
        to an old tree; a turn that works on the environment alone changes no file, and gets a new run.
        """
        state = self._run.state
        calls, result = self._cache.get(self._key(command, edits), (0, None))
        came_back = result and not result.passed and state.turn and state.turn.changed_files
        return result if calls == state.calls or came_back else None

    async def run(
        self,
        command: str,
        edits: Edits | None = None,
        *,
        reverts: Reverts | None = None,
        why: str = "",
        secret: bool = False,
        may_fail: bool = False,
    ) -> CommandResult:
        """With no `edits` it runs in the workspace, which the caller then puts back."""
        if not reverts and (result := self.cached(command, edits)):
            return result
        run = self._run
        run.log.record(CheckStarted(label=f"{command} ({why})" if why else command))
        policy = run.launcher.check_policy(command)
        if edits is None:
            run.workspace.clear_caches("__pycache__")  # planted bytecode would run in place of the source
            result = await self._steady(command, policy, expected=False)
        else:
            async with run.stage.set(run.state.latest, edits, policy, secret=secret, reverts=reverts) as staged:
                result = await self._steady(command, staged, expected=may_fail)
        if reverts:  # no tree stands for those files
            return result
        self._cache[self._key(command, edits)] = (run.state.calls, result)
        if len(self._cache) > _CACHED_RESULTS:
            self._cache.popitem(last=False)
        return result

    def forget(self, commands: Iterable[str]) -> None:
        for command in commands:
            self._cache.pop(self._key(command, None), None)

    def _key(self, command: str, edits: Edits | None) -> str:
        return digest(self._run.state.latest.tree, command, sorted((edits or {}).items()))

    async def _steady(self, command: str, policy: Policy, *, expected: bool) -> CommandResult:
        """What passed at the start and fails now is run once more before the agent is blamed."""
        first = await self._once(command, policy)
        surprises = [] if expected else self._surprises(first)
        if not surprises:
            return first
        second = await self._once(command, policy)
        passed = {case.id for case in second.passes} | ({command} if second.passed else set())
        return second.model_copy(update={"flaky": tuple(name for name in surprises if name in passed)})

    def _surprises(self, result: CommandResult) -> list[str]:
        before = (self._run.state.baseline or {}).get(result.command)
        if not before or result.exit_code is None:
            return []
        passed = {case.id for case in before.passes if case.name}
        named = [case.id for case in result.failures if case.id in passed]
        return named or [result.command] * (
            before.passed and not result.passed and not any(c.name for c in result.failures)
        )

    async def _once(self, command: str, policy: Policy) -> CommandResult:
        result = await observe(self._run.launcher, command, policy, self._run.settings.junit)
        if result.was_cut:
            self._run.log.notice(
                f"`{one_line(command)}` printed over {TRANSCRIPT_LIMIT // 10**6} MB. Its exit code and its report "
                "files count, but tests that only the middle of its output names were not compared."
            )
        return result


async def observe(launcher: CommandLauncher, command: str, policy: Policy, junit: Sequence[str] = ()) -> CommandResult:
    """One run of a command, with its results by test."""
    roots = policy.view.roots if policy.view else [policy.workspace]
    probe = Probe(policy.temp / "signoff", launcher.sandbox.temp_as_seen(policy) / "signoff", launcher.root)
    watching = asyncio.create_task(probe.watch())
    try:
        result = await launcher.command(probe.command(command), policy, probe.variables(launcher.environment.variables))
        cases = await asyncio.to_thread(probe.cases, result.output, command, roots, junit)
    finally:
        watching.cancel()
        remove_folder(policy.temp)
    output = probe.without_traces(clip(result.output, OUTPUT_LIMIT))
    return result.model_copy(update={"command": command, "output": output}).with_cases(cases)
