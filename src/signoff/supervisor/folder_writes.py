"""Writes to the user's folder so that a crash leaves the change either finished or not begun.

A file names the change before the first file is touched. The change is finished once its event is in the log.
If that file is found without that event, the next command puts the files back.
"""

import json
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from signoff.config.files import write_text
from signoff.config.home import Home
from signoff.core.errors import InputError, SignoffError
from signoff.core.events import Event, Snapshot
from signoff.core.record import Record
from signoff.store.log import RunLog, Store
from signoff.workspace.history import Blob, History
from signoff.workspace.lock import claim
from signoff.workspace.presence import blob_on_disk
from signoff.workspace.restore import DRAFT, restore
from signoff.workspace.workspace import Workspace


class PendingWrite(Record):
    root: str
    run: str
    last_event: int
    before: Snapshot
    wanted: Snapshot


def write_to_folder(
    log: RunLog,
    folder: Workspace,
    change: tuple[Snapshot, Snapshot],
    describe: Callable[[list[str], list[str]], Event],
    only: Collection[str] | None = None,
) -> Event:
    """Take the folder from one snapshot to another, and log the event that `describe` makes.

    `describe` gets the paths that were written, and those that had to be left alone. It may raise, to call it all off.
    This blocks, so that no cancellation splits it.
    """
    (before, wanted) = change
    file = log.store.home.merges / f"{log.run}.json"
    changes = [one for one in folder.history.all_changes(before, wanted) if only is None or one.path in only]
    pending = PendingWrite(root=str(folder.root), run=log.run, last_event=log.last, before=before, wanted=wanted)
    file.parent.mkdir(exist_ok=True)
    try:
        write_text(file, json.dumps(pending.model_dump()))
    except InputError as error:
        raise SignoffError(str(error)) from None
    try:
        left = restore(folder.history, folder.root, before, wanted, changes, atomic=True)
        log.record(event := describe([one.path for one in changes if one.path not in left], left))
    finally:
        _settle(log.store, file)
    return event


def settle_all(home: Home) -> None:
    """Finish off the pending writes of processes that have died. A live one still holds its folder's lock."""
    for file in home.merges.glob("*.json"):
        with suppress(InputError, FileNotFoundError), claim(home, Path(_read(file).root)):
            _settle(Store(home), file)


def settle_in(store: Store, root: Path) -> None:
    """The same for one folder, whose lock the caller holds."""
    for file in store.home.merges.glob("*.json"):
        with suppress(FileNotFoundError):
            if _read(file).root == str(root):
                _settle(store, file)


def _read(file: Path) -> PendingWrite:
    return PendingWrite(**json.loads(file.read_bytes()))


def _settle(store: Store, file: Path) -> None:
    pending = _read(file)
    is_finished = any(store.events(pending.run, ("applied", "undone"), after=pending.last_event))
    if not is_finished and os.path.isdir(pending.root):
        _roll_back(History(store.home, Path(pending.root)), pending)
    file.unlink()


def _roll_back(history: History, pending: PendingWrite) -> None:
    """A file that holds neither version has been edited by the user since, and stays."""
    root = Path(pending.root)
    changes = history.all_changes(pending.wanted, pending.before)
    for folder in {(root / change.path).parent for change in changes}:
        with suppress(OSError):
            (folder / DRAFT).unlink()
    written = [change for change in changes if change.old == change.new or _holds(root / change.path, change.old)]
    never_made = [change for change in changes if not change.new and not os.path.lexists(root / change.path)]
    restore(history, root, pending.wanted, pending.before, {*written, *never_made}, atomic=True)


def _holds(file: Path, blob: Blob | None) -> bool:
    found = blob_on_disk(file)
    return (found and found.id) == (blob and blob.id)
