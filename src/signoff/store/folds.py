"""Keeps a run's folded state, so that opening it replays only the newest events."""

import json
from functools import cache
from pathlib import Path

import sqlalchemy as sa
from pydantic import TypeAdapter

from signoff import core
from signoff.core.state import State
from signoff.core.text import digest
from signoff.store.schema import folds

EVERY = 200


def load(connection: sa.Connection, run: str) -> tuple[State, int] | None:
    """The state, and the number of the last event in it."""
    row = connection.execute(sa.select(folds).where(folds.c.run == run, folds.c.shape == _shape())).first()
    try:
        return (_adapter().validate_python(json.loads(row.data)), row.number) if row else None
    except ValueError:
        return None


def save(connection: sa.Connection, run: str, state: State, number: int) -> None:
    data = json.dumps(_adapter().dump_python(state), default=sorted)
    connection.execute(folds.delete().where(folds.c.run == run))
    connection.execute(folds.insert().values(run=run, number=number, shape=_shape(), data=data))


@cache
def _adapter() -> TypeAdapter[State]:
    return TypeAdapter(State)


@cache
def _shape() -> str:
    """Any other code may fold the same events differently."""
    sources = Path(core.__file__).parent.rglob("*.py")
    return digest(sorted(file.read_bytes() for file in sources))
