"""Makes chosen paths of a folder what they were in a snapshot."""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from signoff.config.files import remove_folder
from signoff.core.events import Snapshot
from signoff.workspace.history import Blob, Change, Edits, History, Manifest
from signoff.workspace.ignore import CACHE_FOLDERS
from signoff.workspace.index import usual_mode

DRAFT = ".signoff-draft"


def restore(
    history: History,
    root: Path,
    current: Snapshot,
    wanted: Snapshot,
    changes: Iterable[Change],
    *,
    atomic: bool = False,
) -> list[str]:
    """Apply some of the changes from `current` to `wanted`. Returns the paths that had to be left alone.

    With `atomic`, each file is whole at every moment, and nothing goes on writing if this process is killed.
    """
    manifest = history.manifest(wanted)
    unstored = {*manifest.unstored, *history.manifest(current).unstored}
    safe = []
    left = []
    for change in changes:
        if unstored.isdisjoint([change.path, *folders_above(change.path)]):
            safe.append(change)
        else:
            left.append(change.path)
    reopened = _open_folders(root, {parent for change in safe for parent in folders_above(change.path)})
    for change in safe:
        file = root / change.path
        if change.old and not change.new and _is_folder(file.parent) and not _is_folder(file):
            file.unlink(missing_ok=True)
    _remove_emptied_folders(root, safe, manifest)
    blobs = {change.path: change.new for change in safe if change.new}
    # Git would clear such a folder away, with the ignored or later files that it still holds.
    in_the_way = [path for path in blobs if _is_folder(root / path)]
    blobs = {path: blob for path, blob in blobs.items() if path not in in_the_way}
    if atomic:
        in_the_way += _replace_each(history, root, blobs)
    else:
        history.write_files(blobs, root)
    for folder in {change.path for change in safe}.intersection(manifest.empty_folders):
        with suppress(OSError):
            (root / folder).mkdir(parents=True, exist_ok=True)
    _set_modes(root, {*(change.path for change in safe), *reopened}, manifest)
    return left + in_the_way


def _replace_each(history: History, root: Path, blobs: dict[str, Blob]) -> list[str]:
    """Returns the paths that were not written, because a file or a link stands where their folder belongs."""
    left = []
    with TemporaryDirectory(dir=history.git.folder) as scratch:
        history.write_files(blobs, Path(scratch))
        for name in blobs:
            if any(os.path.lexists(root / above) and not _is_folder(root / above) for above in folders_above(name)):
                left.append(name)
                continue
            draft = (root / name).with_name(DRAFT)
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.unlink(missing_ok=True)
            shutil.copy(Path(scratch, name), draft, follow_symlinks=False)
            if (root / name).is_file() and not (root / name).is_symlink() and not draft.is_symlink():
                _keep_access(root / name, draft)
            draft.replace(root / name)
    return left


def _keep_access(file: Path, draft: Path) -> None:
    """A private file is never open to others, and one that root rewrites stays its owner's."""
    status = file.stat()
    draft.chmod(stat.S_IMODE(status.st_mode) & ~0o111 | draft.stat().st_mode & 0o111)
    if os.name != "nt":
        with suppress(PermissionError):
            os.chown(draft, status.st_uid, status.st_gid)


def apply_edits(history: History, root: Path, edits: Edits) -> None:
    folders = {folder for name in edits for folder in folders_above(name)}
    modes = {name: (root / name).stat().st_mode for name in folders if _is_folder(root / name)}
    reopened = _open_folders(root, folders)
    for name in (name for name, blob in edits.items() if not blob):
        path = root / name
        if _is_folder(path.parent) and not _is_folder(path):
            path.unlink(missing_ok=True)
    history.write_files({name: blob for name, blob in edits.items() if blob and not _holds_files(root / name)}, root)
    for name in filter(lambda name: _is_folder(root / name), reopened):
        (root / name).chmod(stat.S_IMODE(modes[name]))


def _holds_files(path: Path) -> bool:
    return _is_folder(path) and any(not entry.is_dir() for entry in path.rglob("*"))


def folders_above(path: str) -> list[str]:
    return [parent.as_posix() for parent in PurePosixPath(path).parents[:-1]]


def _is_folder(path: Path) -> bool:
    """A real folder, which no symbolic link leads to."""
    return path.is_dir() and path.resolve() == path


def _open_folders(root: Path, folders: set[str]) -> list[str]:
    closed = [name for name in sorted(folders) if _is_folder(root / name) and not os.access(root / name, os.W_OK)]
    for name in closed:
        (root / name).chmod(stat.S_IRWXU)
    return closed


def _remove_emptied_folders(root: Path, changes: list[Change], manifest: Manifest) -> None:
    keep = {name for folder in manifest.empty_folders for name in (folder, *folders_above(folder))}
    candidates = {name for change in changes for name in (change.path, *folders_above(change.path))}
    refilled = {name for change in changes if change.new for name in folders_above(change.path)}
    for name in sorted(candidates - keep - refilled, reverse=True):
        folder = root / name
        if _is_folder(folder) and all(entry.name in CACHE_FOLDERS for entry in folder.iterdir()):
            remove_folder(folder)


def _set_modes(root: Path, paths: set[str], manifest: Manifest) -> None:
    for name in sorted(paths, reverse=True):
        path = root / name
        if path.exists() and path.resolve() == path:
            path.chmod(manifest.modes.get(name, usual_mode(path.stat().st_mode, manifest.umask)))
