"""Swaps files in the workspace itself for a while, under a journal from which a crash can be made good."""

import json
import os
import stat
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from signoff.core.errors import SignoffError
from signoff.core.text import digest, some
from signoff.workspace.history import Blob, Edits, History
from signoff.workspace.restore import apply_edits

_DISPLACED = ".before-exam"


def swap_in(history: History, root: Path, edits: Edits) -> None:
    originals = {name: blob_at(history, root / name) for name in edits}
    folders = {str(folder) for name in edits for folder in (root / name).parents if not os.path.lexists(folder)}
    journal = {
        "files": {name: [blob and astuple(blob) for blob in (originals[name], edits[name])] for name in edits},
        "modes": {name: (root / name).lstat().st_mode for name, blob in originals.items() if blob},
        "new_folders": sorted(folders, reverse=True),
    }
    draft = _journal(history, root).with_suffix(".new")
    draft.write_text(json.dumps(journal))
    draft.replace(_journal(history, root))
    apply_edits(history, root, edits)


def recover(history: History, root: Path) -> None:
    """Swap back the files that a killed review has left swapped.

    After a crash. The user may have edited a swapped file since, taking it for their own.
    """
    if displaced := swap_out(history, root):
        apply_edits(history, root, {name + _DISPLACED: blob for name, blob in displaced.items()})
        raise SignoffError(
            f"A review was killed while it had swapped {some(displaced)} for an older version, which has been edited "
            f"since. Your version from before the review is now beside it, as *{_DISPLACED}. Merge them, and try again."
        )


def swap_out(history: History, root: Path) -> dict[str, Blob]:
    """Put the original files back.

    A file that was edited while it was swapped stays as it is. Returns the originals of those.
    """
    if not _journal(history, root).exists():
        return {}
    journal = json.loads(_journal(history, root).read_text())
    originals = {}
    displaced = {}
    for name, (original, swapped) in journal["files"].items() if root.is_dir() else ():
        present = blob_at(history, root / name)
        if not present or (swapped and present.id == Blob(*swapped).id):
            originals[name] = Blob(*original) if original else None
        elif original and present.id != Blob(*original).id:
            displaced[name] = Blob(*original)
    if originals:
        apply_edits(history, root, originals)
    for name, mode in journal["modes"].items():
        if name in originals and stat.S_ISREG(mode) and (root / name).is_file():
            (root / name).chmod(stat.S_IMODE(mode))
    for folder in journal["new_folders"]:
        with suppress(OSError):
            os.rmdir(folder)
    _journal(history, root).unlink()
    return displaced


def _journal(history: History, root: Path) -> Path:
    """The file that records a swap. Its name is fixed, since an earlier release may have left one after a crash."""
    return history.git.folder / f"loan-{digest(root)}.json"


def blob_at(history: History, path: Path) -> Blob | None:
    if path.is_symlink():
        return history.store(os.fsencode(os.readlink(path)), "120000")
    if not path.is_file():
        return None
    return history.store(path.read_bytes(), "100755" if path.stat().st_mode & stat.S_IXUSR else "100644")
