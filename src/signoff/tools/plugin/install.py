"""Copies the plugin into a skills folder, from which Claude Code loads it with no marketplace."""

import itertools
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from signoff.core.errors import InputError

FILES = Path(__file__).parent / "files"
NAME = "signoff"
MANIFEST = Path(".claude-plugin/plugin.json")
_LONGEST_SUFFIX = 40


@dataclass(frozen=True)
class Installed:
    folder: Path
    changed: bool
    backups: list[Path]


def personal_skills() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "skills"


def plugin_name(suffix: str | None) -> str:
    if suffix is None:
        return NAME
    if not re.fullmatch(r"(-?[a-z0-9])+", suffix) or len(suffix) > _LONGEST_SUFFIX:
        raise InputError(
            f"--name-suffix takes up to {_LONGEST_SUFFIX} lower-case letters and digits, "
            "with single hyphens between them, as in dev or team-2."
        )
    return f"{NAME}-{suffix.removeprefix('-')}"


def install(skills: Path, name: str, *, force: bool) -> Installed:
    """Write the plugin's files. Nothing is deleted: what `force` replaces is renamed, and other files stay."""
    folder = Path(os.path.expanduser(skills)).absolute() / name
    due = {folder / path: data for path, data in _contents(name).items() if not _holds(folder / path, data)}
    for file in due:
        _check_folders(file)
    # Even with no file in common, our manifest would turn a skill of the user's into part of this plugin.
    if due and not force and folder.is_dir() and any(folder.iterdir()):
        raise InputError(
            f"{folder} exists, and differs from this plugin. --force overwrites it and keeps each replaced file "
            "as a .bak; --name-suffix installs beside it."
        )
    backups = []
    for file, data in due.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(file):
            backups.append(file.rename(_unused_backup(file)))
        file.write_bytes(data)
    return Installed(folder, bool(due), backups)


def _contents(name: str) -> dict[Path, bytes]:
    """The plugin's files, for this name. The commands name one another, so they follow the plugin's name."""
    texts = {
        file.relative_to(FILES): file.read_text("utf-8").replace(f"/{NAME}:", f"/{name}:")
        for file in sorted(FILES.glob("skills/*/SKILL.md"))
    }
    manifest = json.loads((FILES / MANIFEST).read_bytes()) | {"name": name}
    texts[MANIFEST] = json.dumps(manifest, indent=2) + "\n"
    return {path: text.encode() for path, text in texts.items()}


def _holds(file: Path, data: bytes) -> bool:
    return file.is_file() and file.read_bytes() == data


def _check_folders(file: Path) -> None:
    for parent in file.parents:
        if os.path.lexists(parent) and not parent.is_dir():
            raise InputError(f"{parent} is not a folder. Move it away, or choose another --dir or --name-suffix.")


def _unused_backup(file: Path) -> Path:
    names = (file.with_name(f"{file.name}.{number}.bak") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))
