"""Finds what a run has done to files that git ignores. None of it is part of the work."""

import filecmp
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from signoff.supervisor.run import Run
from signoff.workspace import packages
from signoff.workspace.copying import walk, written_since
from signoff.workspace.history import Blob, Edits
from signoff.workspace.ignore import BUILD_CACHES, holds_packages
from signoff.workspace.packages import InstalledPackage
from signoff.workspace.restore import folders_above
from signoff.workspace.sandbox.overlays import hides_files
from signoff.workspace.trial_copy import Reverts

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


def find_ignored_changes(run: Run) -> IgnoredChanges:
    state, history, found = run.state, run.workspace.history, IgnoredChanges()
    for change in history.all_changes(state.start, state.latest):
        if change.old != change.new and change.path not in state.differing and change.path not in state.accepted:
            found.small[change.path] = change.old
    if run.copy:
        for name in history.manifest(state.latest).unstored:
            file = run.workspace.root / name
            if file.is_file() and file.lstat().st_ctime_ns > run.copy.layout.made_at:
                found.other |= _with_originals({name: file}, run.root)
                found.small.pop(name, None)
    known = history.manifest(state.start).ignored_folders
    for folder in run.workspace.scan.kept_folders:
        _look_into(folder, run, found, has_originals=bool(run.copy) or folder not in known)
    installed_into = {package.folder for package in found.installed}
    for folder in known if run.copy else ():
        if folder not in installed_into and not folder.endswith(BUILD_CACHES) and _has_lost_files(folder, run):
            found.emptied[folder] = run.root / folder
    outside = run.launcher.caches.agents_environments
    fresh = {f"{outside.name}/{name}": outside / name for name in written_since(outside, 0)}
    found.beyond_undoing += _hand_edits(outside.name, fresh, run, IgnoredChanges())
    for files in (found.small, found.other):
        for name in list(filter(_LEFT_BY_TOOLS.search, files)):
            del files[name]
    return found


def _look_into(folder: str, run: Run, found: IgnoredChanges, *, has_originals: bool) -> None:
    name, place = folder.rpartition("/")[2], run.workspace.root / folder
    is_packages = name in _TEST_ENVIRONMENTS or holds_packages(place) or holds_packages(run.root / folder)
    if not is_packages and (name in BUILD_CACHES or name.endswith(".egg-info") or not has_originals):
        return
    if run.copy and (overlay := run.copy.view.overlays.get(folder)):
        place = overlay.upper
    since = run.copy.layout.made_at if run.copy else int(run.state.started_at * 10**9)
    fresh = {f"{folder}/{name}": place / name for name in written_since(place, since)}
    if is_packages:
        fresh = {name: fresh[name] for name in _hand_edits(folder, fresh, run, found)}
    if not has_originals:
        found.beyond_undoing += fresh
        return
    changed = _with_originals(fresh, run.root) if run.copy else dict.fromkeys(fresh)
    (found.in_packages if is_packages else found.other).update(changed)


def _has_lost_files(folder: str, run: Run) -> bool:
    assert run.copy
    if folder in run.copy.layout.too_large or not (run.root / folder).is_dir():
        return False
    if overlay := run.copy.view.overlays.get(folder):
        return hides_files(overlay)
    entries = walk(run.root / folder, run.workspace.own_folders)
    return any(not os.path.lexists(run.workspace.root / folder / name) for name, _ in entries)


def _hand_edits(folder: str, fresh: dict[str, Path], run: Run, found: IgnoredChanges) -> list[str]:
    """The newly written files that no declared package accounts for. The packages are added to `found`."""
    if not fresh:
        return []
    name = folder.rpartition("/")[2]
    if name == "vendor":  # its tools keep no list of what they wrote
        is_installed = any(map(packages.declares_dependencies, run.state.differing)) or not (run.root / folder).exists()
        return [] if is_installed else list(fresh)
    if any(path.startswith(f"{folder}/conda-meta/") for path in fresh):
        return []
    by_bun = any(run.workspace.root.glob("bun.lock*"))
    new = [one for one in packages.installed_in(folder, fresh, by_bun=by_bun) if not _is_the_users_version(one, run)]
    honest = new
    if new and name not in _TEST_ENVIRONMENTS:
        honest = packages.declared(new, _declarations(run))
        found.installed += honest
        found.undeclared += [package for package in new if package not in honest]
    accounted = {path for package in honest for path in package.files}
    patched = tuple(f"node_modules/{name}/" for name in _patched_packages(run))
    return [
        path
        for path in fresh
        if path not in accounted
        and packages.is_code_of_a_package(path, fresh)
        and not any(package in path for package in patched)
    ]


def _is_the_users_version(package: InstalledPackage, run: Run) -> bool:
    """Then an install cannot have changed it, and each file is compared with the user's."""
    return bool(run.copy and package.place) and packages.node_version(run.root / package.place) == package.version


def _declarations(run: Run) -> str:
    """All text that can name a dependency. A tool that the user's own check runs needs no declaration."""
    state, history = run.state, run.workspace.history
    blobs = history.blobs(state.latest)
    files = [history.content(blob) for path, blob in blobs.items() if packages.declares_dependencies(path)]
    asked = [*state.protocol.commands_and_suite, *(target.text for target in state.protocol.targets)]
    return "\n".join([*asked, *(data.decode(errors="replace") for data in files)])


def _patched_packages(run: Run) -> Iterator[str]:
    """patch-package edits these after each install, from files such as patches/@scope+name+1.0.0.patch."""
    for file in run.workspace.root.glob("patches/*+*.patch"):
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


def as_the_user_has_them(run: Run) -> tuple[Edits, Reverts]:
    """What takes all of a run's changes to ignored files back, installs included."""
    changes, history = find_ignored_changes(run), run.workspace.history
    if not run.launcher.sandbox.confines:
        return changes.small, changes.other | changes.in_packages
    folders = {*run.workspace.scan.kept_folders, *history.manifest(run.state.start).ignored_folders}
    reverts = {name: file for name, file in changes.other.items() if folders.isdisjoint(folders_above(name))}
    changed = {package.folder for package in changes.installed} | changes.emptied.keys()
    changed |= {above for name in (*changes.other, *changes.in_packages) for above in folders_above(name)}
    return changes.small, reverts | {
        name: run.root / name if (run.root / name).is_dir() else None for name in folders & changed
    }


def install_commands(run: Run, installed: list[InstalledPackage]) -> list[str]:
    """What the user must run to have the packages that the agent installed in the copy."""
    commands = []
    for folder in dict.fromkeys(package.folder for package in installed):
        above, _, name = folder.rpartition("/")
        files = set(os.listdir(run.workspace.root / above))
        if name == "node_modules":
            command = f"{next((tool for lock, tool in _NODE_INSTALLERS.items() if lock in files), 'npm')} install"
        elif lock := next((lock for lock in _INSTALLERS if lock in files), None):
            command = _INSTALLERS[lock]
        else:
            command = _pip_command(name, [one for one in installed if one.folder == folder], run.root / folder)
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
