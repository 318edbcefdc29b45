"""Tells whether a folder has a change, by reading the changed files and no others. It writes nothing there."""

import hashlib
import os
import stat
import time
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from signoff.workspace.git import Git, GitError
from signoff.workspace.history import LARGEST_CONTENT, Blob, Change, History
from signoff.workspace.scan import CLOCK_SLACK_NS

Presence = Literal["in", "in, with edits", "out", "in conflict", "unclear"]
"""In a conflict, other edits overlap the change, so that it could not be merged in."""
_REMEMBERED = 20_000


def blob_on_disk(file: Path) -> Blob | None:
    """What a snapshot would hold for this path. Raises OSError if the file cannot be read."""
    try:
        status = file.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(status.st_mode):
        target = os.fsencode(os.readlink(file))
        return Blob("120000", hashlib.sha1(b"blob %d\0%b" % (len(target), target)).hexdigest())
    if not stat.S_ISREG(status.st_mode):
        return None
    # A file that has just been written can be written again with the same time stamp.
    is_fresh = time.time_ns() - status.st_ctime_ns < CLOCK_SLACK_NS
    read = _content_id.__wrapped__ if is_fresh else _content_id
    mode = "100755" if status.st_mode & stat.S_IXUSR else "100644"
    return Blob(mode, read(file, status.st_size, (status.st_ino, status.st_ctime_ns, status.st_mtime_ns)))


@lru_cache(_REMEMBERED)
def _content_id(file: Path, size: int, _stamp: object) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.sha1(b"blob %d\0" % size)).hexdigest()


def presence(history: History, root: Path, change: Change) -> Presence:
    """Whether a file has a change."""
    file = root / change.path
    found = blob_on_disk(file)
    if found == change.new:
        return "in"
    if found == change.old:
        return "out"
    if not found:
        return "in conflict"
    if change.new and found.id == change.new.id:
        return "in"  # not every filesystem keeps a mode
    if change.old and found.id == change.old.id:
        return "out"
    if not change.old or not change.new or found.mode == "120000":
        return "in conflict"
    if file.stat().st_size > LARGEST_CONTENT:
        return "unclear"
    return _by_merging(history.git.folder, file, (change.old, change.new), found)


@lru_cache(_REMEMBERED)
def _by_merging(store: Path, file: Path, change: tuple[Blob, Blob], _found: Blob) -> Presence:
    """A file has a change if to merge that in leaves it as it is, and lacks it if to take it out does."""
    git, content = Git(store), file.read_bytes()
    with TemporaryDirectory(dir=store) as scratch:
        present, old, new = (Path(scratch, name) for name in ("present", "old", "new"))
        present.write_bytes(content)
        old.write_bytes(git("cat-file", "blob", change[0].id))
        new.write_bytes(git("cat-file", "blob", change[1].id))

        def merged(base: Path, other: Path) -> bytes | None:
            try:
                return git("merge-file", "--stdout", str(present), str(base), str(other))
            except GitError:  # a conflict, or a binary file
                return None

        with_the_change = merged(old, new)
        if with_the_change is None:
            return "in conflict"
        if with_the_change == content:
            return "in, with edits"
        return "out" if merged(new, old) == content else "unclear"
