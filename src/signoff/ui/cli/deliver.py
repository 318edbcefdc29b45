"""The command that works through a tracker's issues."""

import signal
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signoff.config.home import Home
from signoff.config.layers import load_settings
from signoff.config.secrets import tracker_token
from signoff.core.errors import InputError, SignoffError
from signoff.core.text import count, one_line
from signoff.ui.cli.console import console, print_json, styled
from signoff.ui.cli.options import RUN_FLAGS, AsJson, Checks, Flags, Folder, Quiet, Verbose, with_flags
from signoff.ui.cli.records import open_store
from signoff.ui.cli.runs import run_with_progress

if TYPE_CHECKING:
    from signoff.core.endings import Stop
    from signoff.store.log import RunLog
    from signoff.workflows.deliver.delivery import Delivery
    from signoff.workflows.trackers.base import TrackerIssue

_UNUSED_FLAGS = ("max_turns", "judge", "occam", "allow_no_change", "allow_git")
_FLAGS = {panel: {n: v for n, v in flags.items() if n not in _UNUSED_FLAGS} for panel, flags in RUN_FLAGS.items()}


@with_flags({"Delivery": {"api_url": "URL", "batch": "N", "max_attempts": "N"}, **_FLAGS})
def deliver(
    flags: Flags,
    repo: Annotated[str, typer.Option(metavar="OWNER/NAME", help="The repository that the folder is a clone of.")],
    labels: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Only issues that have all of these labels.")
    ] = None,
    bugs_only: Annotated[bool, typer.Option("--bugs-only", help="Only issues that are labelled as bugs.")] = False,
    anyone: Annotated[bool, typer.Option("--anyone", help="Also issues that no collaborator has labelled.")] = False,
    commit: Annotated[bool, typer.Option("--commit", help="Commit to this branch, and close the issue.")] = False,
    once: Annotated[bool, typer.Option("--once", help="Stop after one batch.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Follow the pull requests, and wait for more issues.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the issues that would be taken.")] = False,
    check: Checks = None,
    folder: Folder = Path(),
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Work through open issues. Each ends as a pull request, or with a comment that says why not."""
    from signoff.workflows.deliver.delivery import Delivery
    from signoff.workflows.deliver.retries import with_retries
    from signoff.workflows.deliver.selection import IssueSelector
    from signoff.workflows.trackers import connect
    from signoff.workspace.workspace import usable_root

    if once and watch:
        raise InputError("Give --once or --watch, not both.")
    root = None if dry_run else usable_root(folder, Home.find())
    settings, _ = load_settings(Home.find(), root or folder, flags)
    wanted = frozenset(filter(None, (name.strip().casefold() for names in labels or () for name in names.split(","))))
    open_tracker = partial(connect, settings.api_url, repo, tracker_token(), _notify)
    tracker = with_retries(open_tracker, settings.retry_wait, _notify, forever=watch)
    selector = IssueSelector(tracker, wanted, bugs_only, anyone)
    if not root:
        return _print_issues(list(islice(selector.eligible(), settings.batch if once else None)), as_json=as_json)
    run_job = partial(run_with_progress, verbose=verbose, quiet=quiet)
    delivery = Delivery(open_store(), root, selector, flags, check or [], run_job, _notify, commit, watch)
    return _report(delivery.logs, _work(delivery, once=once), as_json=as_json)


def _print_issues(issues: list["TrackerIssue"], *, as_json: bool) -> None:
    if as_json:
        return print_json([{"number": issue.number, "title": issue.title} for issue in issues])
    lines = [f"#{issue.number:<6}{one_line(issue.title, 200)}" for issue in issues]
    return console().print(styled("\n".join(lines) or "No issue is eligible."), soft_wrap=True)


def _work(delivery: "Delivery", *, once: bool) -> "Stop | None":
    from signoff.core import endings

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return delivery.work(once=once)
    except KeyboardInterrupt:
        return endings.cancelled()
    except SignoffError as error:
        if not delivery.logs:
            raise
        return endings.failed(str(error))


def _report(logs: list["RunLog"], stop: "Stop | None", *, as_json: bool) -> None:
    from signoff.supervisor.reports import views

    issues = [_outcome(log) for log in logs]
    out = console(stderr=as_json)
    answered = [issue for issue in issues if issue["published"]]
    forms = [issue["published"]["form"] for issue in answered if not issue["follows"]]
    skips = forms.count("comment")
    status = stop.status if stop else "done"
    reason = f"{count(len(forms) - skips, 'issue')} delivered, {skips} skipped."
    if revisions := [issue["published"]["form"] for issue in answered if issue["follows"]]:
        reason += f" {revisions.count('pull request')} of {count(len(revisions), 'revision')} pushed."
    if stop:
        reason += f" {stop.reason} Deliver again to go on."
    elif not issues:
        reason += " No issue is eligible."
    for issue in issues:
        end = "{form} {where}".format(**issue["published"]) if issue["published"] else "not answered yet"
        out.print(
            styled((f"#{issue['number']:<6}", "bold"), f"{issue['status']:<11}run {issue['run']}  {end}"),
            soft_wrap=True,
        )
    out.print(styled((reason, "bold")), soft_wrap=True)
    if as_json:
        print_json({**views.together(issues), "status": status, "reason": reason, "issues": issues})
    raise typer.Exit(views.EXIT_CODES[status])


def _outcome(log: "RunLog") -> dict[str, Any]:
    from signoff.supervisor.reports import views

    issue, ended = log.state.assignment, log.state.ended
    assert issue
    assert ended
    return {"number": issue.number, "title": issue.title, **views.result(log.run, ended.status, log.state)}


def _notify(text: str) -> None:
    console(stderr=True).print(styled((text, "yellow")), soft_wrap=True)
