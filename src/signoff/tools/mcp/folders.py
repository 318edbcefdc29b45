"""The files that are a project's own."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from signoff.config.files import read_text
from signoff.core.errors import InputError

MOST_FILES = 100_000
_INSTALLED = {"node_modules", "site-packages", "__pycache__", "bower_components"}

Rules = list[tuple[Path, GitIgnoreSpec]]


def project_folder(given: str) -> Path:
    if not os.path.isdir(path := os.path.expanduser(given or ".")):
        raise InputError(f"{given!r} is not a folder. Relative paths start from {Path.cwd()}.")
    return Path(path).resolve()


def own_files(root: Path, *, with_ignored_files: bool = False) -> list[Path]:
    """List the project's own files.

    Those nearest the top come first. Hidden, installed and ignored folders are left out, as are links to folders.
    """
    files: list[Path] = []
    waiting: list[tuple[Path, Rules]] = [(root, [])]
    for folder, inherited in waiting:
        rules = [*_rules_of(folder), *inherited]
        for path in _entries(folder):
            if os.path.isfile(path) and (with_ignored_files or not _is_ignored(path, "", rules)):
                files.append(path)
            elif _is_own_folder(path) and not _is_ignored(path, "/", rules):
                waiting.append((path, rules))
        if len(files) + len(waiting) > MOST_FILES:
            raise InputError(f"{root} holds more than {MOST_FILES:,} files. Give a smaller folder as codebase_path.")
    return files


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _is_own_folder(path: Path) -> bool:
    if path.name.startswith(".") or path.name in _INSTALLED:
        return False
    return os.path.isdir(path) and not os.path.islink(path) and not os.path.exists(path / "pyvenv.cfg")


def _rules_of(folder: Path) -> Iterator[tuple[Path, GitIgnoreSpec]]:
    if os.path.isfile(file := folder / ".gitignore"):
        with suppress(InputError, ValueError):
            yield folder, GitIgnoreSpec.from_lines(read_text(file).splitlines())


def _is_ignored(path: Path, ending: str, rules: Rules) -> bool:
    """Whether git ignores the path. The nearest file with a rule for it decides."""
    verdicts = (spec.check_file(path.relative_to(folder).as_posix() + ending).include for folder, spec in rules)
    return next((verdict for verdict in verdicts if verdict is not None), False)
