"""The commands that look at past runs, and delete them."""

import json
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.core.limits import Seconds
from signoff.core.text import count, escaped, harmless, one_line
from signoff.ui.cli.console import console, print_json, styled
from signoff.ui.cli.options import AsJson, Paths, RunId, Verbose

if TYPE_CHECKING:
    from signoff.store.log import RunRow, Store


def open_store() -> "Store":
    from signoff.store.log import Store

    return Store(Home.find())


def find_run(run: str | None, *, but: str = "") -> tuple["Store", "RunRow"]:
    """Find a run by the start of its id. With no id, find the newest in this folder whose mode is not `but`."""
    store = open_store()
    if run is not None:
        return store, store.find(run)
    for row in store.runs_here():
        if row.parent or not Path.cwd().is_relative_to(row.workspace):
            continue
        if not but or store.state(row.run).mode != but:
            return store, row
    raise InputError("There is no run in this folder. Name one; `signoff list` shows them all.")


def list_runs(as_json: AsJson = False) -> None:
    """List the runs, newest first."""
    from signoff.ui.cli.summary import STATUS_STYLES

    rows, out = open_store().runs(), console()
    if as_json:
        return print_json([asdict(row) for row in rows])
    header = f"{'RUN':<10}{'STATUS':<13}{'TURNS':>5}  {'STARTED':<18}{'FOLDER':<22}TARGET"
    out.print(styled((header, "dim")) if rows else "No runs yet. Try `signoff demo`, or `signoff init` in a project.")
    for row in rows:
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(row.started_at))
        folder = Path(row.workspace).name
        parent = f"(part of {row.parent}) " if row.parent else ""
        status = (f"{row.status:<13}", STATUS_STYLES.get(row.status, "yellow"))
        line = styled(
            f"{row.run:<10}",
            status,
            f"{row.turns:>5}  {started:<18}{one_line(folder, 20):<22}",
            (parent, "dim"),
            row.title,
        )
        out.print(line, no_wrap=True, overflow="ellipsis" if out.is_terminal else "ignore")
    return None


def show(run: RunId = None, as_json: AsJson = False) -> None:
    """Show a run's outcome and evidence. This exits 0 whatever the run's status."""
    from signoff.supervisor.reports import views
    from signoff.supervisor.reports.whereabouts import locate
    from signoff.ui.cli.summary import print_summary

    store, row = find_run(run)
    state = store.state(row.run)
    if not as_json:
        print_summary(console(), store, row.run, row.status, state)
        return
    result = views.result(row.run, row.status, state)
    if state.mode != "verify" and locate(store, row, state).missing:
        result["applied"] = False
    print_json(result)


def diff(
    run: RunId = None,
    turn: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only what this turn changed.")] = None,
    stat: Annotated[bool, typer.Option("--stat", help="Only the names, and the size of each change.")] = False,
    path: Paths = None,
) -> None:
    """Print a run's changes as a patch that `git apply` takes. An unfinished turn is not in it."""
    from signoff.supervisor.actions.folder import matching, require_a_match
    from signoff.supervisor.reports import views
    from signoff.supervisor.reports.patch_base import base_caveat

    store, row = find_run(run)
    state, history = store.state(row.run), store.history(row)
    if turn:
        old_name, new_name = str(turn - 1), str(turn)
    else:
        old_name, new_name = "start", "end"
    new = views.checkpoint(state, history, row.run, new_name)
    old = views.checkpoint(state, history, row.run, old_name)
    if rejected := next((entry.candidate for entry in views.build_turns(state) if entry.number == turn), None):
        new = views.on_the_present_base(state, history, row.run, rejected)
    changes = history.changes(old, new)
    paths = None
    if path:
        changed = [change.path for change in changes]
        require_a_match(row.run, path, [*changed, *state.work.touched])
        paths = list(matching(path).match_files(changed))
    patch = views.patch(state, history, old, new, *(["--stat"] if stat else ["-p", "--binary"]), paths=paths)
    caveats = [] if turn else [views.unsaved(state)]
    if not stat:
        shown = state.work.touched if paths is None else state.work.touched.intersection(paths)
        caveats.append(base_caveat(state, [change for change in changes if change.path in shown]))
    for caveat in filter(None, caveats):
        console(stderr=True).print(styled((caveat, "yellow")), soft_wrap=True)
    if stat:  # git quotes the control characters of ASCII in a name, and no others
        patch = "\n".join(map(escaped, patch.decode(errors="backslashreplace").split("\n"))).encode()
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(patch)
        return
    for line in harmless(patch.decode(errors="replace")).splitlines():
        typer.secho(line, fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]), bold=line.startswith("diff "))


def log(
    run: RunId = None,
    verbose: Verbose = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print every event, one JSON object a line.")] = False,
) -> None:
    """Print what happened in a run."""
    from signoff.ui.cli.lines import describe

    store, row = find_run(run)
    out = console()
    for at, event in store.events(row.run):
        if as_json:
            print(json.dumps({"at": at, **event.model_dump()}))
        elif text := describe(event, at, verbose=verbose):
            for line in text.split():
                out.print(styled((time.strftime("%H:%M:%S ", time.localtime(at)), "dim")) + line, soft_wrap=True)


def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or its start.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Copy out a run's reports, its log and each turn's files."""
    from signoff.supervisor.reports.export import export

    store, row = find_run(run)
    export(store, row.run, folder)
    console().print(styled(f"Exported run {row.run}. Start with {folder / 'report.md'}"))


def prune(
    runs: Annotated[list[str] | None, typer.Argument(metavar="RUN", help="The default is every old run.")] = None,
    older_than: Annotated[str, typer.Option(metavar="TIME", help="What counts as old.")] = "30d",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
) -> None:
    """Delete runs, with their logs, snapshots and copies. Your project's files are not touched."""
    from signoff.supervisor.actions import prune

    try:
        age = TypeAdapter(Seconds).validate_python(older_than)
    except ValidationError:
        raise InputError(
            f"--older-than is “{older_than}”, but must be a time above zero, such as 12h or 30d."
        ) from None
    store, out = open_store(), console()
    rows = [store.find(run) for run in runs] if runs else prune.older_than(store, age)
    if not dry_run:
        prune.prune(store, rows)
    for row in rows:
        out.print(styled(f"{row.run}  {row.status:<12}{row.title}"))
    out.print(f"{'Would delete' if dry_run else 'Deleted'} {count(len(rows), 'run')}.")
