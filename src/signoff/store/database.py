"""Opens the log's database, which is a file or a team's Postgres, and brings it up to our tables."""

import sqlite3
from functools import cache
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.pool import ConnectionPoolEntry

from signoff.config.extras import require
from signoff.config.home import Home
from signoff.config.layers import load_settings
from signoff.core.errors import InputError, SignoffError
from signoff.store.schema import VERSION, metadata

_version = sa.Table("alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))
_UPGRADE_LOCK = 0x5160FF
_NO_ROOM_TO_SHARE = ("SQLITE_IOERR_SHMOPEN", "SQLITE_IOERR_SHMSIZE", "SQLITE_FULL")
_PAGES_AT_ONCE = 32


def connect(home: Home) -> sa.Engine:
    if home.database_url:
        return _postgres(home)
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(home.database)), connect_args={"timeout": 30})
    sa.event.listen(engine, "do_connect", _open_file)
    sa.event.listen(engine, "checkin", _close_if_exclusive)
    with engine.connect() as connection:
        is_current = _stored_version(connection) == VERSION
    if not is_current:
        with FileLock(f"{home.database}.lock"), engine.begin() as connection:
            if _stored_version(connection) is None:
                connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            _upgrade(connection, home)
    return engine


def place(home: Home) -> str:
    """Where the log is, for a message, and so with no password."""
    return postgres_url(home).set(query={}).render_as_string() if home.database_url else str(home.database)


def postgres_url(home: Home) -> sa.URL:
    try:
        url = sa.make_url(home.database_url)
        if url.get_backend_name() in ("postgres", "postgresql") and "@" not in (url.host or ""):
            return url.set(drivername="postgresql")
    except (sa.exc.ArgumentError, ValueError):
        pass
    raise InputError(
        "SIGNOFF_DATABASE_URL must be like postgresql://USER:PASSWORD@HOST/NAME, with an @ in PASSWORD as %40."
    )


def takeover_after(home: Home) -> float:
    return load_settings(home, None, {})[0].takeover_after


@cache
def _postgres(home: Home) -> sa.Engine:
    url = postgres_url(home).set(drivername="postgresql+psycopg")
    require("postgres")
    # A process that is paused in a transaction must not keep its locks from the one that takes over.
    patience = int(takeover_after(home) * 1000)
    options = f"{url.query.get('options', '')} -c idle_in_transaction_session_timeout={patience}"
    arguments = {"options": options, "connect_timeout": 10, "tcp_user_timeout": max(patience, 10_000)}
    engine = sa.create_engine(url, connect_args=arguments, pool_pre_ping=True, pool_size=2)
    with engine.begin() as connection:
        if _stored_version(connection) != VERSION:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_UPGRADE_LOCK)))
            _upgrade(connection, home)
    return engine


def _open_file(
    _dialect: sa.Dialect, entry: ConnectionPoolEntry, arguments: list[Any], options: dict[str, Any]
) -> sqlite3.Connection:
    """Even a reader needs room for the file through which processes share the log. An exclusive one does not."""

    def opened(locking: str) -> sqlite3.Connection:
        connection: sqlite3.Connection = sqlite3.connect(*arguments, **options)
        try:
            connection.execute(f"PRAGMA locking_mode={locking}")
            # With a write-ahead log this loses nothing to a killed process, and stays consistent through a power cut.
            connection.execute("PRAGMA synchronous=NORMAL")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    try:
        return opened("NORMAL")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname not in _NO_ROOM_TO_SHARE:
            raise
    entry.info["exclusive"] = True
    return opened("EXCLUSIVE")


def _close_if_exclusive(_connection: object, entry: ConnectionPoolEntry) -> None:
    """It keeps other processes out for as long as it is open."""
    if entry.info.pop("exclusive", False):
        entry.invalidate()


def shrink(connection: sa.Connection) -> None:
    """Gives a SQLite file's unused pages back to the disk, in steps so small that a full disk has room for them."""
    script = f"PRAGMA wal_checkpoint; PRAGMA incremental_vacuum({_PAGES_AT_ONCE});"
    unused = connection.exec_driver_sql("PRAGMA freelist_count").scalar_one()
    for _ in range(0, unused, _PAGES_AT_ONCE):
        connection.connection.cursor().executescript(script)
    connection.exec_driver_sql("PRAGMA wal_checkpoint")


def _stored_version(connection: sa.Connection) -> str | None:
    return (
        connection.scalar(sa.select(_version.c.version_num))
        if sa.inspect(connection).has_table(_version.name)
        else None
    )


def _upgrade(connection: sa.Connection, home: Home) -> None:
    version = _stored_version(connection)
    is_foreign = not version.isdecimal() if version else home.database_url and sa.inspect(connection).get_table_names()
    if is_foreign:
        raise InputError(f"{place(home)} holds another program's tables. Give Signoff a database of its own.")
    if version is None:  # a new store needs no migration, and so not Alembic's slow import
        metadata.create_all(connection)
        _version.create(connection, checkfirst=True)
        connection.execute(_version.insert().values(version_num=VERSION))
    elif int(version) > int(VERSION):
        raise SignoffError(f"{place(home)} was written by a newer Signoff. Upgrade to open it.")
    elif version != VERSION:
        migrate(connection)


def migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "signoff.store:migrations")
    command.upgrade(config, "head")
