"""Finds the backups and caches that agents and tools leave in a project, and deletes those that the user picks."""

import re
from collections.abc import Iterable
from pathlib import Path

from signoff.config.files import remove_folder
from signoff.config.home import Home
from signoff.store.log import Store
from signoff.supervisor.lifecycle import exclusive
from signoff.workspace.git import ask_repository, split_paths
from signoff.workspace.ignore import CACHE_FOLDERS, freeze_rules
from signoff.workspace.scan import Scanner

_LEFTOVER = re.compile(r"(?:\.(?:bak|backup|old|orig|tmp|pyc|pyo)|_(?:backup|old)_\d+)$")


def find_leftovers(home: Home, root: Path) -> list[str]:
    """List a project's stray backups and caches.

    Nothing that git tracks, and nothing in an ignored folder or a nested repository. A folder ends in a slash.
    """
    scan = Scanner(root, freeze_rules(root), skip=home.folders).scan()
    tracked = set(split_paths(ask_repository(root, "ls-files", "-z")))
    files = (path for path in (*scan.files, *scan.ignored_files) if _LEFTOVER.search(path) and path not in tracked)
    caches = (f"{path}/" for path in scan.ignored_folders if path.rpartition("/")[2] in CACHE_FOLDERS)
    return sorted(path for path in (*files, *caches) if not path.startswith(scan.nested))


def delete_leftovers(store: Store, root: Path, picked: Iterable[str]) -> int:
    with exclusive(store, root):
        doomed = set(picked).intersection(find_leftovers(store.home, root))
        for path in doomed:
            if path.endswith("/"):
                remove_folder(root / path)
            else:
                (root / path).unlink(missing_ok=True)
    return len(doomed)
