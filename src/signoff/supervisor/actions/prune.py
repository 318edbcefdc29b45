"""Deletes old runs, with their snapshots."""

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from signoff.config.files import remove_folder
from signoff.config.notify_addresses import forget_addresses
from signoff.core.errors import InputError
from signoff.store.log import RunRow, Store
from signoff.workspace import disk
from signoff.workspace.history import History
from signoff.workspace.lock import claim
from signoff.workspace.swap import recover


def older_than(store: Store, seconds: float) -> list[RunRow]:
    """The runs that are old enough to prune.

    Runs in a folder where one is active wait for another time, since they share its snapshots.
    """
    rows = [row for row in store.runs() if store.is_here(row) or not row.machine]
    busy = {row.workspace for row in rows if row.is_live}
    return [
        row for row in rows if row.started_at < time.time() - seconds and row.workspace not in busy and not row.parent
    ]


def prune(store: Store, rows: Sequence[RunRow]) -> None:
    by_workspace = defaultdict(list)
    chosen = {row.run for row in rows}
    if part := next((row for row in rows if row.parent and row.parent not in chosen), None):
        raise InputError(f"Run {part.run} is part of run {part.parent}, and is deleted with that.")
    if live := next((row for row in rows if row.is_live), None):
        raise InputError(f"Run {live.run} is already active. Cancel it first.")
    workspaces = {row.workspace for row in rows if row.machine}
    for row in store.runs():
        if row.status == "running" and row.workspace in workspaces:  # they share their snapshots
            raise InputError(f"Run {row.run} is already active in {row.workspace}. Prune once it has ended.")
        if not chosen.isdisjoint([row.run, row.parent]):
            by_workspace[store.folder(row)].append(row.run)
    reserve = disk.room_to_prune(store.home)
    reserve.release()
    try:
        for workspace, runs in by_workspace.items():
            with claim(store.home, workspace):
                _delete(store, workspace, runs)
    finally:
        if store.runs():
            reserve.hold()


def _delete(store: Store, workspace: Path, runs: list[str]) -> None:
    """The files go first: on a full disk that makes the room which the log and git need in order to shrink."""
    home = store.home
    history = History(store.home, workspace)
    for run in runs:
        for folder in (home.scratch(run), home.fork(run), home.run_folder(run)):
            remove_folder(folder)
        forget_addresses(home, run)
    recover(history, workspace)
    git = history.git
    if git.folder.exists() and any(row.workspace == str(workspace) for row in store.runs_here() if row.run not in runs):
        git.forget(runs)
    else:
        remove_folder(git.folder)
    for run in runs:
        store.delete(run)
    if git.folder.exists():
        git.repack()
