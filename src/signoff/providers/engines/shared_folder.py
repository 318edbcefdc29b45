"""An agent's own folder, where it keeps its sessions beside its settings and its login."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from signoff.workspace.sandbox.policy import created


def settings_in(folder: Path, data: Collection[str], placeholders: Mapping[str, str | None]) -> list[Path]:
    """What to make read-only in a folder that the agent may write: every entry that is not named in `data`.

    The folder itself stays writable, because agents renew a login by renaming a new file over the old one.
    A missing entry cannot be made read-only, so an agent could plant one for the user's next session to obey.
    `placeholders` names such entries. Each is created with this text, or as a folder if the text is None.
    """
    if not created([folder]):
        return []
    for name, text in placeholders.items():
        if text is None:
            created([folder / name])
            continue
        with suppress(OSError), (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)
    return [path for path in folder.iterdir() if not any(map(path.match, data))]
