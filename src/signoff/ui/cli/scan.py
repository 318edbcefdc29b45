"""`signoff scan`: the scanners, with no agent and no model."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.config.home import Home
from signoff.config.layers import load_settings
from signoff.ui.cli.console import console, print_json, styled
from signoff.ui.cli.options import AsJson, Checks, Folder

if TYPE_CHECKING:
    from signoff.checks.scanners.api import Issue, Report
    from signoff.checks.scanners.changes import Changes

Paths = Annotated[
    list[Path] | None,
    typer.Argument(metavar="PATHS", help="Only these files and folders of the project.", show_default=False),
]
Base = Annotated[str | None, typer.Option("--base", metavar="REF", help="Compare with this commit instead of HEAD.")]
Everything = Annotated[bool, typer.Option("--all", help="Scan every file, and report old findings too.")]
Install = Annotated[bool, typer.Option("--install", help="Only install all scanners and fixers.")]


def scan(
    paths: Paths = None,
    folder: Folder = Path(),
    base: Base = None,
    everything: Everything = False,
    as_json: AsJson = False,
    fix: Annotated[bool, typer.Option("--fix", help="First tidy the Python files, unless a check gets worse.")] = False,
    check: Checks = None,
    install: Install = False,
) -> None:
    """Run linters and security scanners on what changed, and report what is new."""
    home = Home.find()
    if install:
        raise typer.Exit(install_tools(home, as_json=as_json))
    from signoff.checks.scanners.changes import find_changes

    changes = partial(find_changes, home, folder.expanduser(), paths or (), base, everything=everything)
    if fix:
        _tidy(home, folder, list(changes().after), check or [])
    raise typer.Exit(show_reports(_scan(home, changes()), as_json=as_json))


def _tidy(home: Home, folder: Path, paths: Sequence[str], checks: Sequence[str]) -> None:
    from signoff.supervisor.lifecycle import opened
    from signoff.supervisor.reports.views import EXIT_CODES
    from signoff.workflows.start import supervise
    from signoff.workflows.tidy import prepare_tidying
    from signoff.workspace.workspace import usable_root

    job = prepare_tidying(home, usable_root(folder, home), paths, checks)
    with opened(job) as log:
        asyncio.run(supervise(job, log))
    state = log.state
    assert state.ended
    lines = [*state.notices, state.ended.reason]
    if state.work.changed:
        lines.append(f"To revert that: signoff undo {log.run}")
    for line in lines:
        console(stderr=True).print(styled(line), soft_wrap=True)
    if state.ended.status not in ("done", "unverified"):
        raise typer.Exit(EXIT_CODES[state.ended.status])


def _scan(home: Home, changes: "Changes") -> "list[Report]":
    from signoff.checks.scanners import api
    from signoff.workspace.sandbox.process import Sandbox

    sandbox = Sandbox(wanted=load_settings(home, None, {})[0].sandbox)
    with TemporaryDirectory(prefix="signoff-") as scratch:
        return asyncio.run(api.scan(home, sandbox, changes.before, changes.after, Path(scratch), changes.context))


def show_reports(reports: "Sequence[Report]", *, as_json: bool) -> int:
    """Print the scanners' findings, and return the exit code."""
    issues = [issue for report in reports for issue in report.issues]
    serious = sum(issue.serious for issue in issues)
    if as_json:
        print_json([asdict(report) for report in reports])
        return int(serious > 0)
    # The serious ones come last, where they stay on the screen.
    for issue in sorted(issues, key=lambda issue: (issue.serious, issue.path, issue.line)):
        _show_issue(issue)
    _show_skipped(reports)
    ran = sum(report.skipped is None for report in reports)
    summary = f"{ran} of {len(reports)} scanners ran. Serious: {serious}. Notes: {len(issues) - serious}."
    console().print(summary if reports else "Nothing to scan.")
    return int(serious > 0)


def install_tools(home: Home, *, as_json: bool) -> int:
    """Install every scanner and fixer, and return the exit code."""
    from signoff.checks.scanners.api import install
    from signoff.checks.scanners.install import tools_folder

    reports = asyncio.run(install(home))
    ready = sum(report.skipped is None for report in reports)
    if as_json:
        print_json([asdict(report) for report in reports])
    else:
        _show_skipped(reports)
        console().print(styled(f"{ready} of {len(reports)} tools are in {tools_folder(home)}"))
    return int(ready < len(reports))


def _show_issue(issue: "Issue") -> None:
    place = f"{issue.path}:{issue.line}: ".replace("\n", "\\n")
    weight = ("serious: ", "bold red") if issue.serious else ("note: ", "dim")
    console().print(styled(place, weight, issue.message, (f" [{issue.scanner} {issue.rule}]", "dim")), soft_wrap=True)


def _show_skipped(reports: "Sequence[Report]") -> None:
    for report in reports:
        if report.skipped is not None:
            console().print(styled((f"{report.scanner} was skipped: ", "yellow"), report.skipped), soft_wrap=True)
