"""What a person can do to a run from another process."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from signoff.config.layers import load_settings
from signoff.config.notify_addresses import forget_addresses, kept_addresses
from signoff.config.secrets import secrets_of
from signoff.config.settings import Settings
from signoff.core.errors import InputError, SignoffError
from signoff.core.events import RunEnded, Status
from signoff.providers.system_prompts import Library
from signoff.store import inbox
from signoff.store.heartbeat import unlogged_time
from signoff.store.log import RunRow, Store
from signoff.supervisor.notifications import send_notifications
from signoff.supervisor.on_finish import call_on_end
from signoff.supervisor.reports.files import write_reports

LONGEST_MESSAGE = 20_000
_PATIENCE = 60


def say(store: Store, row: RunRow, text: str) -> bool:
    """Returns whether the run has taken the message. If not, it waits for a resume."""
    if not text.strip():
        raise InputError("The message is empty.")
    if len(text) > LONGEST_MESSAGE:
        raise InputError(f"The message has {len(text):,} characters, and the limit is {LONGEST_MESSAGE:,}.")
    return _deliver(store, row, "say", secrets_of(Path(row.workspace), None).text(text.strip()))


def choose_system(store: Store, row: RunRow, name: str) -> bool:
    """Returns whether the run has taken the choice."""
    library = Library(store.home, Settings(**store.state(row.run).settings))
    return _deliver(store, row, "system", library.checked(name))


def _deliver(store: Store, row: RunRow, kind: inbox.Kind, text: str) -> bool:
    if not store.state(row.run).has_agent:
        raise InputError(f"Run {row.run} has no agent.")
    if row.status != "done":
        inbox.post(store, row.run, kind, text)
        _wait_while(lambda: inbox.holds(store, row.run, kind) and _is_running(store, row))
    is_waiting = inbox.holds(store, row.run, kind)
    if row.status == "done" or (is_waiting and store.find(row.run).status == "done"):
        raise InputError(f"Run {row.run} is done, so no agent is left to take this. Start a new run.")
    return not is_waiting


def cancel(store: Store, row: RunRow) -> str:
    """Returns the status that the run has afterwards."""
    if row.is_live:
        inbox.post(store, row.run, "cancel")
    end = partial(end_from_outside, store, row.run, "cancelled", "Stopped on request.")
    with suppress(SignoffError):  # a worker may take a queued run at this very moment
        end()
    _wait_while(lambda: _is_running(store, row))
    end()
    return store.find(row.run).status


def end_from_outside(store: Store, run: str, status: Status, reason: str) -> None:
    """Log the end of a run that no process has."""
    log = store.open(run, secrets_of(Path(store.find(run).workspace), None))
    if store.find(run).status in ("queued", "interrupted"):
        for child in log.state.child_runs.children:
            end_from_outside(store, child, status, reason)
        log.record(RunEnded(status=status, reason=reason, late=True, unlogged=unlogged_time(log)))
        write_reports(store, run, store.home.run_folder(run))
        kept = kept_addresses(store.home, run)
        forget_addresses(store.home, run)
        settings = Settings()
        with suppress(InputError):  # settings that cannot be read name no address and no command
            settings = load_settings(store.home, None, {})[0]
        send_notifications(kept or settings.addresses_to_notify, log)
        with suppress(InputError):
            asyncio.run(call_on_end(settings.on_end, log))


def _is_running(store: Store, row: RunRow) -> bool:
    return store.find(row.run).status == "running"


def _wait_while(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while condition() and time.monotonic() < deadline:
        time.sleep(0.1)
