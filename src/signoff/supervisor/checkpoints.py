"""Keeps the workspace and the log in step, and reverts what was not the agent's to change."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from signoff.core.events import Checkpointed, PutBack, PutBackCause, Snapshot, TurnEnded
from signoff.core.text import some
from signoff.store.log import RunLog
from signoff.supervisor.untracked import UntrackedFiles
from signoff.workspace.history import Edits
from signoff.workspace.ignore import CACHE_FOLDERS, patterns
from signoff.workspace.workspace import Workspace

INTERRUPTED = TurnEnded(outcome="interrupted")
MOST_MOUNTS = 500
"""Bubblewrap slows with each mount. Protected files past this number are only restored after each turn."""


class Checkpoints:
    def __init__(self, log: RunLog, workspace: Workspace, protect: Sequence[str], *, allow_git: bool) -> None:
        self._log = log
        self._workspace = workspace
        self._allow_git = allow_git
        self._protect_globs = protect
        self._protect = patterns(protect)
        self._protected: list[str] | None = None
        self._open_blocks = 0
        self._untracked = UntrackedFiles(workspace)
        log.listeners.append(self._untracked.listen)

    def read_only_paths(self) -> list[str]:
        """The repositories, files and whole folders that the agent may not write."""
        if self._protected is None:
            self._protected = self._find_protected()[:MOST_MOUNTS]
        if self._allow_git:
            return self._protected
        return [*self._workspace.scan.repositories, *self._protected]

    def _find_protected(self) -> list[str]:
        scan, globs = self._workspace.scan, self._protect_globs
        if not globs:
            return []
        whole = not any(glob.startswith("!") for glob in globs)
        folders = {
            name for name in scan.folders + scan.ignored_folders if whole and self._protect.match_file(f"{name}/")
        }
        # A scan does not enter ignored folders, but the user may name a file in one.
        root = self._workspace.root
        paths = (glob.strip("/") for glob in globs if "**" not in glob)
        named = {file.relative_to(root).as_posix() for path in paths if path.strip(".") for file in root.glob(path)}
        found = {*folders, *named, *self._protect.match_files(scan.files + scan.ignored_files)}
        for glob in globs:
            if not glob.startswith("!") and not any(
                patterns([glob]).match_files(f"{name}{end}" for name in found for end in ("", "/"))
            ):
                self._log.notice(f"--protect {glob} matches no file yet.")
        return sorted(name for name in found if name.rpartition("/")[0] not in folders)

    async def save(self, ending: TurnEnded | None = None, *, paused_at: float | None = None) -> None:
        """Checkpoint the turn, which is first closed with `ending` if it is still open.

        What has changed since `paused_at` is the user's, and is neither put back nor undone.
        """
        state = self._log.state
        snapshot = await asyncio.to_thread(self._workspace.snapshot)
        theirs = set() if paused_at is None else self._changed_since(paused_at, snapshot)
        turn = state.turn if state.turn and not state.turn.saved else None
        if turn and ending and not turn.ending:
            self._log.record(ending)
        if not turn:
            snapshot = await self._put_back_what_checks_wrote(snapshot, theirs)
        elif turn.phase == "examine":
            self._workspace.clear_caches(*CACHE_FOLDERS)  # they would give its tests away
            snapshot = await self._put_back(snapshot, "examiner", lambda path: path not in theirs)
        elif turn.phase in ("research", "plan"):
            snapshot = await self._put_back(snapshot, "planning", lambda path: path not in theirs)
        else:
            snapshot = await self._put_back_the_users_files(snapshot, theirs)
        if turn or snapshot != state.work.latest:
            self._record(snapshot, theirs)

    async def adopt(self) -> None:
        """Checkpoint a change that no agent's turn made."""
        self._record(await asyncio.to_thread(self._workspace.snapshot), set())

    def bring_in(self, edits: Edits) -> None:
        """Write a child run's edits, and checkpoint them.

        It blocks, so that no cancellation comes between the files and their checkpoint.
        """
        self._workspace.apply(edits)
        self._record(self._workspace.snapshot(), set())

    def note_users_edits(self) -> None:
        """Checkpoint the user's edits to a run in place, while all its agents work on copies of their own."""
        if not self._log.state.work.on_copy and (snapshot := self._workspace.snapshot()) != self._log.state.work.latest:
            self._record(snapshot, self._changed_since(0, snapshot))

    def roll_back(self, position: int) -> None:
        """Restore an earlier checkpoint, but for what the user has edited since. It blocks, as `bring_in` does."""
        state, workspace = self._log.state, self._workspace
        theirs = {path for later, paths in state.work.user_edits.items() if later > position for path in paths}
        workspace.restore(workspace.snapshot(), state.work.checkpoints[position], lambda path: path not in theirs)
        self._record(workspace.snapshot(), set())

    @asynccontextmanager
    async def restoring_afterwards(self) -> AsyncIterator[None]:
        """Restore the newest checkpoint at the end of the block, whatever the checks wrote.

        Of blocks that overlap in time, the last one to end does that.
        """
        self._open_blocks += 1
        try:
            yield
        finally:
            self._open_blocks -= 1
            if not self._open_blocks:
                await self.save()

    async def revert_edits(self) -> None:
        """Restore the files that a check has edited. The next check may use what it built, so new files stay."""
        snapshot = await asyncio.to_thread(self._workspace.snapshot)
        edited = {
            change.path
            for change in self._workspace.history.changes(self._log.state.work.latest, snapshot)
            if change.old
        }
        await self._put_back(snapshot, "checks", edited.__contains__)

    async def _put_back_the_users_files(self, snapshot: Snapshot, theirs: set[str]) -> Snapshot:
        if self._protect_globs:
            snapshot = await self._put_back(
                snapshot, "protected", lambda path: path not in theirs and self._protect.match_file(path)
            )
        if swept := self._untracked.swept_away(self._log.state, snapshot) - theirs:
            snapshot = await self._put_back(snapshot, "untracked", swept.__contains__)
        return snapshot

    async def _put_back_what_checks_wrote(self, snapshot: Snapshot, theirs: set[str]) -> Snapshot:
        keep = theirs | {path for path in self._workspace.scan.ignored_files if not self._protect.match_file(path)}
        return await self._put_back(snapshot, "checks", lambda path: path not in keep)

    def _changed_since(self, moment: float, snapshot: Snapshot) -> set[str]:
        """A file that is gone has left its time on the folder above it."""
        paths = (change.path for change in self._workspace.history.all_changes(self._log.state.work.latest, snapshot))
        root = self._workspace.root
        return {
            path
            for path in paths
            if next(place for place in (root / path, *(root / path).parents) if os.path.lexists(place)).lstat().st_ctime
            > moment
        }

    async def _put_back(self, snapshot: Snapshot, why: PutBackCause, only: Callable[[str], bool]) -> Snapshot:
        latest = self._log.state.work.latest
        paths = await asyncio.to_thread(self._workspace.restore, snapshot, latest, only) if snapshot != latest else []
        if not paths:
            return snapshot
        self._log.record(PutBack(why=why, snapshot=snapshot, paths=tuple(paths)))
        return await asyncio.to_thread(self._workspace.snapshot)

    def _record(self, snapshot: Snapshot, theirs: set[str]) -> None:
        state, history = self._log.state, self._workspace.history
        touched = [change.path for change in history.all_changes(state.work.latest, snapshot)]
        moved = snapshot.tree != state.work.latest.tree
        differing = (
            {change.path for change in history.changes(state.work.start, snapshot)} if moved else state.work.differing
        )
        event = Checkpointed(
            snapshot=snapshot,
            touched=tuple(path for path in touched if path not in theirs),
            by_user=tuple(sorted(theirs)),
            now_differ=tuple(sorted(differing - state.work.differing)),
            differ_no_more=tuple(sorted(state.work.differing - differing)),
        )
        self._log.record(event)
        self.warn_of_unstored()

    def warn_of_unstored(self) -> None:
        if unstored := self._workspace.unstored:
            self._log.notice(
                f"Unreadable or over 100 MB, so not in snapshots, and never merged or undone: {some(unstored)}."
            )
