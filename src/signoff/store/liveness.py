"""Whether the process that has a run is still there. On its own machine the system knows, and elsewhere a heartbeat."""

import threading
import time
from contextlib import suppress
from functools import cache

import psutil
import sqlalchemy as sa

from signoff.store.schema import heartbeats

_NOW = sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)
_BEATS_TO_MISS, _A_DAY = 5, 86400


def this_process(machine: str) -> str:
    process = psutil.Process()
    return f"{process.pid} {round(_born_after_boot(process))} {machine}"


def has_died_on(machine: str, owner: str) -> bool:
    pid, born, theirs = owner.split(" ", 2)
    if theirs != machine:
        return False
    try:
        process = psutil.Process(int(pid))
        return abs(_born_after_boot(process) - float(born)) > 2 or process.status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return True


def _born_after_boot(process: psutil.Process) -> float:
    """Process ids are used again. Time since boot tells the uses apart, and survives a change of the clock."""
    return process.create_time() - psutil.boot_time()


def beating(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(heartbeats.c.name).where(heartbeats.c.until > _NOW)))


@cache
def keep_beating(engine: sa.Engine, name: str, lasts: float) -> None:
    """Start a heartbeat in the shared log.

    For as long as this process lives. The first beat is in when this returns.
    """
    from sqlalchemy.dialects.postgresql import insert

    beat = insert(heartbeats).values(name=name, until=_NOW + lasts)
    beat = beat.on_conflict_do_update(index_elements=["name"], set_={"until": beat.excluded.until})
    with engine.begin() as connection:
        connection.execute(heartbeats.delete().where(heartbeats.c.until < _NOW - _A_DAY))
        connection.execute(beat)

    def for_ever() -> None:
        while True:
            time.sleep(lasts / _BEATS_TO_MISS)
            with suppress(sa.exc.SQLAlchemyError), engine.begin() as connection:
                connection.execute(beat)

    threading.Thread(target=for_ever, daemon=True).start()
