"""Finds what a run has done to files that git ignores. None of it is part of the work."""

import filecmp
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from signoff.core.state import State
from signoff.workspace import packages
from signoff.workspace.copy import Copy
from signoff.workspace.copying import walk, written_since
from signoff.workspace.history import Blob, Edits
from signoff.workspace.ignore import BUILD_CACHES, holds_packages
from signoff.workspace.launcher import CommandLauncher
from signoff.workspace.packages import InstalledPackage
from signoff.workspace.restore import folders_above
from signoff.workspace.sandbox.overlays import hides_files
from signoff.workspace.trial_copy import Reverts
from signoff.workspace.workspace import Workspace

_TEST_ENVIRONMENTS = (".tox", ".nox")
_LEFT_BY_TOOLS = re.compile(
    r"(?:^|/)(?:coverage|htmlcov|test-results|\.nyc_output|\.benchmarks)/"
    r"|(?:^|/)(?:\.coverage[^/]*|(?:coverage|junit)\.(?:xml|json|out)|\.DS_Store|\.eslintcache)$|\.(?:pyc|tsbuildinfo)$"
)
_INSTALLERS = {
    "uv.lock": "uv sync",
    "poetry.lock": "poetry install",
    "Pipfile.lock": "pipenv sync",
}
_NODE_INSTALLERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}


@dataclass
class IgnoredChanges:
    """Each file comes with its original, or with None if it is new."""

    small: dict[str, Blob | None] = field(default_factory=dict)
    """Those that snapshots hold."""
    other: dict[str, Path | None] = field(default_factory=dict)
    """Large files, and those in ignored folders that hold no packages."""
    in_packages: dict[str, Path | None] = field(default_factory=dict)
    """Hand edits, and the files of packages that nothing declares."""
    emptied: dict[str, Path] = field(default_factory=dict)
    """The user's ignored folders from which something was deleted, other than by an installer."""
    beyond_undoing: list[str] = field(default_factory=list)
    """The same, where no original can be shown in their place."""
    installed: list[InstalledPackage] = field(default_factory=list)
    undeclared: list[InstalledPackage] = field(default_factory=list)


@dataclass(frozen=True)
class IgnoredFiles:
    """The ignored files of a run, beside the user's own in `root`. Its methods block."""

    state: State
    root: Path
    workspace: Workspace
    copy: Copy | None
    launcher: CommandLauncher

    def changes(self) -> IgnoredChanges:
        return _find_changes(self)

    def as_the_user_has_them(self) -> tuple[Edits, Reverts]:
        """What takes all of the run's changes to them back, installs included."""
        return _reverts(self)


def _find_changes(files: IgnoredFiles) -> IgnoredChanges:
    state = files.state
    history = files.workspace.history
    found = IgnoredChanges()
    for change in history.all_changes(state.work.start, state.work.latest):
        if (
            change.old != change.new
            and change.path not in state.work.differing
            and change.path not in state.consent.accepted
        ):
            found.small[change.path] = change.old
    if files.copy:
        for name in history.manifest(state.work.latest).unstored:
            file = files.workspace.root / name
            if file.is_file() and file.lstat().st_ctime_ns > files.copy.layout.made_at:
                found.other |= _with_originals({name: file}, files.root)
                found.small.pop(name, None)
    known = history.manifest(state.work.start).ignored_folders
    for folder in files.workspace.scan.kept_folders:
        _look_into(folder, files, found, has_originals=bool(files.copy) or folder not in known)
    installed_into = {package.folder for package in found.installed}
    for folder in known:
        is_refilled = folder in installed_into or folder.endswith(BUILD_CACHES)
        if files.copy and not is_refilled and _has_lost_files(folder, files):
            found.emptied[folder] = files.root / folder
    outside = files.launcher.caches.agents_environments
    fresh = {f"{outside.name}/{name}": outside / name for name in written_since(outside, 0)}
    found.beyond_undoing += _hand_edits(outside.name, fresh, files, IgnoredChanges())
    for changed in (found.small, found.other):
        for name in list(filter(_LEFT_BY_TOOLS.search, changed)):
            del changed[name]
    return found


def _look_into(folder: str, files: IgnoredFiles, found: IgnoredChanges, *, has_originals: bool) -> None:
    name = folder.rpartition("/")[2]
    place = files.workspace.root / folder
    is_packages = name in _TEST_ENVIRONMENTS or holds_packages(place) or holds_packages(files.root / folder)
    if not is_packages and (name in BUILD_CACHES or name.endswith(".egg-info") or not has_originals):
        return
    if files.copy and (overlay := files.copy.view.overlays.get(folder)):
        place = overlay.upper
    since = files.copy.layout.made_at if files.copy else int(files.state.clock.started_at * 10**9)
    fresh = {f"{folder}/{name}": place / name for name in written_since(place, since)}
    if is_packages:
        fresh = {name: fresh[name] for name in _hand_edits(folder, fresh, files, found)}
    if not has_originals:
        found.beyond_undoing += fresh
        return
    changed = _with_originals(fresh, files.root) if files.copy else dict.fromkeys(fresh)
    (found.in_packages if is_packages else found.other).update(changed)


def _has_lost_files(folder: str, files: IgnoredFiles) -> bool:
    assert files.copy
    if folder in files.copy.layout.too_large or not (files.root / folder).is_dir():
        return False
    if overlay := files.copy.view.overlays.get(folder):
        return hides_files(overlay)
    entries = walk(files.root / folder, files.workspace.own_folders)
    return any(not os.path.lexists(files.workspace.root / folder / name) for name, _ in entries)


def _hand_edits(folder: str, fresh: dict[str, Path], files: IgnoredFiles, found: IgnoredChanges) -> list[str]:
    """The newly written files that no declared package accounts for. The packages are added to `found`."""
    if not fresh:
        return []
    name = folder.rpartition("/")[2]
    if name == "vendor":  # its tools keep no list of what they wrote
        is_installed = (
            any(map(packages.declares_dependencies, files.state.work.differing)) or not (files.root / folder).exists()
        )
        return [] if is_installed else list(fresh)
    if any(path.startswith(f"{folder}/conda-meta/") for path in fresh):
        return []
    by_bun = any(files.workspace.root.glob("bun.lock*"))
    new = [one for one in packages.installed_in(folder, fresh, by_bun=by_bun) if not _is_the_users_version(one, files)]
    honest = new
    if new and name not in _TEST_ENVIRONMENTS:
        honest = packages.declared(new, _declarations(files))
        found.installed += honest
        found.undeclared += [package for package in new if package not in honest]
    accounted = {path for package in honest for path in package.files}
    patched = tuple(f"node_modules/{name}/" for name in _patched_packages(files))
    return [
        path
        for path in fresh
        if path not in accounted
        and packages.is_code_of_a_package(path, fresh)
        and not any(package in path for package in patched)
    ]


def _is_the_users_version(package: InstalledPackage, files: IgnoredFiles) -> bool:
    """Then an install cannot have changed it, and each file is compared with the user's."""
    return bool(files.copy and package.place) and packages.node_version(files.root / package.place) == package.version


def _declarations(files: IgnoredFiles) -> str:
    """All text that can name a dependency. A tool that the user's own check runs needs no declaration."""
    state, history = files.state, files.workspace.history
    blobs = history.blobs(state.work.latest)
    contents = [history.content(blob) for path, blob in blobs.items() if packages.declares_dependencies(path)]
    asked = [*state.protocol.commands_and_suite, *(target.text for target in state.protocol.targets)]
    return "\n".join([*asked, *(data.decode(errors="replace") for data in contents)])


def _patched_packages(files: IgnoredFiles) -> Iterator[str]:
    """patch-package edits these after each install, from files such as patches/@scope+name+1.0.0.patch."""
    for file in files.workspace.root.glob("patches/*+*.patch"):
        yield file.name.rpartition("+")[0].replace("+", "/")


def _with_originals(fresh: dict[str, Path], root: Path) -> dict[str, Path | None]:
    """Those that differ from the user's own."""
    changed: dict[str, Path | None] = {}
    for name, file in fresh.items():
        original = root / name
        if not os.path.lexists(original):
            changed[name] = None
        elif not _is_the_same(file, original):
            changed[name] = original
    return changed


def _is_the_same(file: Path, original: Path) -> bool:
    if file.is_symlink() or original.is_symlink():
        return file.is_symlink() and original.is_symlink() and os.readlink(file) == os.readlink(original)
    return os.access(original, os.R_OK) and filecmp.cmp(file, original, shallow=False)


def _reverts(files: IgnoredFiles) -> tuple[Edits, Reverts]:
    changes = _find_changes(files)
    history = files.workspace.history
    if not files.launcher.sandbox.mounts:
        return changes.small, changes.other | changes.in_packages
    folders = {*files.workspace.scan.kept_folders, *history.manifest(files.state.work.start).ignored_folders}
    reverts = {name: file for name, file in changes.other.items() if folders.isdisjoint(folders_above(name))}
    changed = {package.folder for package in changes.installed} | changes.emptied.keys()
    changed |= {above for name in (*changes.other, *changes.in_packages) for above in folders_above(name)}
    return changes.small, reverts | {
        name: files.root / name if (files.root / name).is_dir() else None for name in folders & changed
    }


def install_commands(files: IgnoredFiles, installed: list[InstalledPackage]) -> list[str]:
    """What the user must run to have the packages that the agent installed in the copy."""
    commands = []
    for folder in dict.fromkeys(package.folder for package in installed):
        above, _, name = folder.rpartition("/")
        names = set(os.listdir(files.workspace.root / above))
        if name == "node_modules":
            command = f"{next((tool for lock, tool in _NODE_INSTALLERS.items() if lock in names), 'npm')} install"
        elif lock := next((lock for lock in _INSTALLERS if lock in names), None):
            command = _INSTALLERS[lock]
        else:
            command = _pip_command(name, [one for one in installed if one.folder == folder], files.root / folder)
        if command:
            commands.append(f"cd {shlex.quote(above)} && {command}" if above else command)
    return commands


def _pip_command(environment: str, installed: list[InstalledPackage], users_own: Path) -> str:
    wanted = [package for package in installed if package.name not in ("pip", "setuptools", "wheel")]
    is_project = [any("__editable__" in path or path.endswith(f"/_{p.name}.pth") for path in p.files) for p in wanted]
    pins = [f"{package.name}=={package.version}" for package, own in zip(wanted, is_project, strict=True) if not own]
    if any(is_project):
        pins += ["-e", "."]
    if not pins:
        return ""
    install = shlex.join([f"{environment}/bin/python", "-m", "pip", "install", *pins])
    return install if users_own.exists() else f"python -m venv {shlex.quote(environment)} && {install}"
