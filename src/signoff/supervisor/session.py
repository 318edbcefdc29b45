"""One process's share of a run, from opening the workspace to the last checkpoint."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path

from signoff.config.settings import Settings
from signoff.core.endings import Stop
from signoff.core.events import IgnoreRules, Snapshot, TurnEnded, WorkspaceOpened
from signoff.core.text import some
from signoff.providers.launcher import Launcher
from signoff.store import heartbeat
from signoff.store.log import RunLog
from signoff.supervisor.checkpoints import INTERRUPTED, Checkpoints
from signoff.supervisor.folder import Folder
from signoff.supervisor.prepare import Job, SavedBase
from signoff.supervisor.run import Run
from signoff.workspace import disk
from signoff.workspace.copy import Copy
from signoff.workspace.history import History
from signoff.workspace.ignore import freeze_rules
from signoff.workspace.launcher import sandbox_for
from signoff.workspace.sandbox.view import View
from signoff.workspace.swap import recover
from signoff.workspace.trial_copy import TrialCopy
from signoff.workspace.workspace import Workspace


class Session:
    def __init__(self, job: Job, log: RunLog) -> None:
        self.job = job
        self.log = log
        self.processes = AsyncExitStack()
        self.left_behind: list[str] = []
        """Ignored files that outlast the copy of a run that is done."""
        self._checkpoints: Checkpoints | None = None
        self._copy: Copy | None = None

    async def open_run(
        self,
        start: Callable[[Workspace], Snapshot] = Workspace.snapshot,
        freeze: Callable[[Path], IgnoreRules] = freeze_rules,
    ) -> Run:
        job, log = self.job, self.log
        disk.require_room(job.root, job.home.state)
        for warning in job.warnings:
            log.notice(warning)
        is_new = not log.state.work.checkpoints
        if log.state.work.on_copy or (is_new and self._can_have_a_copy()):
            self._copy = Copy(job.home, job.root, log.run)
        workspace = await asyncio.to_thread(self._open_workspace, freeze)
        checkpoints = Checkpoints(log, workspace, job.settings.protect, allow_git=job.settings.allow_git)
        if is_new:
            snapshot, hidden = await asyncio.to_thread(lambda: (start(workspace), self._hidden_tests(workspace)))
            opened = WorkspaceOpened(snapshot=snapshot, rules=workspace.rules, hidden=hidden, on_copy=bool(self._copy))
            log.record(opened)
            checkpoints.warn_of_unstored()
        else:  # no user edits a copy
            await checkpoints.save(
                INTERRUPTED, paused_at=None if self._copy else heartbeat.stopped_at(job.home, log.run)
            )
        self._checkpoints = checkpoints
        self._warn_of_gaps()
        self.processes.enter_context(heartbeat.beating(job.home, log.run))
        if not is_new and (folder := self._folder(workspace)):
            await folder.take_changes()
        return self.run_with(job.settings, workspace, checkpoints)

    def run_with(self, settings: Settings, workspace: Workspace, checkpoints: Checkpoints) -> Run:
        job = self.job
        scratch = self.job.home.scratch(self.log.run)
        access = settings.model_copy(update={"hidden": job.origin.hidden}) if job.origin else settings
        launcher = Launcher(
            job.home,
            access,
            job.environment,
            job.root,
            scratch,
            checkpoints.read_only_paths,
            self._copy,
        )
        trial_copy = TrialCopy(workspace, checkpoints.restoring_afterwards, scratch, launcher.sandbox)
        folder = self._folder(workspace)
        return Run(self.log, settings, job.root, workspace, checkpoints, launcher, trial_copy, self._copy, folder)

    def _folder(self, workspace: Workspace) -> Folder | None:
        if self._copy and self.log.state.ends_with_a_merge:
            return Folder(self.log, self.job.root, self._copy, workspace)
        return None

    def _can_have_a_copy(self) -> bool:
        """Whether the run can work on a copy. If it cannot, and the user has not asked for that, log why."""
        job = self.job
        if job.settings.in_place or job.remote:  # a clone is the run's own already
            return False
        if isinstance(job.base, SavedBase):
            return True  # the gate's user goes on editing, so it has a copy even where none can be mounted
        if why_no_mounts := sandbox_for(job.settings, job.home).why_no_mounts:
            why = f"no copy can be mounted, as {why_no_mounts}"
        elif job.settings.allow_git:
            why = "the agent's commits are to reach your repository"
        else:
            return True
        self.log.notice(f"This run works in your folder itself, since {why}. Leave the folder alone until it ends.")
        return False

    def _open_workspace(self, freeze: Callable[[Path], IgnoreRules]) -> Workspace:
        job = self.job
        run = self.log.run
        state = self.log.state
        copy = self._copy
        files: Snapshot | None = None
        if state.work.checkpoints:
            rules, files = state.work.rules, state.work.latest
        elif job.origin:
            rules, files = job.origin.rules, job.origin.snapshot
        else:
            rules = freeze(job.root)
        if not copy:
            return Workspace(job.home, job.root, run, rules)
        history = History(job.home, job.root)
        sandbox = sandbox_for(job.settings, job.home)
        if not job.origin:
            history.git.create(job.root)
        if not job.origin and not job.branch:  # only the holder of the folder may mend it
            recover(history, job.root)
        if state.work.checkpoints and copy.exists:
            workspace = Workspace(job.home, copy.folder, run, rules, history)
            if copy.fits(sandbox):
                return workspace
            files = workspace.snapshot()  # it may hold a turn that has no checkpoint
        copy.make(job.origin.view if job.origin else View(job.root), rules, sandbox)
        workspace = Workspace(job.home, copy.folder, run, rules, history)
        if files:
            current = workspace.snapshot()
            ignored = set(workspace.scan.ignored_files)
            workspace.restore(current, files, lambda path: path not in ignored)
        return workspace

    def _warn_of_gaps(self) -> None:
        if not self._copy:
            return
        if unreadable := self._copy.layout.unreadable:
            self.log.notice(f"Unreadable, and so missing from the run's copy: {some(unreadable)}.")
        if too_large := self._copy.layout.too_large:
            self.log.notice(
                f"No overlay can be mounted, so these folders of over 1 GB are not copied: {some(too_large)}."
            )

    def _hidden_tests(self, workspace: Workspace) -> Snapshot | None:
        folder = self.job.settings.hidden
        return workspace.beside(Path(folder), freeze_rules(Path(folder))).snapshot() if folder else None

    async def save_last_turn(self, stop: Stop) -> None:
        """Checkpoint a turn that the end of the run has cut off. Call it when the processes have ended."""
        turn = self.log.state.turn
        out_of_budget = TurnEnded(outcome="cut", detail="a budget ran out")
        if self._checkpoints and turn and not turn.saved:
            await self._checkpoints.save(out_of_budget if stop.status == "exhausted" else INTERRUPTED)
        if self._checkpoints:
            heartbeat.forget(self.job.home, self.log.run)

    def remove_copy(self, stop: Stop) -> None:
        """Delete the run's copy, unless the run can be resumed."""
        if stop.status == "done" or not self.log.state.has_agent or not self.log.state.work.checkpoints:
            Copy(self.job.home, self.job.root, self.log.run).remove(but=self.left_behind)
