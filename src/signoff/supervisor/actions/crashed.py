"""Saves the turn that a killed run left without a checkpoint."""

import asyncio

from signoff.config.settings import Settings
from signoff.store import heartbeat
from signoff.store.log import RunLog
from signoff.supervisor.checkpoints import INTERRUPTED, Checkpoints
from signoff.workspace.copy import Copy
from signoff.workspace.workspace import Workspace


def save_unfinished_turn(log: RunLog, folder: Workspace) -> None:
    """The caller holds the lock on `folder`, which is the user's."""
    home, state = log.store.home, log.state
    if not state.work.checkpoints:
        return
    settings = Settings(**state.settings)

    def save(workspace: Workspace, paused_at: float | None = None) -> None:
        checkpoints = Checkpoints(log, workspace, settings.protect, allow_git=settings.allow_git)
        asyncio.run(checkpoints.save(INTERRUPTED, paused_at=paused_at))

    if state.work.on_copy:
        copy = Copy(home, folder.root, log.run)
        if state.turn and not state.turn.saved and copy.exists:
            save(folder.beside(copy.folder, state.work.rules))
    elif crash := heartbeat.stopped_at(home, log.run):
        save(folder, crash)
        heartbeat.forget(home, log.run)
