"""Prepares the review of a change that its author may have tuned for the review."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from signoff.config.home import Home
from signoff.config.layers import WORKSPACE_FILE
from signoff.core.errors import InputError
from signoff.supervisor.prepare import Job
from signoff.workflows.ci.github import base_on_github, is_github
from signoff.workflows.ci.pre_commit import base_in_pre_commit, is_pre_commit, restore_the_users_environment
from signoff.workflows.verify import prepare_verification
from signoff.workspace.commits import branch_point, checked_out, commit_of, committed
from signoff.workspace.git import ask_repository, repository_path


def prepare_ci(
    home: Home, root: Path, ref: str | None, protocol_file: Path | None, checks: Sequence[str], flags: Mapping[str, Any]
) -> Job:
    if not commit_of(root, "HEAD"):
        raise InputError(f"{root} is in no git repository, or that has no commit yet. Check the project out first.")
    if is_pre_commit():
        restore_the_users_environment()
    ref = ref or _base_from_the_caller(root)
    base = branch_point(root, ref or "HEAD")
    with _as_in_the_base(root, base, protocol_file) as original:
        job = prepare_verification(home, root, base, original, checks, flags)
    warnings = list(job.warnings)
    if not ref:
        warnings.append("There is no earlier commit to compare with, so the checks ran and no change was reviewed.")
    if protocol_file and _has_changed(root, base, root / protocol_file):
        warnings.append(f"The change edits {protocol_file}. Its checks were taken from the base.")
    if _has_changed(root, base, root / WORKSPACE_FILE):
        warnings.append(f"The change edits {WORKSPACE_FILE}, which this review does not read.")
    return replace(job, warnings=warnings)


def _base_from_the_caller(root: Path) -> str | None:
    # In a job, pre-commit knows the change only if it was given a range of commits.
    if is_github() and "PRE_COMMIT_FROM_REF" not in os.environ:
        return base_on_github(root)
    if is_pre_commit():
        return base_in_pre_commit(root)
    raise InputError("Only GitHub Actions and pre-commit tell Signoff the base. Elsewhere, name it with --base.")


@contextmanager
def _as_in_the_base(root: Path, base: str, file: Path | None) -> Iterator[Path | None]:
    """The base's version of a file. One outside the repository is no part of the change, and is taken as it is."""
    top = repository_path(root, "--show-toplevel")
    path = Path(os.path.normpath(root / (file or "")))  # the change may have put a link on the way, so none is followed
    if not file or not top or not path.is_relative_to(top):
        yield file and path
        return
    name = path.relative_to(top).as_posix()
    blob = committed(top, base).get(name)
    if not blob or not blob.mode.startswith("100"):
        raise InputError(
            f"{file} is no file in the base, and a change cannot bring its own protocol. Merge that first."
        )
    with checked_out(top, base, [name]) as folder:
        yield folder / name


def _has_changed(root: Path, base: str, file: Path) -> bool:
    return bool(ask_repository(root, "diff", "--name-only", base, "--", f":(literal){file}"))
