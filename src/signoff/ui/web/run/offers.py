"""What can be done to a run right now. A control is on the page only while it can work."""

from dataclasses import dataclass
from pathlib import Path

from signoff.core.state import State
from signoff.store.log import RunRow, Store
from signoff.supervisor.actions.commit import why_no_commit
from signoff.supervisor.followup import why_no_followup
from signoff.supervisor.reports import views
from signoff.supervisor.reports.whereabouts import Whereabouts
from signoff.workflows.pull_request import why_no_pull_request
from signoff.workspace.commits import uncommitted
from signoff.workspace.git import repository_path


@dataclass(frozen=True)
class Offers:
    approve: bool = False
    resume: bool = False
    write: bool = False
    """The user's folder can be written for this run, as it must be to apply, undo, restore or commit."""
    apply: bool = False
    undo: bool = False
    take_back: bool = False
    restore: bool = False
    commit: bool = False
    pull_request: bool = False
    follow_up: bool = False
    other_run: str = ""
    """The run that is at work in the folder, and so keeps this one from writing there."""


def offers(store: Store, row: RunRow, state: State, where: Whereabouts) -> Offers:
    """This asks git about the user's repository, and so blocks."""
    if row.is_live:
        return Offers()
    root = Path(row.workspace)
    has_folder = store.is_here(row) and root.is_dir()
    resume = state.has_agent and row.status != "done" and not state.parent and (has_folder or bool(state.remote))
    approve = resume and views.awaits_approval(state) and not where.is_withdrawn
    if not has_folder or state.mode == "verify":
        return Offers(approve=approve, resume=resume)
    other_run = _run_at_work(store, root, state.parent)
    write = not other_run
    is_own = write and not state.parent
    has_git = bool(where.written or state.commit) and bool(repository_path(root, "--git-dir"))
    is_proposed = bool(state.published and state.published.form == "pull request")
    return Offers(
        approve=approve,
        resume=resume,
        write=write,
        apply=write and not where.conflicts and (bool(where.missing) or where.place == "another version"),
        undo=is_own and where.can_be_undone,
        take_back=is_own and bool(where.take_back),
        restore=is_own,
        commit=is_own and has_git and not why_no_commit(row, state) and _awaits_a_commit(root, state, where),
        pull_request=(write or bool(state.branch))
        and has_git
        and not is_proposed
        and not why_no_pull_request(row, state),
        follow_up=not why_no_followup(row, state, where),
        other_run=other_run,
    )


def _run_at_work(store: Store, root: Path, parent: str | None) -> str:
    for row in store.runs_here():
        other = Path(row.workspace)
        if row.status != "running" or row.parent or not (other.is_relative_to(root) or root.is_relative_to(other)):
            continue
        if row.run == parent or not store.state(row.run).branch:
            return row.run
    return ""


def _awaits_a_commit(root: Path, state: State, where: Whereabouts) -> bool:
    """Edits that follow the run's own commit are the user's to commit."""
    waiting = where.written & uncommitted(root)
    return any(not state.commit or where.files.get(path) == "in" for path in waiting)
