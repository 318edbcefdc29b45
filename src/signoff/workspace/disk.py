"""Notices a full disk before the agent works on it, and keeps room to say so."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from signoff.config.home import Home
from signoff.core.errors import SignoffError

LEAST_FREE = 2 * 1024 * 1024


def fullness(*folders: Path) -> str | None:
    for folder in folders:
        with suppress(OSError):
            usage = shutil.disk_usage(folder)
            if usage.total and usage.free < LEAST_FREE:  # some network filesystems report zeros
                return f"The disk that holds {folder} is full. Make room, as with `signoff prune`, and resume the run."
    return None


def require_room(*folders: Path) -> None:
    if problem := fullness(*folders):
        raise SignoffError(problem)


class Reserve:
    """A file that holds room on the disk for a step that must not fail for lack of it."""

    def __init__(self, file: Path, size: int) -> None:
        self._file = file
        self._size = size

    def hold(self) -> None:
        """Takes as much of its size as the disk still has."""
        with suppress(OSError):
            if not self._file.exists() or self._file.stat().st_size < self._size:
                self._file.parent.mkdir(parents=True, exist_ok=True)
                self._file.write_bytes(os.urandom(self._size))  # zeros could be compressed away

    def release(self) -> None:
        with suppress(OSError):
            self._file.unlink()

    @contextmanager
    def held(self) -> Iterator[None]:
        self.hold()
        try:
            yield
        finally:
            self.release()


def room_to_end(scratch: Path) -> Reserve:
    """The reserve for a run's last events and its reports."""
    return Reserve(scratch / "room-to-end", 1024 * 1024)


def room_to_save(scratch: Path) -> Reserve:
    """The reserve for a run's last checkpoint, which may be large and use up all that it gets."""
    return Reserve(scratch / "room-to-save", 512 * 1024)


def room_to_prune(home: Home) -> Reserve:
    """Deleting from the log writes to it first. This one stays between runs."""
    return Reserve(home.state / "room-to-prune", 512 * 1024)
