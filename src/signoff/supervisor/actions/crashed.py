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
    if not state.work.on_copy and (crash := heartbeat.stopped_at(home, log.run)):
        asyncio.run(Checkpoints(log, folder, settings).save(INTERRUPTED, paused_at=crash))
        heartbeat.forget(home, log.run)
    elif (
        state.work.on_copy and state.turn and not state.turn.saved and (copy := Copy(home, folder.root, log.run)).exists
    ):
        asyncio.run(Checkpoints(log, folder.beside(copy.folder, state.work.rules), settings).save(INTERRUPTED))
