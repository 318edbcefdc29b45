"""Keeps what was fetched, to spare the services and to have an answer when they cannot be reached."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import IO, Any, Self, TypeVar

from cachelib import FileSystemCache
from cachelib.serializers import FileSystemSerializer
from platformdirs import user_cache_path
from pydantic import AwareDatetime, Field

from signoff import __version__
from signoff.core.record import Record
from signoff.tools.mcp.fetch import MEGABYTE, UnavailableError

FRESH_FOR = timedelta(hours=1)
_KEPT_FOR = timedelta(days=30)
_MOST_ENTRIES = 300
_DAMAGE = (OSError, ValueError, TypeError, RecursionError)


class Fetched(Record):
    fetched: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    outage: str = ""
    """Why this old copy stands in for a new one."""

    @property
    def provenance(self) -> str:
        when = f"{self.fetched:%Y-%m-%d %H:%M} UTC"
        return f"an old copy from {when}, because: {self.outage}" if self.outage else f"fetched {when}"

    def despite(self, outage: UnavailableError) -> Self:
        return self.model_copy(update={"outage": str(outage).rstrip(".")})


F = TypeVar("F", bound=Fetched)


class _Json(FileSystemSerializer):
    """Stores entries as JSON.

    Never pickle: a confined agent can write this folder, and a server outside the sandbox reads it.
    """

    def dump(self, value: Any, f: IO[bytes], protocol: int = 0) -> None:
        f.write(json.dumps(value).encode())

    def load(self, f: IO[bytes]) -> Any:
        with suppress(*_DAMAGE):
            return json.loads(f.read(MEGABYTE))


class _Files(FileSystemCache):
    serializer = _Json()


def _open() -> _Files:
    return _Files(str(user_cache_path("signoff", appauthor=False) / "research"), _MOST_ENTRIES, _KEPT_FOR)


async def cached(kind: type[F], key: str, fetch: Callable[[], Awaitable[F]]) -> F:
    """Return the stored answer, or fetch and store it. Only a digest of the key is stored."""
    key = ascii((__version__, kind.__name__, key))
    kept = None
    with suppress(*_DAMAGE):
        kept = kind.model_validate(_open().get(key))
    if kept and timedelta() <= datetime.now(UTC) - kept.fetched < FRESH_FOR:
        return kept
    try:
        new = await fetch()
    except UnavailableError as outage:
        if kept:
            return kept.despite(outage)
        raise
    with suppress(*_DAMAGE):
        if len(json.dumps(stored := new.model_dump(mode="json"))) <= MEGABYTE:
            _open().set(key, stored)
    return new
