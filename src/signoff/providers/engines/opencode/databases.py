"""Picks the database that opencode keeps its sessions in. By default, both versions use the same file."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from signoff.providers.engines.base import Setup
from signoff.providers.engines.versions import major, version_of
from signoff.workspace.sandbox.policy import xdg_folder

VARIABLE = "OPENCODE_DB"
_BUSY_TIMEOUT = 10


def data_folder(env: Mapping[str, str]) -> Path:
    return xdg_folder(env, "DATA", ".local/share") / "opencode"


def users(env: Mapping[str, str]) -> Path:
    """The database of the user's own sessions. It may not exist."""
    return data_folder(env) / (env.get(VARIABLE) or "opencode.db")


def connect(file: Path) -> "closing[sqlite3.Connection]":
    """Open a database without creating it."""
    return closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=rw", uri=True, timeout=_BUSY_TIMEOUT))


def belongs_to_v2(file: Path) -> bool:
    """Whether version 2 has made or upgraded this database. Raises sqlite3.Error if it cannot be read."""
    if not file.is_file():
        return False
    with connect(file) as database:
        return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = 'session_v2'").fetchone())


def variables_v1(env: Mapping[str, str]) -> dict[str, str]:
    """Version 1 shares the user's database until version 2 has taken that over. It cannot read it after that."""
    try:
        is_taken = belongs_to_v2(users(env))
    except sqlite3.Error:
        is_taken = False  # opencode will say what is wrong with it
    return {VARIABLE: "signoff-1.db"} if is_taken else {}


def login_variables(program: str, env: Mapping[str, str]) -> dict[str, str]:
    """Version 1 opens its database even to sign in."""
    return {} if major(version_of(program)) == "2" else variables_v1(env)


def ours_v2(setup: Setup, temp: Path) -> Path:
    """The database of version 2, given the place of the engine's temporary folder.

    It is never the user's. Their background service takes up every unfinished session that it finds there, so
    it would go on with a run that was killed: in their own folder, with no sandbox and no supervisor.
    """
    if setup.role == "examine":
        return temp / "examiner.db"
    return data_folder(setup.environment.variables) / "signoff-2.db"


def remove(file: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{file}{suffix}").unlink(missing_ok=True)
