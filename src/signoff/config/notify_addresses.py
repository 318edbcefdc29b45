"""Keeps a queued run's notification addresses for its worker. They are secrets, so they stay out of the log.

The file is in Signoff's own folder, which the sandbox hides, and is deleted when the run ends.
"""

from collections.abc import Sequence
from pathlib import Path

from signoff.config.files import peek, write_text
from signoff.config.home import Home


def keep_addresses(home: Home, run: str, addresses: Sequence[str]) -> None:
    if addresses:
        _file(home, run).parent.mkdir(mode=0o700, exist_ok=True)
        write_text(_file(home, run), "\n".join(addresses), private=True)


def kept_addresses(home: Home, run: str) -> list[str]:
    return peek(_file(home, run)).split()


def forget_addresses(home: Home, run: str) -> None:
    _file(home, run).unlink(missing_ok=True)


def _file(home: Home, run: str) -> Path:
    return home.state / "notify" / run
