"""A run whose signed-off work goes to a branch. It starts from a commit, and never writes the user's files or index."""

import os
from dataclasses import replace
from pathlib import Path

from signoff.config.settings import Settings
from signoff.core.endings import Stop
from signoff.core.errors import InputError, SignoffError
from signoff.core.events import Published, Snapshot
from signoff.core.origin import Branch
from signoff.core.text import some
from signoff.store.log import RunLog, Store
from signoff.supervisor.prepare import PROTOCOL_FILE, Job
from signoff.supervisor.reports.commit_message import commit_message
from signoff.workspace.commits import as_committed, commit_of, uncommitted
from signoff.workspace.git import GitError, ask_repository, prefix_in_repository
from signoff.workspace.history import History
from signoff.workspace.repository import Repository
from signoff.workspace.workspace import Workspace


def on_a_new_branch(job: Job, name: str) -> Job:
    """The job for `run --branch`. Raises InputError unless the branch could be made now."""
    root = job.root
    if job.remote:
        raise InputError("A run on a git URL pushes a branch of its own, and takes no --branch.")
    checked_branch_settings(job.settings)
    if not (head := commit_of(root, "HEAD")):
        raise InputError(f"--branch starts from your last commit, and {root} has none.")
    if (
        name.startswith("-")
        or name == "HEAD"
        or not Repository(root).succeeds("check-ref-format", f"refs/heads/{name}")
    ):
        raise InputError(f"“{name}” cannot be the name of a branch.")
    for other in ask_repository(root, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines():
        taken = os.fsdecode(other)
        if f"{name}/".startswith(f"{taken}/") or taken.startswith(f"{name}/"):
            raise InputError(
                f"There is a branch {taken} already. Choose another name, or follow up the run that made it."
            )
    store = Store(job.home)
    for row in store.runs_here():
        if (
            row.is_live
            and row.workspace == str(root)
            and (theirs := store.state(row.run).branch)
            and theirs.name == name
        ):
            raise InputError(f"Run {row.run} is already at work on the branch {name}. Choose another name.")
    warnings = list(job.warnings)
    if left_out := sorted(uncommitted(root) - {PROTOCOL_FILE}):
        warnings.append(f"The run starts from your last commit, without your changes to {some(left_out)}.")
    return replace(job, branch=Branch(name=name, commit=head), warnings=warnings)


def checked_branch_settings(settings: Settings) -> None:
    for name in ("in_place", "allow_git", "occam"):
        if getattr(settings, name):
            raise InputError(f"A run on a branch cannot have --{name.replace('_', '-')}.")


def tip_of(root: Path, branch: str) -> str:
    return commit_of(root, f"refs/heads/{branch}")


def checked_out_in(root: Path, branch: str) -> Path | None:
    """The place that matches `root` in the working tree that has this branch checked out, if one has."""
    prefix = prefix_in_repository(root)
    for record in os.fsdecode(ask_repository(root, "worktree", "list", "--porcelain")).split("\n\n"):
        lines = record.split("\n")
        if f"branch refs/heads/{branch}" in lines:
            return Path(lines[0].removeprefix("worktree "), prefix).resolve()
    return None


def start_from_the_commit(run: str, root: Path, branch: Branch, copy: Workspace) -> Snapshot:
    """Make the run's copy what the commit has, so that the evidence holds for the branch."""
    copy.restore(copy.snapshot(), as_committed(run, root, branch.commit, copy), lambda _: True)
    return copy.snapshot()


def commit_to_the_branch(log: RunLog, root: Path, stop: Stop) -> Stop:
    """Commit signed-off work, and move the branch to it. After a crash, doing this again changes nothing."""
    state = log.state
    branch = state.branch
    if not branch or state.assignment or stop.status != "done" or not state.work.changed:
        return stop
    repository = Repository(root)
    message = log.redactor.text(commit_message([(log.run, state)], signed_off=True))
    change = (state.work.start, state.work.latest)
    commit = repository.commit(History(log.store.home, root), change, branch.commit, message, state.clock.started_at)
    if tip_of(root, branch.name) != commit:
        if place := checked_out_in(root, branch.name):
            raise SignoffError(
                f"The work is signed off, but {branch.name} is checked out in {place}. Leave it, and resume."
            )
        try:
            repository.git("update-ref", f"refs/heads/{branch.name}", commit, branch.commit if branch.exists else "")
        except GitError:
            raise SignoffError(
                f"The work is signed off as commit {commit[:10]}, but someone else has moved the branch {branch.name}. "
                f"`git branch NAME {commit[:10]}` puts it on another."
            ) from None
    log.record(Published(form="branch", where=branch.name, commit=commit))
    return stop.with_remark(f"It is on the branch {branch.name}.")
