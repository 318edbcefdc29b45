"""Reads a commit of the user's own repository."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from signoff.core.errors import InputError
from signoff.core.events import Snapshot
from signoff.workspace.git import (
    ask_repository,
    join_paths,
    prefix_in_repository,
    repository_path,
    run_git,
    split_paths,
)
from signoff.workspace.history import Blob, listed_blobs
from signoff.workspace.workspace import Workspace


def branch_point(root: Path, ref: str) -> str:
    """The commit at which HEAD left `ref`. What happened on the base branch since then is not part of the change."""
    if not repository_path(root, "--git-dir"):
        raise InputError(f"{root} is not in a git repository, so it has no {ref}.")
    commit = commit_of(root, ref)
    if not commit:
        raise InputError(f"--base {ref} is no commit of this repository. In a shallow clone, fetch it first.")
    return ask_repository(root, "merge-base", commit, "HEAD").decode().strip() or commit


def commit_of(root: Path, ref: str) -> str:
    """It is empty if the repository has no such commit."""
    return ask_repository(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()


def parents_of(root: Path, commit: str) -> list[str]:
    """They are read from the commit itself, since in a shallow clone git says that it has none."""
    header = ask_repository(root, "cat-file", "commit", commit).partition(b"\n\n")[0].decode(errors="replace")
    return [line.removeprefix("parent ") for line in header.split("\n") if line.startswith("parent ")]


def committed(root: Path, commit: str) -> dict[str, Blob]:
    return listed_blobs(ask_repository(root, "ls-tree", "-r", "-z", commit))


def not_checked_out(root: Path) -> set[str]:
    """The tracked files that a sparse checkout leaves out."""
    return {entry[2:] for entry in split_paths(ask_repository(root, "ls-files", "-z", "-t")) if entry.startswith("S ")}


@contextmanager
def checked_out(root: Path, commit: str, paths: Collection[str], within: Path | None = None) -> Iterator[Path]:
    """Check files of a commit out into a temporary folder.

    The user's git does it, with its line endings and filters.
    """
    with TemporaryDirectory(dir=within) as scratch:
        env = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        folder = Path(scratch, "files")
        git = partial(
            run_git,
            "-c",
            "core.fsmonitor=false",
            "-c",
            "core.splitIndex=false",
            "-c",
            "core.sparseCheckout=false",
            cwd=root,
            env=env,
        )
        git("read-tree", commit)
        git("checkout-index", f"--prefix={folder}/", "-z", "--stdin", stdin=join_paths(paths))
        yield folder / prefix_in_repository(root)


def newly_ignorable(root: Path, commit: str) -> list[str]:
    """The ignored files, if a .gitignore has changed since the commit, and so may be what hides them."""
    listed = partial(ask_repository, root, "ls-files", "-z", "--others", "--exclude-standard")
    changed = ask_repository(root, "diff-index", "--name-only", commit, "--", ":(glob)**/.gitignore")
    ignored = [path for path in split_paths(listed("--ignored", "--directory")) if not path.endswith("/")]
    untracked = [*ignored, *split_paths(listed("--", ":(glob)**/.gitignore"))]
    return ignored if changed or any(path.endswith(".gitignore") for path in untracked) else []


def as_committed(run: str, root: Path, commit: str, workspace: Workspace) -> Snapshot:
    """The workspace as the commit has it. What a sparse checkout or a snapshot leaves out is no deletion."""
    history = workspace.history
    present = workspace.snapshot()
    ours = history.blobs(present)
    left_out = {*not_checked_out(root), *workspace.unstored}
    theirs = {path: blob for path, blob in committed(root, commit).items() if path in ours or path not in left_out}
    nested = workspace.scan.nested
    edits: dict[str, Blob | None] = {path: None for path in ours if path not in theirs and not path.startswith(nested)}
    differing = [path for path, blob in theirs.items() if blob != ours.get(path) and blob.mode != "160000"]
    with checked_out(root, commit, differing, history.git.folder) as folder:
        for path in differing:
            file = folder / path
            content = os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()
            edits[path] = history.store(content, theirs[path].mode)
    return history.edited(run, present, edits)


def uncommitted(root: Path) -> set[str]:
    """The files below `root` that differ from HEAD, staged or not, and those that git neither tracks nor ignores."""
    prefix = prefix_in_repository(root)
    status = ask_repository(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--", ".")
    return {entry[3:].removeprefix(prefix) for entry in split_paths(status)}
