"""Runs git, either on our private store or, only to read or to fetch, on the user's repository."""

import os
import shutil
import subprocess
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from signoff.config.files import remove_folder
from signoff.core.errors import SignoffError

# Neither the user's settings nor the project's attributes may change the bytes that we store and restore.
_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding !diff\n"
_CONFIG = f"""\
[core]
repositoryformatversion = 0
bare = false
filemode = {"false" if os.name == "nt" else "true"}
excludesFile = /dev/null
attributesFile = /dev/null
looseCompression = 1
protectNTFS = {"true" if os.name == "nt" else "false"}
longpaths = true
quotePath = false
[gc]
auto = 0
"""
_ROOM_FOR_AN_INDEX = 1024 * 1024


class GitError(SignoffError):
    pass


def run_git(*arguments: str, cwd: Path, env: Mapping[str, str], stdin: bytes = b"") -> bytes:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        # In a session of its own, so that Ctrl-C does not break off a checkpoint.
        done = subprocess.run(
            ["git", *arguments], cwd=cwd, env=inherited | dict(env), input=stdin,
            capture_output=True, start_new_session=True, check=False,
        )  # fmt: skip
    except FileNotFoundError:
        missing = "git is not installed, or not on PATH" if cwd.is_dir() else f"{cwd} is gone"
        raise GitError(f"Snapshots cannot be taken: {missing}.") from None
    if done.returncode:
        raise GitError(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def ask_repository(folder: Path, *arguments: str) -> bytes:
    """A read-only question to the user's repository. The answer is empty when there is none."""
    try:
        return run_git("-c", "core.fsmonitor=false", *arguments, cwd=folder, env={"GIT_OPTIONAL_LOCKS": "0"})
    except GitError:
        return b""


def repository_path(folder: Path, *question: str) -> Path | None:
    answer = os.fsdecode(ask_repository(folder, "rev-parse", *question)).removesuffix("\n")
    return (folder / answer).resolve() if answer else None


def prefix_in_repository(folder: Path) -> str:
    """The folder's path from the top of its repository, with a slash at its end. At the top it is empty."""
    return os.fsdecode(ask_repository(folder, "rev-parse", "--show-prefix")).removesuffix("\n")


def split_paths(output: bytes) -> list[str]:
    return [os.fsdecode(path) for path in output.split(b"\0") if path]


def join_paths(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


class Git:
    """The private store of one workspace."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __call__(self, *arguments: str, stdin: bytes = b"", index: Path | None = None, at: Path | None = None) -> bytes:
        env = {
            "GIT_DIR": str(self.folder),
            "GIT_WORK_TREE": str(at or self.folder),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
            "LC_ALL": "C",
        }
        if index:
            env["GIT_INDEX_FILE"] = str(index)
        return run_git(*arguments, cwd=at or self.folder, env=env, stdin=stdin)

    def object_id(self, *arguments: str, stdin: bytes = b"", index: Path | None = None) -> str:
        return self(*arguments, stdin=stdin, index=index).decode().strip()

    def create(self, workspace: Path) -> None:
        """Create the store if it is missing.

        It is built beside its place and renamed, so a crash leaves no half store.
        """
        if self.folder.exists():
            return
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder.parent.with_suffix(".lock")):  # runs on branches can start at the same moment
            if not self.folder.exists():
                self._create(workspace)

    def _create(self, workspace: Path) -> None:
        draft = self.folder.with_suffix(".new")
        remove_folder(draft)
        for name in ("objects/pack", "refs", "info"):
            (draft / name).mkdir(parents=True)
        (draft / "HEAD").write_text("ref: refs/heads/unused\n")
        (draft / "config").write_text(_CONFIG)
        (draft / "info/attributes").write_text(_ATTRIBUTES)
        _link_packs(workspace, draft / "objects/pack")
        draft.rename(self.folder)

    def keep(self, run: str, tree: str) -> None:
        """Save a tree from garbage collection. A ref written directly leaves no lock behind after a crash."""
        ref = self.folder / "refs/runs" / run / tree
        draft = self.folder / f"ref-{run}-{threading.get_ident()}"  # several copies of a run can take snapshots at once
        ref.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(tree + "\n")
        draft.replace(ref)

    def forget(self, runs: Iterable[str]) -> None:
        """Deletes the loose objects that only these runs kept. It needs no room on the disk."""
        for run in runs:
            remove_folder(self.folder / "refs/runs" / run)
        self("prune", "--expire=now")

    def repack(self) -> None:
        """Deletes the packed objects that no run keeps, if there is room for the copy that this makes of the rest."""
        size = sum(file.stat().st_size for file in (self.folder / "objects").glob("*/*"))
        if shutil.disk_usage(self.folder).free > 2 * size + _ROOM_FOR_AN_INDEX:
            self("repack", "-a", "-d", "-q")


def _link_packs(workspace: Path, target: Path) -> None:
    """The user's packs hold most files already. Unlike alternates, links survive the user's `git gc`."""
    packs = repository_path(workspace, "--git-path", "objects/pack") if (workspace / ".git").exists() else None
    if not packs or ask_repository(workspace, "rev-parse", "--show-object-format").strip() != b"sha1":
        return
    for index in packs.glob("*.idx"):
        with suppress(OSError):  # a pack is only a head start, and without its index git passes it over
            for file in (index.with_suffix(".pack"), index):
                try:
                    os.link(file, target / file.name)
                except OSError:
                    shutil.copyfile(file, target / "copy")
                    (target / "copy").rename(target / file.name)
