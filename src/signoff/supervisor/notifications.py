"""Tells a person, through Apprise, that a run has ended or needs them. Nothing here shows an address."""

import logging
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from signoff.core.errors import InputError
from signoff.core.text import one_line
from signoff.store.log import RunLog
from signoff.supervisor.reports.next_commands import next_commands
from signoff.supervisor.reports.whereabouts import locate

if TYPE_CHECKING:
    from apprise import Apprise

_TIMEOUT = 30
_MOST_COMMANDS = 3
_KINDS = {"done": "success", "failed": "failure", "cancelled": "info"}
_BRACKETS = str.maketrans("<>[]", "‹›()")


def check_addresses(addresses: Sequence[str]) -> None:
    """Raise InputError for an address that Apprise cannot read. Nothing is sent."""
    for number, address in enumerate(addresses, 1):
        if not _sender(address):
            raise InputError(
                f"Address {number} of --notify is not one that Apprise can read. It is not shown, since it is a "
                "secret. One looks like ntfy://TOPIC or slack://TOKEN_A/TOKEN_B/TOKEN_C."
            )


def send_notifications(addresses: Sequence[str], log: RunLog) -> None:
    """Send how the run has ended. A failure is only noted in its log."""
    if not addresses or not (ended := log.state.ended) or not log.state.has_agent or log.state.parent:
        return
    title, body = map(log.redactor.text, _message(log))
    kind = _KINDS.get(ended.status, "warning")
    for number, address in enumerate(addresses, 1):
        sender = _sender(address)
        if not sender or not sender.notify(body, title, kind, body_format="text", timeout=_TIMEOUT):
            log.notice(f"The notification to address {number} of --notify could not be sent.")


def _message(log: RunLog) -> tuple[str, str]:
    run, state = log.run, log.state
    assert state.ended
    status = state.ended.status
    lines = [
        f"Target: {_inert(state.protocol.targets[-1 if state.follows else 0].text, 200)}",
        f"Reason: {_inert(state.ended.reason, 800)}",
    ]
    if state.published:
        lines.append(f"Result: {state.published.form} {one_line(state.published.where, 300)}")
    where = locate(log.store, log.store.find(run), state)
    lines += [f"Next: {command}" for command in next_commands(run, status, state, where)[:_MOST_COMMANDS]]
    return f"Signoff: run {run} in {_inert(PurePath(state.workspace).name, 60)} is {status}", "\n".join(lines)


def _inert(text: str, limit: int) -> str:
    """Apprise escapes Markdown and HTML for a service that reads them. This breaks mentions, tags and links."""
    line = one_line(text, limit).encode(errors="replace").decode().translate(_BRACKETS)
    return re.sub(r"@|:(?=//)|\bwww(?=\.)", lambda match: f"{match[0]}\N{WORD JOINER}", line)


def _sender(address: str) -> "Apprise | None":
    from apprise import Apprise  # slow to import, and seldom needed

    logging.getLogger("apprise").disabled = True  # its warnings can quote an address
    try:
        service = Apprise.instantiate(address)
    except Exception:  # noqa: BLE001 - each service has a parser of its own, whose error can quote the address
        return None
    return Apprise(service) if service else None
