"""Which workers are alive. Each holds a lock, which the system frees when it dies. Other machines see its heartbeat."""

import os
import subprocess
import sys
from pathlib import Path
from secrets import token_hex

from filelock import FileLock, Timeout

from signoff.config.home import Home
from signoff.store import liveness
from signoff.store.log import Store


class Badge:
    """One worker's identity."""

    def __init__(self, store: Store) -> None:
        self.id = token_hex(8)
        home = store.home
        store.keep_beating(f"worker {self.id} {store.machine}")
        _folder(home).mkdir(parents=True, exist_ok=True)
        self.lock = FileLock(_folder(home) / self.id, thread_local=False)

    def discard(self) -> None:
        self.lock.release(force=True)
        Path(self.lock.lock_file).unlink(missing_ok=True)


def alive(store: Store) -> set[str]:
    """The workers that are running. A worker of this machine that has ended may still have a beat that lasts."""
    with store.transaction() as connection:
        names = liveness.beating(connection) if store.is_shared else set()
    workers = (name.split(" ", 2)[1:] for name in names if name.startswith("worker "))
    return _alive_here(store.home) | {worker for worker, machine in workers if machine != store.machine}


def _alive_here(home: Home) -> set[str]:
    return {file.name for file in _folder(home).glob("*") if _is_held(file)}


def ensure_worker(store: Store, run: str) -> bool:
    """Whether one was started. Call it after submitting: a worker that leaves looks at the queue once more."""
    home = store.home
    row = store.find(run)
    if _alive_here(home) or (store.is_shared and not store.is_here(row)):  # a team's workers are started by hand
        return False
    with (home.state / "worker.log").open("ab") as output:
        subprocess.Popen(
            [sys.executable, "-P", "-m", "signoff", "worker", "--until-idle", "--own-only"], cwd=home.state,
            env=environment(home), stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )  # fmt: skip
    return True


def environment(home: Home) -> dict[str, str]:
    """Our variables, with whole paths.

    For a process of ours in another folder, where a relative SIGNOFF_HOME would mean something else.
    """
    return {**os.environ, **({"SIGNOFF_HOME": str(home.config)} if os.environ.get("SIGNOFF_HOME") else {})}


def _folder(home: Home) -> Path:
    return home.state / "workers"


def _is_held(file: Path) -> bool:
    try:
        with FileLock(file, timeout=0):
            return False
    except Timeout:
        return True
