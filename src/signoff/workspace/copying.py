"""Copies files with their modes and times, so that git and build tools take them for unchanged."""

import os
import shutil
import stat
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from signoff.workspace.ignore import CACHE_FOLDERS

_SMALL = 1024 * 1024


def copy_files(source: Path, target: Path, names: Sequence[str]) -> list[str]:
    """Copy regular files and links, but for those that are gone by now. Returns those that cannot be read."""
    for folder in {name.rpartition("/")[0] for name in names}:
        (target / folder).mkdir(parents=True, exist_ok=True)
    halves = (names[: len(names) // 2], names[len(names) // 2 :])
    with ThreadPoolExecutor(len(halves)) as threads:  # more would only wait for the interpreter's lock
        return [name for found in threads.map(partial(_copy_each, source, target), halves) for name in found]


def _copy_each(source: Path, target: Path, names: Sequence[str]) -> list[str]:
    unreadable = []
    for name in names:
        try:
            _copy_file(f"{source}/{name}", f"{target}/{name}")
        except FileNotFoundError:
            continue
        except PermissionError:
            unreadable.append(name)
    return unreadable


def _copy_file(source: str, target: str) -> None:
    """Most files are small, and for those `shutil.copy2` takes three times as long, in system calls that check."""
    status = os.lstat(source)
    if sys.platform != "linux" or not stat.S_ISREG(status.st_mode) or status.st_size > _SMALL:
        shutil.copy2(source, target, follow_symlinks=False)
        return
    original = os.open(source, os.O_RDONLY)
    try:
        copy = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        try:
            while os.sendfile(copy, original, None, _SMALL):
                pass
            os.chmod(copy, stat.S_IMODE(status.st_mode))
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(copy)
    finally:
        os.close(original)


def replace_file(source: Path | None, target: Path) -> None:
    """Make `target` a copy of `source`, or with None remove it."""
    if os.path.lexists(target) and not (target.is_dir() and not target.is_symlink()):
        target.unlink()
    if source and not os.path.lexists(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)


def copy_folder(source: Path, target: Path, skip: Collection[Path] = ()) -> None:
    """Copy a folder, without the caches in it."""
    entries = list(walk(source, skip))
    for name in ["", *(name for name, status in entries if stat.S_ISDIR(status.st_mode))]:
        (target / name).mkdir(parents=True, exist_ok=True)
    copy_files(source, target, list(_files(entries)))


def walk(folder: Path, skip: Collection[Path] = ()) -> Iterator[tuple[str, os.stat_result]]:
    """Every entry below a folder but for caches, by its relative name. No link is followed."""
    waiting = [""]
    skipped = {str(path) for path in skip}
    while waiting:
        prefix = waiting.pop()
        with suppress(OSError), os.scandir(os.path.join(folder, prefix)) as entries:
            for entry in entries:
                if entry.name in CACHE_FOLDERS or entry.path in skipped:
                    continue
                with suppress(FileNotFoundError):
                    yield prefix + entry.name, entry.stat(follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{prefix}{entry.name}/")


def written_since(folder: Path, moment_ns: int) -> list[str]:
    """The files below a folder that were written after a moment. No program can set the change time back."""
    return list(_files((name, status) for name, status in walk(folder) if status.st_ctime_ns > moment_ns))


def size_up_to(folder: Path, most_entries: int, most_bytes: int) -> tuple[int, int] | None:
    """The entries and bytes below a folder, or None as soon as either is over its limit."""
    entries = size = 0
    for _, status in walk(folder):
        entries = entries + 1
        size = size + status.st_size
        if entries > most_entries or size > most_bytes:
            return None
    return entries, size


def _files(entries: Iterable[tuple[str, os.stat_result]]) -> Iterator[str]:
    return (name for name, status in entries if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode))
