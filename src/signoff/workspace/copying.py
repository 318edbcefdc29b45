"""Copies files with their modes and times, so that git and build tools take them for unchanged."""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

from signoff.workspace.ignore import CACHE_FOLDERS

_BATCH = 500
_THREADS = 4


def copy_files(source: Path, target: Path, names: Sequence[str]) -> list[str]:
    """Copy regular files and links, but for those that are gone by now. Returns those that cannot be read."""
    for folder in {name.rpartition("/")[0] for name in names}:
        (target / folder).mkdir(parents=True, exist_ok=True)
    batches = [names[start : start + _BATCH] for start in range(0, len(names), _BATCH)]
    with ThreadPoolExecutor(_THREADS) as threads:
        return list(chain.from_iterable(threads.map(partial(_copy_batch, str(source), str(target)), batches)))


def _copy_batch(source: str, target: str, names: Sequence[str]) -> list[str]:
    unreadable = []
    for name in names:
        try:
            shutil.copy2(os.path.join(source, name), os.path.join(target, name), follow_symlinks=False)
        except FileNotFoundError:
            continue
        except PermissionError:
            unreadable.append(name)
    return unreadable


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
    waiting, skipped = [""], {str(path) for path in skip}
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
        entries, size = entries + 1, size + status.st_size
        if entries > most_entries or size > most_bytes:
            return None
    return entries, size


def _files(entries: Iterable[tuple[str, os.stat_result]]) -> Iterator[str]:
    return (name for name, status in entries if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode))
