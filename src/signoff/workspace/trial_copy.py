"""Shows a command other files at the workspace's own path, where virtual environments and editable installs resolve.

With bubblewrap a second copy is mounted there, and the work is never touched. Without it the files are swapped
in place, under a journal from which any later command on this workspace swaps them back after a crash.
"""

import asyncio
import os
import stat
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from signoff.config.files import remove_folder
from signoff.core.events import Snapshot
from signoff.workspace.copying import copy_files, copy_folder, replace_file
from signoff.workspace.history import Edits
from signoff.workspace.ignored_folders import bring_folders
from signoff.workspace.sandbox.policy import Policy
from signoff.workspace.sandbox.process import Sandbox
from signoff.workspace.sandbox.view import Overlay, View
from signoff.workspace.swap import blob_at, swap_in, swap_out
from signoff.workspace.workspace import Workspace

Reverts = Mapping[str, Path | None]
"""Files and ignored folders that no snapshot holds, each with what to show in its place, or None to leave it out."""


class TrialCopy:
    def __init__(
        self,
        workspace: Workspace,
        tidy: Callable[[], AbstractAsyncContextManager[None]],
        scratch: Path,
        sandbox: Sandbox,
    ) -> None:
        """`tidy` surrounds a command that runs in the workspace itself."""
        self._workspace = workspace
        self._tidy = tidy
        self._scratch = scratch
        self._sandbox = sandbox
        self._layers = scratch / "layers"
        self._copy: Workspace | None = None
        self._in_use = asyncio.Lock()

    def another(self, name: str) -> "TrialCopy":
        """One that can be used at the same time. It needs bubblewrap."""
        return TrialCopy(self._workspace, self._tidy, self._scratch / name, self._sandbox)

    @asynccontextmanager
    async def set(
        self, base: Snapshot, edits: Edits, policy: Policy, *, secret: bool = False, reverts: Reverts | None = None
    ) -> AsyncIterator[Policy]:
        """Lay out `base` with these edits, and give the policy under which a command sees that.

        With `secret` or an offline policy, nothing that the command writes may last, not even in a package cache.
        """
        async with self._in_use:
            if self._sandbox.mounts:
                laid_out = self._mounted(base, edits, reverts or {}, policy, leaves_no_trace=secret or policy.offline)
            else:
                laid_out = self._swapped(edits, reverts or {}, policy)
            async with laid_out as seen:
                yield seen

    @asynccontextmanager
    async def _swapped(self, edits: Edits, reverts: Reverts, policy: Policy) -> AsyncIterator[Policy]:
        history = self._workspace.history
        root = self._workspace.root
        files = {name: file for name, file in reverts.items() if not file or not _is_folder(file)}
        edits = {**edits, **{name: blob_at(history, file) if file else None for name, file in files.items()}}
        async with self._tidy():
            try:
                swap_in(history, root, edits)  # no cancellation may split it
                yield policy
            finally:
                swap_out(history, root)

    @asynccontextmanager
    async def _mounted(
        self, base: Snapshot, edits: Edits, reverts: Reverts, policy: Policy, *, leaves_no_trace: bool
    ) -> AsyncIterator[Policy]:
        preparing = asyncio.create_task(asyncio.to_thread(self._prepare, base, edits, reverts, policy))
        view = None
        try:
            view = await asyncio.shield(preparing)
            if leaves_no_trace and self._sandbox.has_overlays:
                policy = policy.leaving_no_trace(self._layers / "outside")
            if policy.offline:
                view = _closed(view, policy)
            yield replace(policy, view=view)
        finally:
            await asyncio.wait([preparing])  # a thread cannot be cancelled, and must not write into the next use
            remove_folder(self._layers)
            if view and view.shared:
                self._outdate_builds(edits)

    def copy_of(self, base: Snapshot) -> Workspace:
        """A folder with this snapshot's files.

        There is one copy, so that each use costs only what has changed since the last.
        """
        copy = self._copy = self._copy or self._workspace.beside(self._scratch / "copy")
        copy.use_rules(self._workspace.rules)
        copy.reset(base)
        return copy

    def _prepare(self, base: Snapshot, edits: Edits, reverts: Reverts, policy: Policy) -> View:
        copy = self.copy_of(base)
        scan = self._workspace.scan
        source = policy.view or View(self._workspace.root)
        copy.apply(edits)
        for name in (unstored := copy.history.manifest(base).unstored):
            replace_file(None, copy.root / name)
        copy_files(source.folder, copy.root, [name for name in unstored if (source.folder / name).is_file()])
        layers = self._layers if self._sandbox.has_overlays else None
        own = [name for name in scan.kept_folders if name not in reverts]
        overlays, large = bring_folders(source, own, copy.root, layers, self._workspace.own_folders)
        shared = {}
        for folder in large:
            if any(name.startswith(f"{folder}/") for name in reverts):
                copy_folder(source.folder / folder, copy.root / folder, self._workspace.own_folders)
            else:
                shared[folder] = source.folder / folder
        for name, original in reverts.items():
            if original and _is_folder(original):
                overlays |= self._bring_original(name, original, copy.root, layers)
            elif name not in scan.kept_folders:
                _revert(name, original, copy.root, overlays)
        repositories = {policy.workspace / name: source.folder / name for name in scan.repositories}
        read_only = {seen: real for seen, real in repositories.items() if not real.is_symlink()}
        return View(copy.root, overlays, shared, {**read_only, **source.read_only})

    def _bring_original(self, name: str, folder: Path, root: Path, layers: Path | None) -> dict[str, Overlay]:
        """The user's own folder is never shared, since the command could write it."""
        source = View(folder.parents[name.count("/")])
        skip = self._workspace.own_folders
        overlays, left = bring_folders(source, [name], root, layers, skip)
        if left:
            copy_folder(folder, root / name, skip)
        return overlays

    def _outdate_builds(self, edits: Edits) -> None:
        """Without overlays, what was built from the edits is in the work's own folders, and must not be trusted."""
        for path in edits:
            with suppress(OSError):
                os.utime(self._workspace.root / path, follow_symlinks=False)


def _closed(view: View, policy: Policy) -> View:
    """The view with no folder of the work's own to write, and with nothing mounted over what the policy hides."""
    mounts = {**view.read_only, **{policy.workspace / name: folder for name, folder in view.shared.items()}}
    shown = {seen: real for seen, real in mounts.items() if not any(map(seen.is_relative_to, policy.hidden))}
    return replace(view, shared={}, read_only=shown)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _revert(name: str, file: Path | None, root: Path, overlays: Mapping[str, Overlay]) -> None:
    folder = next((folder for folder in overlays if name.startswith(f"{folder}/")), None)
    place = overlays[folder].upper / name.removeprefix(f"{folder}/") if folder else root / name
    if place.parent.resolve() != place.parent:
        return
    replace_file(file, place)
    if folder and not file:
        place.parent.mkdir(parents=True, exist_ok=True)
        os.mknod(place, stat.S_IFCHR, 0)  # an overlay takes this device for a deleted file
