"""Finds a project's manifests and lock files, and reads them all."""

import configparser
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from signoff.tools.mcp.dependencies import npm_files, python_files
from signoff.tools.mcp.dependencies.entry import DependencyLine, Include, Item
from signoff.tools.mcp.folders import own_files

LARGEST_MEGABYTES = 32
_MOST_FILES = 500

Reader = Callable[[str], Iterator[Item]]
_READERS: dict[str, Reader] = {
    r"pyproject\.toml": python_files.pyproject,
    r"setup\.cfg": python_files.setup_cfg,
    r"Pipfile": python_files.pipfile,
    r"Pipfile\.lock": python_files.pipfile_lock,
    r"(?:uv|poetry|pdm)\.lock|pylock(?:\.[^./]+)?\.toml": python_files.toml_lock,
    r"(?:[^/]*[-_.])?constraints[^/]*\.(?:txt|in)": python_files.constraints,
    r"(?:[^/]*[-_.])?requirements[^/]*\.(?:txt|in)|requirements/[^/]+\.(?:txt|in)": python_files.requirements,
    r"package\.json": npm_files.package_json,
    r"package-lock\.json|npm-shrinkwrap\.json": npm_files.package_lock,
    r"yarn\.lock": npm_files.yarn_lock,
    r"pnpm-lock\.yaml": npm_files.pnpm_lock,
}
_PATTERNS = [(re.compile(rf"(?:^|/)(?:{names})$", re.IGNORECASE), reader) for names, reader in _READERS.items()]


@dataclass
class Inventory:
    root: Path
    entries: list[DependencyLine] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """They never quote the file, which may hold a password."""

    @classmethod
    def of(cls, root: Path) -> "Inventory":
        inventory = cls(root)
        # A lock file says what is installed, even where it is kept out of git.
        waiting = [(file, reader) for file in own_files(root, with_ignored_files=True) if (reader := _reader(file))]
        for file, reader in waiting:
            if len(inventory.files) == _MOST_FILES:
                inventory.problems.append(f"Only the first {_MOST_FILES} files were read. Give a smaller folder.")
                break
            if (name := file.relative_to(root).as_posix()) not in inventory.files:
                inventory.files.append(name)
                waiting += inventory._read(name, reader)
        return inventory

    def _read(self, name: str, reader: Reader) -> Iterator[tuple[Path, Reader]]:
        """Read one file, and yield the files that it includes."""
        for item in self._items(name, reader):
            if isinstance(item, DependencyLine):
                self.entries.append(replace(item, file=name))
            elif not isinstance(item, Include):
                self.problems.append(f"{name}:{item.line} is not valid, and was left out.")
            elif included := self._included(name, item):
                yield included, python_files.constraints if item.is_constraint else python_files.requirements

    def _included(self, name: str, include: Include) -> Path | None:
        file = Path(os.path.normpath((self.root / name).parent / include.path))
        if file.is_relative_to(self.root) and os.path.isfile(file):
            return file
        self.problems.append(f"{name} includes a file that is missing, or outside this folder.")
        return None

    def _items(self, name: str, reader: Reader) -> list[Item]:
        try:
            if (self.root / name).stat().st_size <= LARGEST_MEGABYTES * 1024 * 1024:
                return list(reader((self.root / name).read_text(encoding="utf-8-sig")))
            why = f"it is larger than the limit of {LARGEST_MEGABYTES} MB"
        except OSError as error:
            why = str(error.strerror)
        except UnicodeError:
            why = "it is not UTF-8 text"
        except (ValueError, configparser.Error) as error:
            line = re.search(r"line:? +(\d+)", str(error))
            why = f"it has a syntax error{f' on line {line[1]}' if line else ''}"
        except (TypeError, AttributeError, LookupError, RecursionError):
            why = "it does not have the structure of such a file"
        self.problems.append(f"{name} was not read: {why}.")
        return []


def _reader(file: Path) -> Reader | None:
    ending = f"{file.parent.name}/{file.name}"
    return next((reader for pattern, reader in _PATTERNS if pattern.search(ending)), None)
