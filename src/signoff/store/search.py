"""Finds events without reading a whole log."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from signoff.core.events import Event
from signoff.store.log import Store, parse_event
from signoff.store.schema import events


class Found(NamedTuple):
    number: int
    at: float
    event: Event


def backwards(store: Store, run: str, start: int) -> Iterator[Found]:
    """Read a run's events in reverse.

    From the event with this number to the first, read only as far as it is asked for.
    """
    query = sa.select(events).where(events.c.run == run).order_by(events.c.number.desc()).limit(100)
    while page := _fetch(store, query.where(events.c.number <= start)):
        yield from page
        start = page[-1].number - 1


def last_of_kind(store: Store, run: str, kind: str, since: float, until: float) -> Event | None:
    query = sa.select(events).where(events.c.run == run, events.c.kind == kind, events.c.at.between(since, until))
    return next((found.event for found in _fetch(store, query.order_by(events.c.number.desc()).limit(1))), None)


def _fetch(store: Store, query: sa.Executable) -> list[Found]:
    with store.transaction() as connection:
        rows = connection.execute(query).all()
    return [Found(row.number, row.at, parse_event(json.loads(row.data))) for row in rows]
