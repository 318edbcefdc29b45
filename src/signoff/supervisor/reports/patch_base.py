"""Whether the files that a patch starts from are those of a commit."""

from pathlib import Path

from signoff.core.state import State
from signoff.core.text import some
from signoff.workspace.commits import committed
from signoff.workspace.git import ask_repository, repository_path
from signoff.workspace.history import Change

_COMMITS_SEARCHED = 20
_PATHS_NAMED = 200


def base_caveat(state: State, changes: list[Change]) -> str:
    """A warning for a patch of these changes, if it may not apply to a clean checkout. Otherwise it is empty."""
    root = Path(state.workspace)
    if not changes or state.remote or not root.is_dir():
        return ""
    if not repository_path(root, "--git-dir"):
        return "The base of this patch is not a commit, since the folder is not in a git repository."
    if not any(change.old for change in changes):
        return ""  # it only adds files
    origin = state.branch or state.assignment
    tip = origin.commit if origin else "HEAD"
    # The work may have been committed since, so earlier versions of its files count too.
    paths = (f":(literal){change.path}" for change in changes[:_PATHS_NAMED])
    listed = ask_repository(root, "rev-list", "--parents", f"--max-count={_COMMITS_SEARCHED}", tip, "--", *paths)
    nearest = None
    for commit in dict.fromkeys([tip, *listed.decode().split()]):
        differing = _differing(changes, {path: blob.id for path, blob in committed(root, commit).items()})
        if nearest is None or len(differing) < len(nearest):
            nearest = differing
        if not nearest:
            return ""
    return (
        f"The base of this patch is not a commit: it starts from uncommitted versions of {some(nearest or ())}. "
        "It may not apply to a clean checkout."
    )


def _differing(changes: list[Change], blobs: dict[str, str]) -> list[str]:
    return [change.path for change in changes if blobs.get(change.path) != (change.old.id if change.old else None)]
