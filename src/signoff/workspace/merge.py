"""Carries a change from one snapshot over to another that has moved on."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from signoff.core.events import Snapshot
from signoff.workspace.git import GitError
from signoff.workspace.history import Blob, History, Manifest
from signoff.workspace.restore import folders_above

_LABELS = ("the run's work", "before either", "the user's folder")
CONFLICT_MARKS = (f"<<<<<<< {_LABELS[0]}".encode(), f">>>>>>> {_LABELS[2]}".encode())


@dataclass
class Merge:
    edits: dict[str, Blob | None] = field(default_factory=dict)
    conflicts: dict[str, Blob | None] = field(default_factory=dict)
    """The version of each that `theirs` has."""
    marked: dict[str, Blob] = field(default_factory=dict)
    """The conflicts in text files, with both versions between conflict markers."""


def merge(history: History, base: Snapshot, theirs: Snapshot, ours: Snapshot, *, with_ignored: bool = False) -> Merge:
    """The edits that bring into `ours` what has changed from `base` to `theirs`.

    An ignored file, such as a log, comes along only if that is asked for, and where it causes no conflict.
    """
    moved = {change.path: change.new for change in history.all_changes(base, ours) if change.old != change.new}
    work = history.changes(base, theirs)
    result = Merge()
    of_the_work = {change.path for change in work}
    files = {path for path, blob in moved.items() if blob}
    folders = {folder for path in files for folder in folders_above(path)}
    for change in history.all_changes(base, theirs) if with_ignored else work:
        path = change.path
        here = moved.get(change.path, change.old)
        if change.new in (change.old, here):
            continue
        in_the_way = change.new and (path in folders or not files.isdisjoint(folders_above(path)))
        if here == change.old and not in_the_way:
            result.edits[path] = change.new
        elif path in of_the_work:
            both = _merged_lines(history, change.old, change.new, here)
            if both and not both[1]:
                result.edits[path] = both[0]
                continue
            result.conflicts[path] = change.new
            if both:
                result.marked[path] = both[0]
    return result


def merged_snapshot(
    history: History, run: str, sides: tuple[Snapshot, Snapshot, Snapshot], edits: dict[str, Blob | None]
) -> Snapshot:
    """`ours` with these edits, and with the modes and empty folders that have changed from `base` to `theirs`."""
    base, theirs, ours = map(history.manifest, sides)
    # A file that has grown too large for a snapshot looks deleted.
    stored = {path: blob for path, blob in edits.items() if path not in theirs.unstored}
    ignored = history.ignored_paths(sides[1]) | history.ignored_paths(sides[0])
    return history.edited(run, sides[2], stored, _merged_manifest(base, theirs, ours, ignored))


def applied_work_that_remains(
    history: History, run: str, start: Snapshot, written: Snapshot, folder: Snapshot
) -> Snapshot:
    """The work that was `written` to a folder, less the files that are as at the `start` again, as after a checkout."""
    if written.tree == start.tree:
        return written
    differing = {change.path for change in history.changes(start, folder)}
    reverted = {change.path: change.old for change in history.changes(start, written) if change.path not in differing}
    return history.edited(run, written, reverted) if reverted else written


def _merged_manifest(base: Manifest, theirs: Manifest, ours: Manifest, ignored: Collection[str]) -> Manifest:
    changed = {path for path, _ in base.modes.items() ^ theirs.modes.items() if path not in ignored}
    modes = {path: mode for path, mode in ours.modes.items() if path not in changed}
    modes |= {path: mode for path, mode in theirs.modes.items() if path in changed}
    before = set(base.empty_folders)
    after = set(theirs.empty_folders)
    empty = (set(ours.empty_folders) - (before - after)) | (after - before)
    return replace(ours, modes=modes, empty_folders=sorted(empty))


def _merged_lines(
    history: History, base: Blob | None, theirs: Blob | None, ours: Blob | None
) -> tuple[Blob, bool] | None:
    """The merged file, and whether it holds conflict markers. None if it is no text file on both sides."""
    if not theirs or not ours or not all(blob.mode.startswith("100") for blob in (base or ours, theirs, ours)):
        return None
    contents = [history.content(blob) if blob else b"" for blob in (ours, base, theirs)]
    with TemporaryDirectory(dir=history.git.folder) as scratch:
        files = [Path(scratch, name) for name in ("ours", "base", "theirs")]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content)
        is_clean = False
        with suppress(GitError):  # a conflict, or a binary file
            history.git("merge-file", *(word for label in _LABELS for word in ("-L", label)), *map(str, files))
            is_clean = True
        data = files[0].read_bytes()
    if not is_clean and data == contents[0]:
        return None
    mode = ours.mode if base and theirs.mode == base.mode else theirs.mode
    return history.store(data, mode), not is_clean
