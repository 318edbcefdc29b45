"""The folder that an agent works in."""

import os
import threading
from collections.abc import Callable
from pathlib import Path

from signoff.config.files import remove_folder
from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.core.events import IgnoreRules, Snapshot
from signoff.core.text import digest
from signoff.workspace.git import GitError
from signoff.workspace.history import Edits, History, Manifest
from signoff.workspace.ignore import patterns
from signoff.workspace.index import Index
from signoff.workspace.restore import apply_edits, restore
from signoff.workspace.scan import Scan, Scanner
from signoff.workspace.swap import recover
from signoff.workspace.unseen import anchored

FILE_LIMIT = 100 * 1024 * 1024
IGNORED_FILE_LIMIT = 1024 * 1024

_UMASK = os.umask(0o022)
os.umask(_UMASK)


def usable_root(folder: Path, home: Home) -> Path:
    root = Path(os.path.realpath(os.path.expanduser(folder)))
    if not os.path.isdir(root):
        raise InputError(f"The workspace {folder} {'is not a folder' if os.path.lexists(root) else 'does not exist'}.")
    if root == root.parent:
        raise InputError(f"{root} is a filesystem root, which cannot be a workspace. Name the project with -C.")
    if Path.home().resolve().is_relative_to(root):
        raise InputError(
            f"{root} holds all of your home folder, so it cannot be a workspace. Name the project with -C."
        )
    if root in home.folders:
        raise InputError(f"{root} is Signoff's own folder, which cannot be a workspace.")
    if not os.access(root, os.R_OK | os.W_OK | os.X_OK):
        raise InputError(f"The workspace {root} cannot be written.")
    return root


class Workspace:
    """Its methods block, and may be called from any thread."""

    def __init__(self, home: Home, root: Path, run: str, rules: IgnoreRules, history: History | None = None) -> None:
        """The caller holds the lock on `root`, unless the folder shares another's `history`."""
        self.root = root
        self.history = history or History(home, root)
        self._home = home
        self.rules = rules
        self.own_folders = home.folders
        self.scan = Scan()
        """The listing behind the newest snapshot."""
        self.unstored: list[str] = []
        """Files of the work that the newest snapshot lacks, as unreadable or too large."""
        self._run = run
        self._lock = threading.RLock()
        self._unseen = patterns(anchored(rules.unseen))
        self._scanner = Scanner(root, rules, skip=home.folders)
        self._newest: tuple[tuple[str, str, Manifest], Snapshot] | None = None
        scratch = home.scratch(run)
        scratch.mkdir(parents=True, exist_ok=True)
        if not history:
            self.history.git.create(root)
        recover(self.history, root)
        name = digest(root)
        self._files = Index(self.history.git, root, scratch / f"{name}.files", FILE_LIMIT, _UMASK)
        self._private = Index(self.history.git, root, scratch / f"{name}.private", IGNORED_FILE_LIMIT, _UMASK)

    def beside(self, folder: Path, rules: IgnoreRules | None = None) -> "Workspace":
        """Another folder, whose snapshots go into the same store."""
        folder.mkdir(parents=True, exist_ok=True)
        return Workspace(self._home, folder, self._run, rules or self.rules, self.history)

    def use_rules(self, rules: IgnoreRules) -> None:
        with self._lock:
            if rules != self.rules:
                self.rules = rules
                self._unseen = patterns(anchored(rules.unseen))
                self._scanner = Scanner(self.root, rules, skip=self.own_folders)

    def git_would_skip(self, path: str) -> bool:
        """Whether `git add` would pass this file over, by the rules of the newest snapshot."""
        return self._scanner.ignore.git_would_skip(path)

    def may_be_shown(self, path: str) -> bool:
        """Whether a model may see this file."""
        return not self._unseen.match_file(path)

    def snapshot(self) -> Snapshot:
        with self._lock:
            try:
                return self._snapshot()
            except GitError:  # git gives up when a file changes while it reads it
                self._files.reset()
                self._private.reset()
                return self._snapshot()

    def _snapshot(self) -> Snapshot:
        scan = self.scan = self._scanner.scan()
        files = self._files.update(scan.files)
        private = self._private.update(scan.ignored_files)
        folder_modes = {name: mode for name, mode in scan.folder_modes.items() if mode != 0o777 & ~_UMASK}
        self.unstored = sorted([*scan.unreadable, *self._files.unstored])
        manifest = Manifest(
            umask=_UMASK,
            modes={**self._files.modes, **self._private.modes, **folder_modes},
            empty_folders=sorted(scan.empty_folders),
            unstored=sorted([*self.unstored, *self._private.unstored]),
            ignored_folders=sorted(scan.kept_folders),
        )
        parts = (files, private, manifest)
        if not self._newest or self._newest[0] != parts:
            self._newest = (parts, self.history.save(self._run, *parts))
        return self._newest[1]

    def restore(self, current: Snapshot, wanted: Snapshot, only: Callable[[str], bool]) -> list[str]:
        """Make the chosen paths what they are in `wanted`. Returns those that were restored."""
        with self._lock:
            changes = [change for change in self.history.all_changes(current, wanted) if only(change.path)]
            left = set(restore(self.history, self.root, current, wanted, changes) if changes else ())
            return [change.path for change in changes if change.path not in left]

    def apply(self, edits: Edits) -> None:
        with self._lock:
            apply_edits(self.history, self.root, edits)

    def reset(self, wanted: Snapshot) -> None:
        """Make the folder equal to a snapshot. It drops the ignored folders too, so use it only on a copy of ours."""
        with self._lock:
            current = self.snapshot()
            for name in self.scan.ignored_folders:
                remove_folder(self.root / name)
            self.restore(current, wanted, lambda _: True)

    def clear_caches(self, *names: str) -> None:
        for folder in self.scan.ignored_folders:
            if folder.rpartition("/")[2] in names and (self.root / folder).resolve() == self.root / folder:
                remove_folder(self.root / folder)
