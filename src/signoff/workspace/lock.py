"""One active run to a folder. The system frees the lock when its holder dies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.core.text import digest


@contextmanager
def claim(home: Home, root: Path, refusal: str = "") -> Iterator[None]:
    folder = home.state / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / digest(os.path.normcase(root)), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(refusal or f"A run is already active in {root}. `signoff list` shows it.") from None
    try:
        yield
    finally:
        lock.release()
