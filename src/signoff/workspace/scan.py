"""Lists a workspace's files. Git's own walk would skip nested repositories and obey rules that the agent wrote."""

import os
import stat
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from signoff.core.events import IgnoreRules
from signoff.workspace.ignore import CACHE_FOLDERS, Ignore, ignore_lines

CLOCK_SLACK_NS = 2_000_000_000
"""A time stamp this fresh proves nothing: on a coarse clock, the next change may get the same one."""


@dataclass
class Listing:
    files: list[str] = field(default_factory=list)
    ignored_files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    ignored_folders: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


@dataclass
class Scan(Listing):
    folder_modes: dict[str, int] = field(default_factory=dict)
    empty_folders: list[str] = field(default_factory=list)

    @property
    def nested(self) -> tuple[str, ...]:
        """The folders of the repositories further down, each with its slash."""
        return tuple(name.removesuffix(".git") for name in self.repositories if name != ".git")

    @property
    def kept_folders(self) -> list[str]:
        """The ignored folders that are more than a cache."""
        return [name for name in self.ignored_folders if name.rpartition("/")[2] not in CACHE_FOLDERS]


class Scanner:
    """Remembers each folder's listing, so that a scan costs one `stat` for a folder that has not changed."""

    def __init__(self, root: Path, rules: IgnoreRules, skip: Collection[Path]) -> None:
        self._root = str(root)
        self._rules = rules
        self._skip = {str(path) for path in skip}
        self._current = rules.patterns
        self.ignore = Ignore(rules)
        self._known: dict[str, tuple[tuple[int, int, int], Listing]] = {}
        self._within_ignored: set[str] = set()

    def scan(self) -> Scan:
        scan = self._scan()
        files = (path for path in (*scan.files, *scan.ignored_files) if path.endswith(".gitignore"))
        folders = (path.rpartition("/")[0] for path in files)
        current = {name: lines for name in folders if (lines := ignore_lines(Path(self._root, name, ".gitignore")))}
        if current == self._current:
            return scan
        self._current = current
        self.ignore = Ignore(self._rules, current)
        self._known.clear()
        self._within_ignored.clear()
        return self._scan()

    def _scan(self) -> Scan:
        scan = Scan()
        waiting = [""]
        settled = time.time_ns() - CLOCK_SLACK_NS
        while waiting:
            folder = waiting.pop()
            try:
                status = os.lstat(os.path.join(self._root, folder))
                listing = self._listing(folder, status, settled)
            except FileNotFoundError:
                continue
            except OSError:
                scan.unreadable.append(folder)
                continue
            for name, paths in vars(listing).items():
                getattr(scan, name).extend(paths)
            waiting += listing.folders
            if folder:
                scan.folder_modes[folder] = stat.S_IMODE(status.st_mode)
                if not listing.files and not listing.folders:
                    scan.empty_folders.append(folder)
        return scan

    def _listing(self, folder: str, status: os.stat_result, settled: int) -> Listing:
        stamp = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
        known = self._known.get(folder)
        if known and known[0] == stamp:
            return known[1]
        listing = self._list(folder)
        if status.st_ctime_ns < settled:
            self._known[folder] = (stamp, listing)
        return listing

    def _list(self, folder: str) -> Listing:
        listing = Listing()
        prefix = f"{folder}/" if folder else ""
        with os.scandir(os.path.join(self._root, folder)) as entries:
            for entry in entries:
                path = prefix + entry.name
                if entry.name.lower() == ".git":
                    listing.repositories.append(path)
                elif entry.is_dir(follow_symlinks=False):
                    if entry.path not in self._skip:
                        self._add_folder(listing, folder, path)
                elif entry.is_symlink() or entry.is_file():
                    ignored = self._is_ignored(folder, path, is_folder=False) and not self.ignore.is_tracked(path)
                    (listing.ignored_files if ignored else listing.files).append(path)
        return listing

    def _add_folder(self, listing: Listing, parent: str, path: str) -> None:
        if not self._is_ignored(parent, path, is_folder=True):
            listing.folders.append(path)
        elif self.ignore.is_tracked(path):
            if not self.ignore.is_repository(path):  # a submodule has rules of its own
                self._within_ignored.add(path)
            listing.folders.append(path)
        else:
            listing.ignored_folders.append(path)

    def _is_ignored(self, parent: str, path: str, *, is_folder: bool) -> bool:
        return parent in self._within_ignored or self.ignore.matches(path, is_folder=is_folder)
