"""Brings a project's ignored folders, such as `.venv`, into a copy of it."""

from collections.abc import Iterable
from pathlib import Path

from signoff.workspace.copying import copy_folder, size_up_to
from signoff.workspace.sandbox.overlays import can_be_a_lower
from signoff.workspace.sandbox.view import Overlay, View

# A mount point cannot be removed, and builds often start with `rm -rf dist`. So small folders are really copied.
_SMALL_ENTRIES = 1_000
_SMALL_BYTES = 20 * 1024 * 1024
_ALL_ENTRIES = 5_000
_ALL_BYTES = 100 * 1024 * 1024


def bring_folders(
    source: View, names: Iterable[str], target: Path, layers: Path | None, skip: Iterable[Path] = ()
) -> tuple[dict[str, Overlay], list[str]]:
    """Copy the small folders, and leave an empty one in the place of each other.

    Returns overlays for the large ones, with their writes in `layers`, and the names of those that can have none.
    """
    overlays = {}
    left = []
    entries_left, bytes_left = _ALL_ENTRIES, _ALL_BYTES
    for name in names:
        folder = source.folder / name
        (target / name).mkdir(parents=True, exist_ok=True)
        if layers and name in source.overlays:
            overlays[name] = Overlay.over(source.overlays[name].folders, layers, name)
        elif size := size_up_to(folder, min(_SMALL_ENTRIES, entries_left), min(_SMALL_BYTES, bytes_left)):
            entries_left = entries_left - size[0]
            bytes_left = bytes_left - size[1]
            copy_folder(folder, target / name, list(skip))
        elif layers and can_be_a_lower(folder, layers):
            overlays[name] = Overlay.over((folder,), layers, name)
        else:
            left.append(name)
    return overlays, left
