"""Carries a person's words, choices and requests to stop to a run, across processes. They wait for a resume."""

import json
from typing import Literal

import sqlalchemy as sa

from signoff.core.events import SystemChosen, UserSaid
from signoff.store.log import RunLog, Store
from signoff.store.schema import inbox

Kind = Literal["say", "system", "cancel"]


def post(store: Store, run: str, kind: Kind, text: str = "") -> None:
    with store.transaction() as connection:
        connection.execute(inbox.insert().values(run=run, kind=kind, data=json.dumps(text)))


def holds(store: Store, run: str, kind: Kind) -> bool:
    with store.transaction() as connection:
        return bool(connection.scalar(sa.select(sa.exists().where(inbox.c.run == run, inbox.c.kind == kind))))


def waiting_messages(store: Store, run: str) -> list[str]:
    query = sa.select(inbox.c.data).where(inbox.c.run == run, inbox.c.kind == "say").order_by(inbox.c.id)
    with store.transaction() as connection:
        return [json.loads(data) for data in connection.scalars(query)]


def discard(store: Store, run: str, kind: Kind) -> None:
    with store.transaction() as connection:
        connection.execute(inbox.delete().where(inbox.c.run == run, inbox.c.kind == kind))


def collect(log: RunLog) -> bool:
    """Move each message into the log, exactly once. Returns whether the run is asked to stop."""
    with log.store.transaction() as connection:
        rows = connection.execute(sa.select(inbox).where(inbox.c.run == log.run).order_by(inbox.c.id)).all()
    for row in rows:
        if row.kind != "cancel":
            text = json.loads(row.data)
            event = UserSaid(text=text) if row.kind == "say" else SystemChosen(name=text)
            log.record(event, together_with=inbox.delete().where(inbox.c.id == row.id))
    return any(row.kind == "cancel" for row in rows)
