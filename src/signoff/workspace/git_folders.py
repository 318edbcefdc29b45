"""Freezes the state of the user's repositories, so that `git status` in a copy ignores what the user does later."""

import os
from collections.abc import Iterable
from pathlib import Path

from signoff.workspace.copying import copy_folder, replace_file
from signoff.workspace.git import repository_path

_SMALL_FOLDERS = ("refs", "reftable", "info", "hooks")
# The files of a copy have other inodes, so git would otherwise hash every one of them in every command.
_SETTINGS = "\n[core]\n\tcheckStat = minimal\n\ttrustctime = false\n\tfsmonitor = false\n"


def git_folders(root: Path, repositories: Iterable[str]) -> list[Path]:
    """The outermost folders in which git keeps the workspace's repository, and those inside it."""
    places = [root / name for name in dict.fromkeys([".git", *repositories])]
    found = {place for place in places if place.is_dir() and not place.is_symlink()}
    found |= {
        folder
        for place in places
        if place not in found and (folder := repository_path(place.parent, "--git-common-dir"))
    }
    return sorted(folder for folder in found if found.isdisjoint(folder.parents))


def large_file_stores(folder: Path) -> list[Path]:
    """Where Git LFS writes, even for a command that only reads."""
    return [*folder.glob("lfs"), *folder.glob("modules/*/lfs"), *folder.glob("modules/*/*/lfs")]


def freeze(folder: Path, target: Path) -> list[Path]:
    """Copy a git folder without its objects. Returns the folders of objects, for the caller to mount."""
    target.mkdir(parents=True, exist_ok=True)
    objects = []
    for entry in folder.iterdir():
        if not entry.is_dir():
            _copy_small_file(entry, target / entry.name)
        elif entry.name in _SMALL_FOLDERS:
            copy_folder(entry, target / entry.name)
        elif entry.name in ("modules", "worktrees"):
            for inner in _inner_git_folders(entry):
                objects += freeze(inner, target / inner.relative_to(folder))
        elif entry.name in ("objects", "annex", "lfs"):
            (target / entry.name).mkdir()
            if entry.name != "lfs":
                objects.append(entry)
    if (target / "config").is_file():
        with (target / "config").open("a", encoding="utf-8") as config:
            config.write(_SETTINGS)
    return objects


def _copy_small_file(file: Path, target: Path) -> None:
    if file.is_file() and file.suffix != ".lock" and os.access(file, os.R_OK):
        replace_file(file.resolve(), target)


def _inner_git_folders(folder: Path) -> Iterable[Path]:
    """A submodule's name can hold slashes."""
    for directory, folders, files in os.walk(folder):
        if "HEAD" in files:
            folders.clear()
            yield Path(directory)
