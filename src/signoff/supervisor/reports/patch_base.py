"""Whether the files that a patch starts from are those of a commit."""

from pathlib import Path

from signoff.core.state import State
from signoff.core.text import some
from signoff.workspace.git import ask_repository, repository_path
from signoff.workspace.history import Change, listed_blobs

_COMMITS_COMPARED, _COMMITS_READ = 10, 2_000
_PATHS_NAMED = 200


def base_caveat(state: State, changes: list[Change]) -> str:
    """A warning for a patch of these changes, if it may not apply to a clean checkout. Otherwise it is empty."""
    root = Path(state.workspace)
    only_adds_files = not any(change.old for change in changes)
    if only_adds_files or state.remote or not repository_path(root, "--git-dir"):
        return ""
    origin = state.branch or state.assignment
    tip = origin.commit if origin else "HEAD"
    differing = _nearest_difference(root, tip, changes)
    if not differing:
        return ""
    return (
        f"The base of this patch is not a commit: it starts from uncommitted versions of {some(differing)}. "
        "It may not apply to a clean checkout."
    )


def _nearest_difference(root: Path, tip: str, changes: list[Change]) -> list[str]:
    """The files whose old version the closest commit lacks. The work may have been committed since, or long ago."""
    paths = [f":(literal){change.path}" for change in changes] if len(changes) <= _PATHS_NAMED else ["."]

    def difference(commit: str) -> list[str]:
        blobs = listed_blobs(ask_repository(root, "ls-tree", "-r", "-z", commit, "--", *paths))
        ids = {path: blob.id for path, blob in blobs.items()}
        return [change.path for change in changes if ids.get(change.path) != (change.old and change.old.id)]

    if not (nearest := difference(tip)):
        return []
    history = (tip, "--branches", "--", *paths)
    listed = ask_repository(root, "rev-list", "--parents", f"--max-count={_COMMITS_COMPARED}", *history).decode()
    for commit in dict.fromkeys(listed.split()):
        if not (nearest := min(nearest, difference(commit), key=len)):
            return []
    if len(listed.splitlines()) < _COMMITS_COMPARED:
        return nearest
    # Further back, it is enough that each version was committed at some time.
    versions = ask_repository(
        root, "log", "--format=", "--raw", "--no-abbrev", f"--max-count={_COMMITS_READ}", *history
    )
    return [one.path for one in changes if one.path in nearest and one.old and one.old.id.encode() not in versions]
