"""Runs the scanners on what the run has changed. A serious finding is a suspicion, and the rest are notes."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from signoff.checks.context import ReviewContext
from signoff.checks.scanners import api
from signoff.checks.scanners.kinds import is_python
from signoff.core.events import CheckStarted
from signoff.core.findings import Finding
from signoff.core.text import count, digest
from signoff.workspace.history import Blob
from signoff.workspace.launcher import CommandLauncher

_MOST_NOTES = 30
_MOST_CONTEXT = 2_000


class ScanStage:
    def __init__(self, context: ReviewContext, launcher: CommandLauncher) -> None:
        self._context = context
        self._launcher = launcher
        self._last: tuple[str, list[Finding]] = ("", [])

    async def scan(self) -> list[Finding]:
        launcher = self._launcher
        if self._last[0] != self._context.state.work.latest.tree:
            self._context.log.record(CheckStarted(label="the scanners"))
            old, new, others = await asyncio.to_thread(self._blobs)
            before, after, context = await asyncio.to_thread(self._contents, old, new, others)
            reports = (
                await api.scan(launcher.home, launcher.sandbox, before, after, launcher.scratch / "scan", context)
                if after
                else []
            )
            findings = [*self._findings(reports, after)]
            findings += [_too_large(path, blob) for path, blob in new.items() if path not in after]
            if len(context) < len(others) and any(map(is_python, after)):
                findings.append(_partial_context(len(others) - len(context)))
            self._last = (self._context.state.work.latest.tree, findings)
        return self._last[1]

    def _blobs(self) -> tuple[dict[str, Blob], ...]:
        """The changed files as they were and as they are, and the unchanged Python files."""
        state, history = self._context.state, self._context.history
        changes = [
            change for change in history.changes(state.work.start, state.work.latest) if api.is_scanned(change.path)
        ]
        before = {c.path: c.old for c in changes if c.old}
        after = {c.path: c.new for c in changes if c.new}
        others = [
            item for item in history.blobs(state.work.latest).items() if is_python(item[0]) and item[0] not in after
        ]
        return before, after, dict(others)

    def _contents(
        self, old: Mapping[str, Blob], new: Mapping[str, Blob], others: Mapping[str, Blob]
    ) -> tuple[dict[str, bytes], ...]:
        """Of the files up to 1 MB. A larger one could make a scanner run out of time for all of them."""
        context = dict(islice(others.items(), _MOST_CONTEXT))
        return tuple(map(self._context.history.contents, (old, new, context)))

    def _findings(self, reports: Sequence[api.Report], files: Mapping[str, bytes]) -> Iterator[Finding]:
        serious: dict[tuple[str, int], list[api.Issue]] = defaultdict(list)
        issues = [issue for report in reports for issue in report.issues]
        for issue in (issue for issue in issues if issue.serious):
            serious[issue.path, issue.line].append(issue)
        for (path, line), found in serious.items():
            code = files.get(path, b"").splitlines()[line - 1 : line]
            yield Finding(
                kind="suspicion",
                source="scanner",
                summary=self._describe(found),
                path=path,
                line=line,
                key=digest(path, code, sorted(issue.rule for issue in found)),
            )
        notes = [self._describe([issue]) for issue in issues if not issue.serious]
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"`signoff scan` shows {count(len(notes) - _MOST_NOTES, 'more note')}"]
        notes += [f"{report.scanner} was skipped: {report.skipped}" for report in reports if report.skipped]
        yield from (Finding(kind="note", source="scanner", summary=note) for note in notes)

    def _describe(self, issues: Sequence[api.Issue]) -> str:
        first = issues[0]
        rules = ", ".join(f"{issue.scanner} {issue.rule}" for issue in issues)
        message = first.message if self._context.files.may_be_shown(first.path) else "a finding"
        return f"{first.path}:{first.line}: {message} [{rules}]"


def _too_large(path: str, blob: Blob) -> Finding:
    summary = f"{path} has changed and is over 1 MB, so it was not scanned; `signoff scan` takes files of any size"
    return Finding(
        kind="suspicion", source="scanner", summary=summary, path=path, key=digest("not scanned", path, blob)
    )


def _partial_context(left_out: int) -> Finding:
    summary = f"The search for dead code left out {count(left_out, 'unchanged file')}, so it may call used code unused"
    return Finding(kind="note", source="scanner", summary=summary)
