"""Carries a run's snapshots through a shared log, so that machines need no shared disk."""

import sqlalchemy as sa

from signoff.core.events import Event, Snapshot
from signoff.core.state import State
from signoff.store.schema import packs
from signoff.workspace.history import History


def of(event: Event, state: State, history: History) -> dict[str, bytes]:
    """The git packs that must travel with an event.

    For each snapshot that the event names, what the newest checkpoint lacks of it.
    """
    named = (value for _, value in event if isinstance(value, Snapshot))
    known = state.work.checkpoints[-1:]
    return {snapshot.id: history.pack(snapshot, known) for snapshot in named if snapshot not in known}


def receive(connection: sa.Connection, run: str, history: History) -> None:
    own = packs.c.run == run
    listed = connection.execute(sa.select(packs.c.number, packs.c.snapshot).where(own).order_by(packs.c.number)).all()
    for number, snapshot in listed:
        if not history.holds(run, snapshot):
            query = sa.select(packs.c.data).where(own, packs.c.number == number, packs.c.snapshot == snapshot)
            history.unpack(run, snapshot, connection.execute(query).scalar_one())
