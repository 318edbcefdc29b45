"""Leaves a trace of when a run's process was last alive, to tell its edits from those made after a crash."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from signoff.config.home import Home
from signoff.store.log import Reader

_INTERVAL = 0.1


def _file(home: Home, run: str) -> Path:
    return home.run_folder(run) / ".alive"


def stopped_at(home: Home, run: str) -> float:
    """When a killed run's process was last alive.

    After a clean end it is 0, since then every change since the last checkpoint is the user's.
    """
    try:
        return _file(home, run).stat().st_mtime + 3 * _INTERVAL
    except OSError:
        return 0.0


def unlogged_time(log: Reader) -> float:
    """How long a killed process ran on after its last event."""
    return 0.0 if log.state.ended else max(0.0, stopped_at(log.store.home, log.run) - log.state.clock.now)


def forget(home: Home, run: str) -> None:
    _file(home, run).unlink(missing_ok=True)


@contextmanager
def beating(home: Home, run: str) -> Iterator[None]:
    file = _file(home, run)
    stop = threading.Event()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()

    def beat() -> None:
        while not stop.wait(_INTERVAL):
            with suppress(OSError):
                file.touch()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
