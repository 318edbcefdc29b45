"""Turns a list of files into a git tree, hashing only those that may have changed."""

import os
import stat
import time
from pathlib import Path

from signoff.workspace.git import Git, join_paths, split_paths
from signoff.workspace.scan import CLOCK_SLACK_NS


def usual_mode(mode: int, umask: int) -> int:
    """The mode that git, or mkdir, would give a file back."""
    return (0o777 if mode & stat.S_IXUSR else 0o666) & ~umask


class Index:
    """It starts empty in each process, so it inherits neither a stale lock nor a stale belief."""

    def __init__(self, git: Git, root: Path, file: Path, size_limit: int, umask: int) -> None:
        self._git = git
        self._root = root
        self._file = file
        self._size_limit = size_limit
        self._umask = umask
        self.modes: dict[str, int] = {}
        """Files with a mode that git cannot store."""
        self.unstored: set[str] = set()
        self.reset()

    def reset(self) -> None:
        self._stored: set[str] = set()
        self._fresh: dict[str, tuple[int, int] | None] = {}
        self._tree = ""
        self.modes.clear()
        for leftover in (self._file, Path(f"{self._file}.lock")):
            leftover.unlink(missing_ok=True)

    def update(self, paths: list[str]) -> str:
        present = set(paths)
        gone = self._stored - present
        edited = (self._edited() | self._edited_unnoticed()) - gone
        self.unstored = set()
        for path in gone:
            self.modes.pop(path, None)
            self._fresh.pop(path, None)
        to_hash = [path for path in sorted(edited | (present - self._stored)) if self._admit(path)]
        # An edited file leaves the index first, or git might trust its time stamp once more.
        if dropped := gone | edited:
            self._update("--force-remove", paths=sorted(dropped))
        if to_hash:
            self._update("--add", "--remove", "--replace", paths=to_hash)
        if dropped or to_hash or not self._tree:
            self._stored -= dropped
            self._stored.update(to_hash)
            self._tree = self._git.object_id("write-tree", index=self._file)
        return self._tree

    def _update(self, *options: str, paths: list[str]) -> None:
        self._git("update-index", *options, "-z", "--stdin", stdin=join_paths(paths), index=self._file, at=self._root)

    def _edited(self) -> set[str]:
        if not self._stored:
            return set()
        return set(split_paths(self._git("diff-files", "--name-only", "-z", index=self._file, at=self._root)))

    def _edited_unnoticed(self) -> set[str]:
        """Git compares whole seconds, so it misses an edit in the second of the last one, if the size holds."""
        edited = set()
        settled = time.time_ns() - CLOCK_SLACK_NS
        for path, stamp in list(self._fresh.items()):
            status = self._status(path)
            if not status or stamp != (status.st_ctime_ns, status.st_ino):
                edited.add(path)
            elif status.st_ctime_ns < settled:
                del self._fresh[path]
        return edited

    def _admit(self, path: str) -> bool:
        self.modes.pop(path, None)
        self._fresh.pop(path, None)
        status = self._status(path)
        if not status:
            return False
        if stat.S_ISREG(status.st_mode):
            if status.st_size > self._size_limit or not os.access(self._root / path, os.R_OK):
                self.unstored.add(path)
                return False
            mode = stat.S_IMODE(status.st_mode)
            if mode != usual_mode(mode, self._umask) and os.name != "nt":
                self.modes[path] = mode
        self._remember_if_fresh(path, status)
        return True

    def _remember_if_fresh(self, path: str, status: os.stat_result) -> None:
        age = time.time_ns() - status.st_ctime_ns
        if age < CLOCK_SLACK_NS:
            # Within one tick of the kernel's clock, or with whole-second stamps, even nanoseconds prove nothing.
            certain = age > 20_000_000 and status.st_ctime_ns % 1_000_000_000
            self._fresh[path] = (status.st_ctime_ns, status.st_ino) if certain else None

    def _status(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(self._root / path)
        except OSError:
            return None
