"""Runs the commands that the judge asks for, where they can reach no secret and nothing that is kept from models."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from signoff.checks import file_kinds
from signoff.checks.offline import OfflineRuns
from signoff.core.findings import CommandResult
from signoff.core.state import State
from signoff.workspace.copying import walk
from signoff.workspace.history import Edits
from signoff.workspace.ignore import BUILD_CACHES, holds_packages
from signoff.workspace.launcher import CommandLauncher
from signoff.workspace.trial_copy import Reverts
from signoff.workspace.workspace import Workspace

SECONDS = 60
_BUILT = ("dist", "build", "out", "lib", *BUILD_CACHES)


class Trials:
    def __init__(self, state: State, workspace: Workspace, launcher: CommandLauncher, offline: OfflineRuns) -> None:
        self._state = state
        self._workspace = workspace
        self._launcher = launcher
        self._offline = offline
        self.are_possible = offline.is_possible

    async def run(self, command: str) -> CommandResult:
        launcher = self._launcher.without_what_is_opened()
        edits, reverts = await asyncio.to_thread(self._what_to_leave_out)
        policy = launcher.check_policy(command)
        # A repository's history holds the files that are left out.
        repositories = [launcher.root / name for name in self._workspace.scan.repositories]
        if launcher.repository:
            repositories.append(launcher.repository)
        policy = replace(policy, hidden=(*policy.hidden, *repositories))
        async with self._offline.copy(policy, edits, reverts) as seen:
            return await launcher.command(command, seen, {}, SECONDS)

    def _what_to_leave_out(self) -> tuple[Edits, Reverts]:
        """Ignored files often hold secrets, so only packages and what a build has made stay."""
        workspace, latest = self._workspace, self._state.work.latest
        history = workspace.history
        ignored = history.ignored_paths(latest)
        stored = [path for path in (*history.paths(latest), *ignored) if not workspace.may_be_shown(path)]
        stored += [path for path in ignored if not _is_built(path)]
        others = [
            path for path in history.manifest(latest).unstored if not (_is_built(path) and workspace.may_be_shown(path))
        ]
        for folder in workspace.scan.kept_folders:
            others += self._unseen_in(folder)
        return dict.fromkeys(stored), dict.fromkeys(others)

    def _unseen_in(self, folder: str) -> Iterator[str]:
        view = self._launcher.view_of_checks
        places = view.overlays[folder].folders if folder in view.overlays else (view.folder / folder,)
        may_be_shown = self._workspace.may_be_shown
        is_built = folder.rpartition("/")[2] in _BUILT or folder.endswith(".egg-info")
        if not may_be_shown(f"{folder}/") or not (is_built or any(map(holds_packages, places))):
            yield folder
        elif is_built:
            paths = (f"{folder}/{name}" for place in places for name, _ in walk(place))
            yield from (path for path in paths if not may_be_shown(path))


def _is_built(path: str) -> bool:
    return path.endswith((".so", ".node")) or (file_kinds.is_program(path) and file_kinds.is_generated(path))
