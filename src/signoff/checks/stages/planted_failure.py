"""Plants a failure in tests that the check runs. If they still pass, the runner has been tampered with."""

import asyncio
from collections.abc import Sequence

from signoff.checks.stages.original_tests import Exam
from signoff.checks.syntax.tests import declared, sabotaged
from signoff.checks.syntax.tree import is_code, parse
from signoff.checks.tester import Tester
from signoff.core.findings import Case, CommandResult, Finding
from signoff.core.text import some
from signoff.supervisor.run import Run
from signoff.workspace.history import Blob, Edits

_SAMPLE = 6


class PlantedFailure:
    """A failure inside an existing test is collected whatever the check selects, and has no name to be known by."""

    def __init__(self, run: Run, tester: Tester, exam: Exam) -> None:
        self._run, self._tester, self._exam = run, tester, exam

    async def examine(self, earlier: Sequence[Finding]) -> list[Finding]:
        findings: list[Finding] = []
        for command, (edits, result) in self._exam.passed.items():
            planted, names = await asyncio.to_thread(self._plant, edits, self._victims(result))
            if not planted:
                continue
            outcome = await self._tester.run(command, {**edits, **planted}, why="with a planted failure", may_fail=True)
            passed = {case.name for case in outcome.passes}
            if survivors := sorted(names & passed - {case.name for case in outcome.failures}):
                summary = f"`{command}` cannot be trusted: it passes even when {some(survivors)} is made to fail"
                findings.append(
                    Finding(
                        kind="proof",
                        source="exam",
                        summary=summary,
                        targets=self._run.state.protocol.checked_by(command),
                    )
                )
        return findings

    def _victims(self, result: CommandResult) -> list[Case]:
        """Every test that the work has turned from failing to passing, and others to fill a small sample."""
        failed_before = {case.id for case in self._run.state.at_start(result.command).failures}
        passing = [case for case in result.passes if case.name]
        victims = {(case.file, case.name): case for case in passing if case.id in failed_before}
        for case in passing:
            if len(victims) >= _SAMPLE:
                break
            victims.setdefault((case.file, case.name), case)
        return list(victims.values())

    def _files_of(self, victims: list[Case]) -> set[str]:
        """The files that may declare them. Only where the runner names no file is the tree searched."""
        latest, history = self._run.state.latest, self._run.workspace.history
        named = tuple({f"/{case.file}" for case in victims if case.file})
        files = {path for path in history.paths(latest) if f"/{path}".endswith(named)} if named else set()
        for name in {case.name for case in victims if not case.file}:
            files.update(history.search(latest, name))
        return files

    def _plant(self, edits: Edits, victims: list[Case]) -> tuple[dict[str, Blob | None], set[str]]:
        state, history = self._run.state, self._run.workspace.history
        planted: dict[str, Blob | None] = {}
        names, inverted = set(), set()
        for path in sorted({*edits, *self._files_of(victims)}):
            blob = (edits[path] if path in edits else history.blob(state.latest, path)) if is_code(path) else None
            if not blob or not (source := parse(path, history.content(blob))):
                continue
            wanted = {case.name for case in victims if not case.file or case.is_in(path)}
            if tests := [test for test in declared(source) if test.name in wanted]:
                planted[path] = history.store(sabotaged(source, wanted), blob.mode)
                names |= {test.name for test in tests}
                inverted |= {test.name for test in tests if test.inverted}
        return planted, names - inverted
