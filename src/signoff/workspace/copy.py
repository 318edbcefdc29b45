"""A run's own copy of the project, which the agent and the checks see at the project's path.

The files of the work are really copied, because the user's later edits would show through an overlay.
Large ignored folders are overlays, and git's objects are mounted read-only.
"""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from signoff.config.files import remove_folder, write_text
from signoff.config.home import Home
from signoff.core.events import IgnoreRules
from signoff.core.record import Record
from signoff.workspace import git_folders
from signoff.workspace.copying import copy_files, copy_folder, replace_file, size_up_to, written_since
from signoff.workspace.ignore import BUILD_CACHES, holds_packages
from signoff.workspace.ignored_folders import bring_folders
from signoff.workspace.relocate import relocate_environments
from signoff.workspace.sandbox.process import Sandbox
from signoff.workspace.sandbox.view import Overlay, View
from signoff.workspace.scan import Scan, Scanner

LARGEST_COPY = 1024**3
"""Without overlays, an ignored folder of data that is larger than this can only be read."""


class Layout(Record):
    """What a copy consists of besides its files. It is stored with them."""

    mounted: bool
    has_overlays: bool
    lowers: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 - pydantic copies it
    too_large: tuple[str, ...] = ()
    unreadable: tuple[str, ...] = ()
    repositories: dict[str, str] = {}  # noqa: RUF012
    made_at: int = 0
    """In nanoseconds, by the filesystem's clock. What was written later is the run's doing."""
    read_at: int = 0
    """When the user's ignored files were last taken."""


class Copy:
    def __init__(self, home: Home, root: Path, run: str) -> None:
        self._home = home
        self._root = root
        self._place = home.fork(run)
        self.folder = self._place / "files" / root.name
        # It is written last, so it marks a whole copy. In store format 1 it is empty.
        self._file = self._place / "whole"
        self.layers = self._place / "layers"
        text = self._file.read_text(encoding="utf-8") if self.exists else ""
        self.layout = Layout(**json.loads(text)) if text else Layout(mounted=False, has_overlays=False)

    @property
    def exists(self) -> bool:
        return self._file.exists()

    def fits(self, sandbox: Sandbox) -> bool:
        """Whether the copy was made for what this sandbox can mount."""
        abilities = (sandbox.mounts, sandbox.has_overlays)
        return bool(self.layout.made_at) and (self.layout.mounted, self.layout.has_overlays) == abilities

    @property
    def view(self) -> View:
        overlays = {
            name: Overlay.over(tuple(map(Path, lowers)), self.layers, name)
            for name, lowers in self.layout.lowers.items()
        }
        too_large = {self._root / name: self._root / name for name in self.layout.too_large}
        repositories = {Path(seen): Path(source) for seen, source in self.layout.repositories.items()}
        return View(self.folder, overlays, read_only=too_large | repositories)

    def make(self, source: View, rules: IgnoreRules, sandbox: Sandbox) -> None:
        """Copy the user's folder or, for a child run, what its parent sees."""
        self._file.unlink(missing_ok=True)
        for folder in (self.folder, self.layers):
            remove_folder(folder)
        self.folder.mkdir(parents=True)
        self.layout = Layout(mounted=sandbox.mounts, has_overlays=sandbox.has_overlays, read_at=self._now())
        scan = Scanner(source.folder, rules, skip=self._home.folders).scan()
        for name in scan.folders:
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        unreadable = [*scan.unreadable, *copy_files(source.folder, self.folder, [*scan.files, *scan.ignored_files])]
        borrowed = [name for name in scan.kept_folders if self._root / name in source.read_only]
        self._bring_folders(source, [name for name in scan.kept_folders if name not in borrowed], too_large=borrowed)
        self._freeze_repositories(scan)
        for name, mode in scan.folder_modes.items():
            (self.folder / name).chmod(mode)
        if not sandbox.mounts:
            relocate_environments(self.folder, source.folder)
        self._save(made_at=self._now(), unreadable=tuple(unreadable))

    def refresh(self, scan: Scan) -> None:
        """Take what the user has since done to ignored files and to git. No process may have the copy mounted."""
        now = self._now()
        since = self.layout.read_at
        new = [name for name in scan.kept_folders if not os.path.lexists(self.folder / name)]
        self._bring_folders(View(self._root), new)
        names = [
            name
            for name in scan.ignored_files
            if _written_at(self._root / name) >= since or not os.path.lexists(self.folder / name)
        ]
        for folder in set(scan.kept_folders) - {*new, *self.layout.lowers, *self.layout.too_large}:
            names += [f"{folder}/{name}" for name in written_since(self._root / folder, since - 1)]
        unreadable = set(self.layout.unreadable)
        for name in names:
            try:
                if (self.folder / name).parent.resolve() == (self.folder / name).parent:  # the agent can plant a link
                    replace_file(self._root / name, self.folder / name)
            except (FileNotFoundError, FileExistsError, NotADirectoryError):
                continue  # a build tool may be at work there
            except PermissionError:
                unreadable.add(name)
        self._freeze_repositories(scan)
        if not self.layout.mounted:
            relocate_environments(self.folder, self._root)
        self._save(read_at=now, unreadable=tuple(sorted(unreadable)))

    def remove(self, but: Iterable[str] = ()) -> None:
        """Delete the copy. The named files stay in its folder, from where `signoff apply --path` takes them."""
        view = self.view
        kept = self._place / "kept"
        self._file.unlink(missing_ok=True)
        for name in but:
            if os.path.lexists(file := view.find(name)):
                (kept / name).parent.mkdir(parents=True, exist_ok=True)
                file.rename(kept / name)
        if not kept.exists():
            remove_folder(self._place)
            return
        for entry in set(self._place.iterdir()) - {kept}:
            remove_folder(entry)
        self.folder.parent.mkdir(exist_ok=True)
        kept.rename(self.folder)

    def _bring_folders(self, source: View, names: list[str], too_large: Iterable[str] = ()) -> None:
        layers = self.layers if self.layout.has_overlays else None
        too_large = list(too_large)
        overlays, left = bring_folders(source, names, self.folder, layers, self._home.folders)
        for name in left:
            folder = source.folder / name
            if folder.name in BUILD_CACHES:
                (self.folder / name).rmdir()
            elif holds_packages(folder) or size_up_to(folder, sys.maxsize, LARGEST_COPY):
                copy_folder(folder, self.folder / name, self._home.folders)
            else:
                too_large.append(name)
        for name in too_large:
            (self.folder / name).mkdir(parents=True, exist_ok=True)
            if not self.layout.mounted:
                for entry in (self._root / name).iterdir():
                    (self.folder / name / entry.name).symlink_to(entry)
        lowers = self.layout.lowers | {name: tuple(map(str, overlay.lowers)) for name, overlay in overlays.items()}
        self.layout = self.layout.model_copy(
            update={"lowers": lowers, "too_large": (*self.layout.too_large, *too_large)}
        )

    def _freeze_repositories(self, scan: Scan) -> None:
        """A copy that is not mounted gets none, since nothing would keep the user's objects read-only."""
        if not self.layout.mounted:
            return
        remove_folder(self._place / "repositories")
        mounts: dict[Path, Path] = {}
        for number, folder in enumerate(git_folders.git_folders(self._root, scan.repositories)):
            mounts[folder] = self._place / "repositories" / str(number)
            mounts |= {objects: objects for objects in git_folders.freeze(folder, mounts[folder])}
        for name in scan.repositories:
            original = self._root / name
            place = self.folder / name
            if os.path.lexists(place) or place.parent.resolve() != place.parent:
                continue
            if original in mounts:
                place.mkdir(parents=True)
            elif os.path.lexists(original):
                replace_file(original, place)
        self.layout = self.layout.model_copy(
            update={"repositories": {str(seen): str(source) for seen, source in mounts.items()}}
        )

    def _now(self) -> int:
        os.utime(self._place)
        return self._place.stat().st_mtime_ns

    def _save(self, **changes: object) -> None:
        self.layout = self.layout.model_copy(update=changes)
        write_text(self._file, json.dumps(self.layout.model_dump()))


def _written_at(file: Path) -> int:
    try:
        return file.lstat().st_ctime_ns
    except OSError:
        return 0
