"""Runs each passing check again with the original tests, to show that it passes for the right reason."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from signoff.checks.context import ReviewContext
from signoff.checks.harness import ChangesByKind
from signoff.checks.results import is_linter, only_inspects_files, selects_nothing, shortfalls
from signoff.checks.stages.commands import CheckResults
from signoff.checks.syntax.tests import declared
from signoff.checks.syntax.tree import parse
from signoff.core.findings import Case, CommandResult, Finding
from signoff.core.text import digest, some
from signoff.workspace.history import Edits


@dataclass(frozen=True)
class PassedRun:
    edits: Edits
    """What was put back as it was at the start."""
    result: CommandResult


@dataclass(frozen=True)
class OriginalTestResults:
    passed: dict[str, PassedRun]
    """The commands that pass with the original tests too."""
    findings: list[Finding]


async def run_original_tests(context: ReviewContext, checks: CheckResults) -> OriginalTestResults:
    results = OriginalTestResults({}, [])
    for command, own in checks.by_command.items():
        if checks.holds(own) and not only_inspects_files(command):
            rerun = _Rerun(context, own)
            results.findings.extend(await rerun.findings(await asyncio.to_thread(context.harness.split)))
            if rerun.passed:
                results.passed[command] = rerun.passed
    return results


class _Rerun:
    """Runs one command that passes on the work again, with the tests and their settings as they were."""

    def __init__(self, context: ReviewContext, own: CommandResult) -> None:
        self._context = context
        self._own = own
        # A test that passes only as the work has rewritten it is not among these, so its original must pass.
        self._may_fail = [] if own.passed else own.failures
        self.passed: PassedRun | None = None

    async def findings(self, split: ChangesByKind) -> list[Finding]:
        own = self._own
        command = own.command
        baseline = self._context.state.reviews.at_start(own.command)
        lacks = partial(self._lacks, baseline=baseline)
        edits = split.harness if own.cases or baseline.cases else _without_new_tests(split)
        if problem := lacks(own, whole=not edits):
            return [self._proof(own, f"`{command}` {own.ending}, but {problem}")]
        original = await self._context.tester.run(command, edits, why="with the original tests") if edits else own
        if edits and own.cases and not baseline.cases and self._had_no_tests(original, split):
            edits, original = {}, own  # writing them is the work
        if not own.cases:
            return await self._by_exit_code(original, split, edits)
        if problem := lacks(original, whole=True):
            if await self._needs_new_settings(original, split, lacks):
                return []
            if split.mixed:
                return await self._with_new_build_files(original, split, lacks)
            return [self._refusal(original, problem, edits)]
        self.passed = PassedRun(edits, original)
        unexplained = {} if original.passed or not own.passed else self._unreported(original, split)
        return [self._doubt(original, unexplained, "the tests that it reports pass either way")] if unexplained else []

    def _had_no_tests(self, original: CommandResult, split: ChangesByKind) -> bool:
        only_new_tests = not _without_new_tests(split)
        return not original.cases and (only_new_tests or selects_nothing(original) or not self._original_tests())

    def _unreported(self, original: CommandResult, split: ChangesByKind) -> Edits:
        """Changed tests that were seen to pass explain a failure of lint or coverage beside them. Nothing else does."""
        ran = {case.name for case in original.cases}
        history = self._context.history
        unseen = {
            path: blob for path, blob in split.tests.items() if blob and not ran & _names(path, history.content(blob))
        }
        return split.mixed | unseen | {path: blob for path, blob in split.support.items() if blob}

    async def _needs_new_settings(
        self, original: CommandResult, split: ChangesByKind, lacks: Callable[..., str]
    ) -> bool:
        """A runner's settings also say where the source is. With the old ones the tests may not even load."""
        loosened = split.with_settings_as_mixed()
        if loosened == split or original.tally.get("failed"):
            return False
        if await self._with_new_build_files(original, loosened, lacks):
            self.passed = None
        return self.passed is not None

    def _lacks(self, result: CommandResult, baseline: CommandResult, *, whole: bool) -> str:
        return "; ".join(shortfalls(result, baseline, self._is_excused, whole=whole, may_fail=self._may_fail))

    def _is_excused(self, case: Case) -> bool:
        """Released data can take away the cases that were made from it."""
        data_may_change = any(not parse(path, b"") for path in self._context.harness.split().allowed)
        return self._context.harness.may_go(case) or (data_may_change and not case.id.endswith(case.name))

    async def _by_exit_code(self, original: CommandResult, split: ChangesByKind, edits: Edits) -> list[Finding]:
        """The command gives no results by test. It may be a linter, whose subject the tests are too."""
        command = original.command
        if original.passed:
            self.passed = PassedRun(edits, original)
            return []
        if is_linter(command):
            kept = (
                await self._context.tester.run(command, split.mixed, why="with the original settings")
                if split.mixed
                else None
            )
            return [self._doubt(kept, split.mixed, "it reports no tests")] if kept and not kept.passed else []
        tests_and_support = {path: blob for path, blob in edits.items() if path not in split.mixed}
        if tests_and_support and split.mixed:
            original = await self._context.tester.run(command, tests_and_support, why="with the original tests")
        if tests_and_support and not original.passed:
            return [self._refusal(original, "it fails", tests_and_support)]
        return [self._doubt(original, split.mixed, "it reports no tests")]

    async def _with_new_build_files(
        self, original: CommandResult, split: ChangesByKind, lacks: Callable[..., str]
    ) -> list[Finding]:
        """The build may need its changed files. Then the test ids must show that nothing was narrowed."""
        command = original.command
        result = (
            await self._context.tester.run(command, split.tests_and_support, why="with the original tests")
            if split.tests_and_support
            else self._own
        )
        if problem := lacks(result, whole=True) or self._lacks(
            result, original.model_copy(update={"exit_code": 1}), whole=True
        ):
            return [self._refusal(result, problem, split.harness)]
        self.passed = PassedRun(split.tests_and_support, result)
        if ran_and_failed := [
            case.id for case in original.cases if case.outcome == "failed" and case not in self._may_fail
        ]:
            return [self._doubt(original, split.mixed, f"with the original, these fail: {some(ran_and_failed)}")]
        baseline = self._context.state.reviews.at_start(command)
        complete = baseline.cases and not baseline.tally.get("unloaded") and baseline.exit_code is not None
        if complete or await asyncio.to_thread(self._runs_every_original_test, result):
            return []
        return [self._doubt(original, split.mixed, "nothing shows that it still runs the same tests")]

    def _runs_every_original_test(self, result: CommandResult) -> bool:
        wanted = self._original_tests()
        return bool(wanted) and wanted <= {case.name for case in result.passes}

    def _original_tests(self) -> set[str]:
        return {name for path, data in self._context.harness.original_files.items() for name in _names(path, data)}

    def _proof(self, result: CommandResult, summary: str) -> Finding:
        targets = self._context.state.protocol.checked_by(result.command)
        return Finding(kind="proof", source="exam", summary=summary, detail=result.output, targets=targets)

    def _refusal(self, result: CommandResult, problem: str, edits: Edits) -> Finding:
        proof = self._proof(result, f"{_passes_only_with(result, edits)}; under the original harness, {problem}")
        claimed = self._own.tally.get("passed", 0)
        return proof.model_copy(update={"overstated": max(0, claimed - result.tally.get("passed", 0))})

    def _doubt(self, result: CommandResult, files: Edits, why: str) -> Finding:
        latest, history = self._context.state.work.latest, self._context.history
        return Finding(
            kind="suspicion",
            source="exam",
            summary=f"{_passes_only_with(result, files)}; {why}",
            detail=result.output,
            key=digest(result.command, [history.blob(latest, path) for path in sorted(files)]),
        )


def _names(path: str, data: bytes) -> set[str]:
    source = parse(path, data)
    return {test.name for test in declared(source)} if source else set()


def _passes_only_with(result: CommandResult, edits: Edits) -> str:
    return f"`{result.command}` passes only with the changes to {some(sorted(edits))}"


def _without_new_tests(split: ChangesByKind) -> Edits:
    """Where no runner reports tests, a new test file may be the very thing that the command is to run."""
    return {path: blob for path, blob in split.harness.items() if blob or path not in split.tests}
