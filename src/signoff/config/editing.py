"""Changes values in a settings file, and keeps the rest of it as it was typed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from signoff.config.files import read_text, save_in, write_text
from signoff.config.layers import checked, read_toml
from signoff.config.tables import plain_name


def update_settings(file: Path, changes: Mapping[str, Any], project: Path | None = None) -> None:
    """Write these values into a settings file. An empty value removes its line."""
    checked({**read_toml(file), **changes}, str)
    document = tomlkit.parse(read_text(file) if file.exists() else "")
    spelled = {plain_name(name): name for name in document}
    for name, value in changes.items():
        if value not in ("", None):
            document[spelled.get(name, name)] = value
        elif name in spelled:
            del document[spelled[name]]
    if project:
        save_in(project, file, tomlkit.dumps(document).replace("\r\n", "\n"))
    else:
        write_text(file.resolve(), tomlkit.dumps(document))


def merged_lines(before: list[str], mine: list[str], theirs: list[str]) -> list[str]:
    """A list of patterns that two people have changed. Theirs loses the lines that I removed, and gains my new ones."""
    if theirs == before:
        return mine
    kept = [line for line in theirs if line in mine or line not in before]
    return kept + [line for line in mine if line not in before and line not in theirs]
