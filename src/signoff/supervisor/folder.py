"""The user's own folder, as a run on a copy meets it: the user's changes come in, and signed-off work goes out."""

import asyncio
from functools import partial
from pathlib import Path

from signoff.core.amendment import UNHEEDED_EDIT
from signoff.core.events import Applied, MergeBlocked, Rebased, Snapshot
from signoff.core.text import clip, some
from signoff.store.log import RunLog
from signoff.supervisor.folder_writes import write_to_folder
from signoff.supervisor.prepare import PROTOCOL_FILE
from signoff.workspace.copy import Copy
from signoff.workspace.git import ask_repository, split_paths
from signoff.workspace.ignore import freeze_rules, with_tracked
from signoff.workspace.merge import applied_work_that_remains, merge, merged_snapshot
from signoff.workspace.workspace import Workspace


class InTheWayError(Exception):
    def __init__(self, paths: list[str]) -> None:
        super().__init__()
        self.paths = paths


class Folder:
    """Writes the work to the user's folder, and merges the user's changes into the run's copy.

    No process may have the copy mounted while these methods run.
    """

    def __init__(self, log: RunLog, root: Path, copy: Copy, work: Workspace) -> None:
        self._log = log
        self._root = root
        self._copy = copy
        self._work = work
        self._history = work.history
        self._workspace: Workspace | None = None

    async def take_changes(self) -> None:
        """Bring into the copy what the user has done since the run last looked."""
        folder = await asyncio.to_thread(self._look)
        if not self._unmerged():
            self._rebase(folder, folder.snapshot())

    async def apply_work(self) -> None:
        """Write the signed-off work. If the folder has moved on, merge that into the copy, for another review."""
        folder = await asyncio.to_thread(self._look)
        state = self._log.state
        if unmerged := self._unmerged():
            self._log.record(MergeBlocked(why="unmerged", paths=tuple(unmerged)))
            return
        now = folder.snapshot()  # once more, so that next to no time passes between this and the first write
        merge_base = applied_work_that_remains(
            self._history, self._log.run, state.work.start, state.work.in_folder, now
        )
        if now.tree != merge_base.tree:
            self._rebase(folder, now)
            return
        sides = (merge_base, state.work.latest, now)
        wanted = merged_snapshot(self._history, self._log.run, sides, merge(self._history, *sides).edits)
        try:
            write_to_folder(self._log, folder, (now, wanted), partial(self._applied, folder, now))
        except InTheWayError as error:
            self._log.record(MergeBlocked(why="in the way", paths=tuple(error.paths)))

    def _applied(self, folder: Workspace, before: Snapshot, paths: list[str], left: list[str]) -> Applied:
        if blocked := [path for path in left if path in self._log.state.work.differing]:
            raise InTheWayError(blocked)
        latest = self._log.state.work.latest
        return Applied(before=before, after=folder.snapshot(), paths=tuple(paths), holds=latest, at_sign_off=True)

    def _look(self) -> Workspace:
        """The rules are read again, since what the user has since chosen to ignore must stay out of the work."""
        rules = with_tracked(freeze_rules(self._root), self._log.state.work.differing)
        self._workspace = self._workspace or Workspace(self._log.store.home, self._root, self._log.run, rules)
        self._workspace.use_rules(rules)
        self._workspace.snapshot()
        return self._workspace

    def _unmerged(self) -> list[str]:
        entries = split_paths(ask_repository(self._root, "ls-files", "-z", "--unmerged"))
        return sorted({entry.partition("\t")[2] for entry in entries})

    def _rebase(self, folder: Workspace, now: Snapshot) -> None:
        state = self._log.state
        history = self._history
        run = self._log.run
        merge_base = applied_work_that_remains(history, run, state.work.start, state.work.in_folder, now)
        sides = (merge_base, now, state.work.latest)
        merged = merge(history, *sides)
        wanted = merged_snapshot(history, run, sides, merged.edits | merged.conflicts | merged.marked)
        self._work.restore(self._work.snapshot(), wanted, lambda _: True)
        self._work.use_rules(folder.rules)
        self._copy.refresh(folder.scan)
        base = self._without_our_work(merge_base, now)
        snapshot = self._work.snapshot()
        if (base, snapshot, folder.rules, now.tree) == (
            state.work.start,
            state.work.latest,
            state.work.rules,
            state.work.in_folder.tree,
        ):
            return
        event = Rebased(
            base=base,
            snapshot=snapshot,
            holds=now,
            rules=folder.rules,
            paths=tuple(change.path for change in history.changes(merge_base, now)),
            conflicts=tuple(merged.conflicts),
            now_differ=tuple(change.path for change in history.changes(base, snapshot)),
            dropped_patch=self._save_dropped_work(merged.conflicts.keys() - merged.marked.keys()),
        )
        self._log.record(event)
        if PROTOCOL_FILE in event.paths and not state.amendments[state.amendments_heard :]:
            self._log.notice(
                f"{PROTOCOL_FILE} {UNHEEDED_EDIT} `signoff resume {run} --protocol {PROTOCOL_FILE}` amends it."
            )

    def _save_dropped_work(self, paths: set[str]) -> str:
        """Write the work in these files to a patch for the user. Returns what of it the agent may see."""
        if not paths:
            return ""
        state = self._log.state
        file = self._log.store.home.run_folder(self._log.run) / f"conflict-{len(state.work.checkpoints)}.patch"
        file.write_bytes(self._history.patch(state.work.start, state.work.latest, "-p", "--binary", only=paths))
        self._log.notice(f"Your changes have displaced the work in {some(sorted(paths))}. It is saved in {file}")
        return clip(
            self._history.patch(state.work.start, state.work.latest, "-p", only=paths).decode(errors="replace"), 12_000
        )

    def _without_our_work(self, merge_base: Snapshot, now: Snapshot) -> Snapshot:
        """Work that the user took before a sign-off is still the run's, and must not pass for the original."""
        back = merge(self._history, merge_base, self._log.state.work.start, now)
        edits = back.edits | back.conflicts
        return self._history.edited(self._log.run, now, edits) if edits else now
