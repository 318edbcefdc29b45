"""An agent's own folder, where it keeps its sessions beside its settings and its login.

The folder itself stays writable, because agents renew a login by renaming a new file over the old one. All in it that
the user's next session would obey must stay as it is.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from signoff.workspace.sandbox.policy import created

_MOST_MOUNTS = 300
"""Bubblewrap slows with each. A folder that is larger than this is full of logs, and those come last."""


def settings_in(folder: Path, data: Collection[str], placeholders: Mapping[str, str | None]) -> list[Path]:
    """What to make read-only in the folder: every entry that matches no pattern in `data`.

    A missing entry cannot be made read-only, so `placeholders` names those to create first. Each gets this text, or is
    a folder if the text is None.
    """
    if not created([folder]):
        return []
    for name, text in placeholders.items():
        if text is None:
            created([folder / name])
            continue
        with suppress(OSError), (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)
    entries = [path for path in folder.iterdir() if not any(map(path.match, data))]
    entries.sort(key=lambda path: (path.name not in placeholders, not path.is_dir(), len(path.name)))
    return entries[:_MOST_MOUNTS]


class UnmountedSettings:
    """Watches the settings that no mount can protect: links, and names at which there is no file."""

    def __init__(self, settings: Iterable[Path]) -> None:
        self._links = {path: _link_at(path) for path in settings if path.is_symlink() or not path.exists()}

    def put_back(self) -> list[str]:
        """Undo what has become of them, and say so. What stood in the way is renamed, since it may be the user's."""
        notices = []
        for path, target in self._links.items():
            is_there = os.path.lexists(path)
            if _link_at(path) == target and is_there == bool(target):
                continue
            notice = f"{path} was changed while the agent ran, and is as it was again."
            with suppress(OSError):
                if is_there:
                    notice += f" The change is in {path.rename(f'{path}.set-aside-{token_hex(2)}')}."
                if target:
                    path.symlink_to(target)
                notices.append(notice)
        return notices


def _link_at(path: Path) -> str | None:
    return os.readlink(path) if path.is_symlink() else None
