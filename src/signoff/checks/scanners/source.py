"""Runs one linter on both versions of the code, and keeps what is new."""

import re
from collections.abc import Sequence
from functools import cache

from signoff.checks.scanners.copies import ScanFolder, ScannedFile, Side
from signoff.checks.scanners.harmless import harmless_lines
from signoff.checks.scanners.kinds import is_python, is_test
from signoff.checks.scanners.linters import Linter, RawIssue
from signoff.checks.scanners.novelty import LocatedIssue, only_new, place, without_spacing
from signoff.checks.scanners.report import UNREAD, Issue
from signoff.checks.scanners.toolbox import Toolbox


async def lint(linter: Linter, toolbox: Toolbox, copies: ScanFolder) -> list[Issue]:
    """The issues that a linter finds in the new version and not in the old."""
    # Starting a tool is most of its time, so one run takes both versions where they cannot affect each other.
    runs: list[tuple[Side, ...]] = [("before", "after")]
    if linter.whole_project:
        runs = [("before", "context"), ("after", "context")]
    hits: list[RawIssue] = []
    for sides in runs:
        folders = [side for side in sides if copies.has(side, linter.concerns)]
        if folders not in ([], ["context"]):
            hits += linter.read(await toolbox.run(linter.name, *linter.options.split(), *folders, at=copies.folder))
    return _new_issues(linter.name, copies, hits)


def _new_issues(name: str, copies: ScanFolder, hits: Sequence[RawIssue]) -> list[Issue]:
    lines, harmless = cache(_lines), cache(harmless_lines)
    placed: dict[Side, list[LocatedIssue]] = {"before": [], "after": []}
    unread: dict[ScannedFile, Issue] = {}
    for hit in hits:
        if (copy := copies.named_in(hit.file)).side == "context":
            continue
        serious = hit.serious and not is_test(copy.path)
        serious = serious and not (is_python(copy.path) and hit.line in harmless(copy.data))
        issue = Issue(name, hit.rule, copy.path, hit.line, _tidy(hit.message), serious)
        if hit.rule == UNREAD:
            unread[copy] = issue
        else:
            placed[copy.side].append(place(issue, lines(copy)))
    # Where the old file could not be read, its findings are unknown. Mending it must not make them all new.
    unknown = {copy.path: without_spacing("".join(lines(copy))) for copy in unread if copy.side == "before"}
    fresh = only_new(placed["before"], placed["after"])
    codes = {one.issue: one.code for one in placed["after"]}
    fresh = [issue for issue in fresh if issue.path not in unknown or codes[issue] not in unknown[issue.path]]
    return [*fresh, *(issue for copy, issue in unread.items() if copy.side == "after")]


def _lines(copy: ScannedFile) -> list[str]:
    return copy.data.decode(errors="replace").split("\n")


def _tidy(message: str) -> str:
    """A message on one line, and without the name of our copy, which differs between the versions."""
    return " ".join(re.sub(r"\b(?:(?:before|after)\.)?(?:test_)?m\d+\.(?=\w)", "", message).split())[:300]
