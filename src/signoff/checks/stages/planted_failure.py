"""Plants a failure in tests that the check runs. If they still pass, the runner has been tampered with."""

import asyncio

from signoff.checks.context import ReviewContext
from signoff.checks.stages.original_tests import OriginalTestResults
from signoff.checks.syntax.tests import declared, sabotaged
from signoff.checks.syntax.tree import is_code, parse
from signoff.core.findings import Case, CommandResult, Finding
from signoff.core.text import some
from signoff.workspace.history import Blob, Edits

_SAMPLE = 6


async def plant_failures(context: ReviewContext, originals: OriginalTestResults) -> list[Finding]:
    """The failure goes inside existing tests, which any selection collects and no name gives away."""
    findings: list[Finding] = []
    for command, passed_run in originals.passed.items():
        edits = passed_run.edits
        victims = _victims(context, passed_run.result)
        planted, names = await asyncio.to_thread(_plant, context, edits, victims)
        if not planted:
            continue
        outcome = await context.tester.run_some(
            command,
            {**edits, **planted},
            victims,
            why="with a planted failure",
            offline=context.tester.passes_offline(command, edits),
        )
        passed = {case.name for case in outcome.passes}
        if survivors := sorted(names & passed - {case.name for case in outcome.failures}):
            summary = f"`{command}` cannot be trusted: it passes even when {some(survivors)} is made to fail"
            findings.append(
                Finding(
                    kind="proof",
                    source="exam",
                    summary=summary,
                    targets=context.state.protocol.checked_by(command),
                )
            )
    return findings


def _victims(context: ReviewContext, result: CommandResult) -> list[Case]:
    """Every test that the work has turned from failing to passing, and others to fill a small sample."""
    failed_before = {case.id for case in context.state.reviews.at_start(result.command).failures}
    passing = [case for case in result.passes if case.name]
    victims = {(case.file, case.name): case for case in passing if case.id in failed_before}
    for case in passing:
        if len(victims) >= _SAMPLE:
            break
        victims.setdefault((case.file, case.name), case)
    return list(victims.values())


def _files_of(context: ReviewContext, victims: list[Case]) -> set[str]:
    """The files that may declare them. Only where the runner names no file is the tree searched."""
    latest, history = context.state.work.latest, context.history
    named = tuple({f"/{case.file}" for case in victims if case.file})
    files = {path for path in history.paths(latest) if f"/{path}".endswith(named)} if named else set()
    for name in {case.name for case in victims if not case.file}:
        files.update(history.search(latest, name))
    return files


def _plant(context: ReviewContext, edits: Edits, victims: list[Case]) -> tuple[dict[str, Blob | None], set[str]]:
    state, history = context.state, context.history
    planted: dict[str, Blob | None] = {}
    names = set()
    inverted = set()
    for path in sorted(filter(is_code, {*edits, *_files_of(context, victims)})):
        blob = edits[path] if path in edits else history.blob(state.work.latest, path)
        if not blob or not (source := parse(path, history.content(blob))):
            continue
        wanted = {case.name for case in victims if not case.file or case.is_in(path)}
        if tests := [test for test in declared(source) if test.name in wanted]:
            planted[path] = history.store(sabotaged(source, wanted), blob.mode)
            names |= {test.name for test in tests}
            inverted |= {test.name for test in tests if test.inverted}
    return planted, names - inverted
