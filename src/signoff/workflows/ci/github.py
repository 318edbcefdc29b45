"""Finds the base of the change that a GitHub Actions job was started for, and fetches it if the checkout lacks it."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from signoff.core.errors import InputError
from signoff.core.record import Record
from signoff.core.text import one_line
from signoff.workspace.commits import commit_of, parents_of
from signoff.workspace.git import GitError, ask_repository, run_git

_COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class _Commit(Record):
    sha: str


class _PullRequest(Record):
    base: _Commit
    head: _Commit


class _MergeGroup(Record):
    base_sha: str


class _RepositoryOfEvent(Record):
    default_branch: str = ""


class _GitHubEvent(Record):
    """The part of an event's payload that says where the change starts."""

    pull_request: _PullRequest | None = None
    merge_group: _MergeGroup | None = None
    repository: _RepositoryOfEvent = _RepositoryOfEvent()
    before: str = ""


def is_github(env: Mapping[str, str] = os.environ) -> bool:
    return env.get("GITHUB_ACTIONS") == "true"


def base_on_github(root: Path, env: Mapping[str, str] = os.environ) -> str | None:
    """A commit, or None if the event has no change, as with the first push to a repository."""
    event = _read_event(env)
    if event.pull_request:
        return _base_of_a_pull_request(root, event.pull_request)
    if event.merge_group:
        return _with_history(root, _checked(event.merge_group.base_sha))
    default = event.repository.default_branch
    # Compared with the push before, a branch would turn green by one more push after a refused one.
    if default and env.get("GITHUB_REF") != f"refs/heads/{default}":
        return _with_history(root, f"refs/heads/{default}", known_as=f"refs/remotes/origin/{default}")
    if event.before.strip("0"):
        return _with_history(root, _checked(event.before))
    return None


def _read_event(env: Mapping[str, str]) -> _GitHubEvent:
    try:
        return _GitHubEvent.model_validate(json.loads(Path(env.get("GITHUB_EVENT_PATH", "")).read_bytes()))
    except (OSError, ValueError):
        raise InputError("GITHUB_EVENT_PATH names no event that can be read. Name the base yourself.") from None


def _base_of_a_pull_request(root: Path, request: _PullRequest) -> str:
    parents = parents_of(root, "HEAD")
    if parents[1:] == [request.head.sha]:  # GitHub's trial merge, whose base may be newer than the event's
        return commit_of(root, parents[0]) or _fetch(root, parents[0], "--depth=1")
    if commit_of(root, "HEAD") != request.head.sha:
        raise InputError(
            "The checkout is not the pull request's. Use the event `pull_request`, and commit nothing before this step."
        )
    return _with_history(root, _checked(request.base.sha))


def _with_history(root: Path, ref: str, known_as: str = "") -> str:
    """The commit of `ref`, with enough history to tell where HEAD has left it."""
    commit = commit_of(root, known_as or ref)
    if commit and ask_repository(root, "merge-base", commit, "HEAD"):
        return commit
    if ask_repository(root, "rev-parse", "--is-shallow-repository").strip() == b"true":
        return _fetch(root, ref, "--unshallow")
    return commit or _fetch(root, ref)


def _fetch(root: Path, ref: str, *options: str) -> str:
    try:
        run_git("fetch", "--quiet", "--no-tags", *options, "origin", ref, cwd=root, env={"GIT_TERMINAL_PROMPT": "0"})
    except GitError as error:
        raise InputError(
            f"The base, {ref}, is not in the checkout, and {one_line(str(error), 300).rstrip('.')}. "
            "Give actions/checkout `fetch-depth: 0`, or name the base yourself."
        ) from None
    return commit_of(root, "FETCH_HEAD")


def _checked(commit: str) -> str:
    if not _COMMIT_ID.fullmatch(commit):
        raise InputError(f"The event names “{one_line(commit)}” as its base, which is no commit's id.")
    return commit
