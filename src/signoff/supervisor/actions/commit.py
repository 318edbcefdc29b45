"""Commits a run's files in the user's repository, as the user would: with their identity, hooks and signing."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from signoff.config.secrets import secrets_of
from signoff.core.errors import InputError, SignoffError
from signoff.core.events import Published
from signoff.core.state import State
from signoff.core.text import clip, some
from signoff.store.log import RunRow, Store
from signoff.supervisor.actions.folder import folder_of
from signoff.supervisor.followup import lineage
from signoff.supervisor.landing import caveats, head_or_empty, uncommitted_work
from signoff.supervisor.reports.commit_message import commit_message
from signoff.workspace.commits import commit_of
from signoff.workspace.git import ask_repository, join_paths, repository_path, split_paths
from signoff.workspace.repository import Repository


@dataclass(frozen=True)
class Commit:
    id: str
    paths: list[str]
    caveat: str
    """Why the evidence does not hold for just this commit, or what else the commit holds."""


def why_no_commit(row: RunRow, state: State) -> str | None:
    """Why this run has nothing to commit, or None if it may have."""
    if row.is_live:
        return f"Run {row.run} is still {row.status}."
    if state.parent:
        return f"Run {row.run} is part of run {state.parent}. Commit that one."
    if state.mode == "verify" or not state.work.changed:
        return f"Run {row.run} changed nothing."
    if state.work.in_folder.tree == state.work.start.tree:
        if state.published and state.published.form != "comment":
            return f"The work of run {row.run} is committed already: {state.published.form} {state.published.where}."
        return f"The work of run {row.run} is not in your folder. Apply it first."
    return None


def commit(store: Store, row: RunRow, message: str | None = None) -> Commit:
    """Commit the run's files as the folder has them, with those of the runs that it follows up."""
    if why := why_no_commit(row, store.state(row.run)):
        raise InputError(why)
    if message is not None and not message.strip():
        raise InputError("The message is empty.")
    with folder_of(store, row.run) as (log, folder):
        root = folder.root
        if not repository_path(root, "--git-dir"):
            raise InputError(f"{root} is not in a git repository.")
        repository = Repository(root)
        work = uncommitted_work(log, repository)
        if not work.paths:
            raise InputError(
                f"There is nothing to commit: the files of run {row.run} are as your last commit has them."
            )
        blobs = folder.history.blobs(folder.snapshot())
        tree = repository.tree(
            folder.history, {path: blobs.get(path) for path in work.paths}, head_or_empty(repository)
        )
        runs = lineage(store, row.run)
        text = message or commit_message(
            work.runs, signed_off=row.status == "done", caveat=caveats(log, repository, runs, tree)
        )
        _commit_only(root, work.paths, secrets_of(root, None).text(text))
        made = commit_of(root, "HEAD")
        log.record(Published(form="commit", where=made, commit=made))
        caveat = caveats(log, repository, runs, made)  # a hook may have changed the files
    if work.with_users_edits:
        caveat += f" The commit also holds your own earlier edits to {some(work.with_users_edits, 20)}."
    return Commit(made, work.paths, caveat.strip())


def _commit_only(root: Path, paths: list[str], message: str) -> None:
    """What else the user has staged stays staged. If git or a hook refuses, the index is as it was."""
    tracked = {*split_paths(ask_repository(root, "ls-files", "-z"))}
    new = [path for path in paths if path not in tracked and os.path.lexists(root / path)]
    if new:
        _git(root, new, "add", "--intent-to-add", "--force")
    try:
        _git(root, paths, "commit", "--only", "--cleanup=whitespace", f"--message={message}")
    except BaseException:
        if new:
            _git(root, new, "rm", "--cached", "--quiet", "--force")
        raise
    _git(root, paths, "reset", "--quiet")  # or the index would undo what a formatter's hook has put into the commit


def _git(root: Path, paths: list[str], *arguments: str) -> None:
    """Run git with the user's whole environment and their terminal, where a signing key may ask for its passphrase."""
    done = subprocess.run(
        ["git", *arguments, "--pathspec-from-file=-", "--pathspec-file-nul"], cwd=root, check=False,
        input=join_paths(f":(literal){path}" for path in paths), stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )  # fmt: skip
    if done.returncode:
        output = clip(done.stdout.decode(errors="replace").strip(), 4000)
        raise SignoffError(f"Nothing was committed, since git or one of your hooks refused:\n{output}")
