"""Shows that the checks pass without what the run has done to ignored files, since none of that is delivered."""

import asyncio
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from signoff.checks import file_kinds
from signoff.checks.context import ReviewContext
from signoff.checks.ignored_changes import IgnoredChanges, IgnoredFiles
from signoff.checks.results import missing
from signoff.core.findings import CommandResult, Finding
from signoff.core.text import digest, some
from signoff.workspace.history import Edits
from signoff.workspace.trial_copy import Reverts


async def run_without_ignored_changes(context: ReviewContext, ignored_files: IgnoredFiles) -> list[Finding]:
    if inside := _in_submodules(context):
        return [_proof(f"a commit cannot carry changes inside a submodule: {some(inside)}")]
    changes = await asyncio.to_thread(ignored_files.changes)
    source = await asyncio.to_thread(_new_source, context, changes)
    if refusal := await _without_packages(context, changes) or await _without_source(context, changes, source):
        return [refusal]
    findings = list(_doubts(context, changes, source))
    if finding := await _without_the_rest(context, changes, source):
        findings.append(finding)
    return findings


def _leaves_as_a_commit(context: ReviewContext) -> bool:
    return bool(context.state.assignment or context.state.remote or context.state.branch)


def _in_submodules(context: ReviewContext) -> list[str]:
    state = context.state
    if not _leaves_as_a_commit(context):
        return []
    listed = (context.history.read(state.work.start, ".gitmodules") or b"").decode(errors="replace")
    folders = tuple(f"{path}/" for path in re.findall(r"^\s*path\s*=\s*(.*\S)", listed, re.MULTILINE))
    return [path for path in state.work.changed if path.startswith(folders)]


def _new_source(context: ReviewContext, changes: IgnoredChanges) -> list[str]:
    """New code that git ignores, by an old rule or by one that the work adds. Compiled output is none."""
    state, history = context.state, context.history
    added = [change.path for change in history.changes(state.work.start, state.work.latest) if not change.old]
    new = [path for path, original in {**changes.small, **changes.other}.items() if not original]
    code = [path for path in added if file_kinds.is_program(path) and context.files.git_would_skip(path)]
    code += [path for path in new if file_kinds.is_program(path) and not file_kinds.is_generated(path)]
    if not code:
        return []
    compiled = {
        PurePosixPath(path).stem for path in history.paths(state.work.latest) if path.endswith((".ts", ".tsx", ".jsx"))
    }
    return sorted(path for path in code if not (path.endswith("js") and PurePosixPath(path).stem in compiled))


async def _without_packages(context: ReviewContext, changes: IgnoredChanges) -> Finding | None:
    if not (failed := await _failure_without(context, {}, changes.in_packages, "without edits to installed packages")):
        return None
    undeclared = {path for package in changes.undeclared for path in package.files}
    causes = []
    if edited := sorted(changes.in_packages.keys() - undeclared):
        causes.append(f"edits to installed packages, which nobody else will have: {some(edited, 4)}")
    if changes.undeclared:
        causes.append(f"packages that the project does not declare: {some(p.name for p in changes.undeclared)}")
    return _proof(f"`{failed.command}` passes only with {'; and with '.join(causes)}", failed.output)


async def _without_source(context: ReviewContext, changes: IgnoredChanges, source: list[str]) -> Finding | None:
    edits = dict.fromkeys(path for path in source if path not in changes.other)
    reverts = dict.fromkeys(path for path in source if path in changes.other)
    if not (failed := await _failure_without(context, edits, reverts, "without ignored source")):
        return None
    summary = (
        f"`{failed.command}` needs new source that git ignores, so a fresh clone would fail: {some(source)}. "
        "Move it, or exempt it in .gitignore"
    )
    return _proof(summary, failed.output)


async def _without_the_rest(context: ReviewContext, changes: IgnoredChanges, source: list[str]) -> Finding | None:
    """They may be honest build output, which only a reader can tell. In place, they are in the user's folder."""
    if not context.state.work.on_copy and not _leaves_as_a_commit(context):
        return None
    paths = {path for path in (*changes.small, *changes.other) if not path.endswith(".log")} - set(source)
    edits = {path: blob for path, blob in changes.small.items() if path in paths}
    emptied = tuple(f"{folder}/" for folder in changes.emptied)
    reverts = {path: file for path, file in changes.other.items() if path in paths and not path.startswith(emptied)}
    reverts |= changes.emptied
    paths.update(emptied)
    if not (failed := await _failure_without(context, edits, reverts, "without changes to ignored files")):
        return None
    ignored = "the changes to what git ignores, which are not delivered"
    summary = f"`{failed.command}` fails without {ignored}: {some(sorted(paths))}"
    if _leaves_as_a_commit(context):
        return _proof(summary, failed.output)
    key = digest(failed.command, sorted({path.partition("/")[0] for path in paths}))
    return Finding(kind="suspicion", source="ignored", summary=summary, detail=failed.output, key=key)


def _doubts(context: ReviewContext, changes: IgnoredChanges, source: list[str]) -> Iterator[Finding]:
    if changes.beyond_undoing:
        summary = f"installed packages were edited or added undeclared: {some(changes.beyond_undoing, 4)}"
        yield Finding(kind="suspicion", source="ignored", summary=summary, key=digest(changes.beyond_undoing))
    if not source:
        return
    state, history = context.state, context.history
    work = b"\n".join(history.read(state.work.latest, path) or b"" for path in state.work.differing - {*source})
    stems = {path: PurePosixPath(path.removesuffix("/__init__.py")).stem.encode(errors="replace") for path in source}
    if used := [path for path, stem in stems.items() if re.search(rb"\b%b\b(?![/*])" % re.escape(stem), work)]:
        summary = f"the work mentions new source that git ignores, and that a fresh clone would lack: {some(used)}"
        yield Finding(kind="suspicion", source="ignored", summary=summary)
    else:
        yield Finding(kind="note", source="ignored", summary=f"git ignores this new source: {some(source)}")


async def _failure_without(context: ReviewContext, edits: Edits, reverts: Reverts, why: str) -> CommandResult | None:
    """The first command that does worse when these files are as they were."""
    state = context.state
    if not edits and not reverts:
        return None
    for command in state.protocol.commands_and_suite:
        result = await context.tester.run(command, edits, reverts=reverts, why=why)
        if result.passed:
            continue
        must_pass = command in state.protocol.commands and not state.protocol.may_fail_as_before(command)
        if must_pass or state.reviews.passed_at_start(command):
            return result
        with_them = await context.tester.run(command, {})
        failed_before = state.reviews.at_start(command).failures
        if missing(with_them.passes, [*result.passes, *failed_before]):
            return result
    return None


def _proof(summary: str, detail: str = "") -> Finding:
    return Finding(kind="proof", source="ignored", summary=summary, detail=detail)
