"""Lends the user's logins to our database of opencode 2, which keeps them beside its sessions."""

import json
import sqlite3
from pathlib import Path

from signoff.providers.engines.base import EngineError
from signoff.providers.engines.opencode.databases import belongs_to_v2, connect

_CHOICES = ("wellknown:sources", "websearch:provider")
"""What else the user has answered while connecting a service."""


def share_logins(users: Path, ours: Path) -> None:
    """Give our database the same logins as the user's. All that goes back is a token that our opencode has renewed.

    Until version 2 has the user's database, ours keeps what opencode has imported from version 1's auth.json.
    """
    try:
        if belongs_to_v2(users):
            with connect(users) as source, connect(ours) as copy:
                _share(source, copy)
    except (sqlite3.Error, ValueError) as error:
        raise EngineError(f"opencode's logins could not be copied from {users} to {ours}: {error}.") from None


def _share(source: sqlite3.Connection, copy: sqlite3.Connection) -> None:
    with copy:
        copy.execute("BEGIN IMMEDIATE")  # no renewal can come between our reading and our writing
        _return_renewed_tokens(source, copy)
        columns = sorted(_columns(source) & _columns(copy))
        names = ", ".join(f'"{name}"' for name in columns)
        query = f"SELECT {names} FROM credential ORDER BY id"
        logins = source.execute(query).fetchall()
        if logins != copy.execute(query).fetchall():
            copy.execute("DELETE FROM credential")
            copy.executemany(f"INSERT INTO credential ({names}) VALUES ({', '.join('?' * len(columns))})", logins)
        fields = "key, value, time_created, time_updated"
        for key in _CHOICES:
            rows = source.execute(f"SELECT {fields} FROM kv WHERE key = ?", [key]).fetchall()
            copy.execute("DELETE FROM kv WHERE key = ?", [key])
            copy.executemany(f"INSERT INTO kv ({fields}) VALUES (?, ?, ?, ?)", rows)


def _return_renewed_tokens(source: sqlite3.Connection, copy: sqlite3.Connection) -> None:
    """A provider may honour only the newest refresh token, so without this the user would be signed out."""
    ours = dict(copy.execute("SELECT id, value FROM credential"))
    for login, value in source.execute("SELECT id, value FROM credential").fetchall():
        if login in ours and 0 < _expiry(value) < _expiry(ours[login]):
            with source:
                source.execute(
                    "UPDATE credential SET value = ? WHERE id = ? AND value = ?", [ours[login], login, value]
                )


def _expiry(value: str) -> float:
    """When a login's token runs out, or 0 for a login that is never renewed."""
    match json.loads(value):
        case {"type": "oauth", "expires": int(expiry) | float(expiry)}:
            return max(expiry, 1)
    return 0


def _columns(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM pragma_table_info('credential')")}
