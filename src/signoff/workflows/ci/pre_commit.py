"""What the pre-commit framework tells a hook, and what it does to the hook's environment."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from signoff.core.errors import InputError
from signoff.workspace.commits import commit_of

_SET_BY_GIT_FOR_A_HOOK = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_PREFIX")


def is_pre_commit(env: Mapping[str, str] = os.environ) -> bool:
    return env.get("PRE_COMMIT") == "1"


def base_in_pre_commit(root: Path, env: Mapping[str, str] = os.environ) -> str | None:
    """Where a push starts, or HEAD for a commit. It is None for the first push to a repository."""
    pushed = env.get("PRE_COMMIT_TO_REF") or env.get("PRE_COMMIT_LOCAL_BRANCH")
    if not pushed:
        return "HEAD"
    if commit_of(root, pushed) != commit_of(root, "HEAD"):
        name = env.get("PRE_COMMIT_LOCAL_BRANCH") or pushed
        raise InputError(f"Signoff reviews the files in your folder, and those are not of {name}. Check it out first.")
    return env.get("PRE_COMMIT_FROM_REF")


def restore_the_users_environment() -> None:
    """Or the checks would run in the Python that pre-commit has made for Signoff, and on the user's own git index."""
    for name in _SET_BY_GIT_FOR_A_HOOK:
        os.environ.pop(name, None)
    own = Path(sys.prefix)
    if own.name.startswith("py_env-"):
        folders = os.environ.get("PATH", "").split(os.pathsep)
        os.environ["PATH"] = os.pathsep.join(folder for folder in folders if Path(folder).parent != own)
        os.environ.pop("VIRTUAL_ENV", None)
