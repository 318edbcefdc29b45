"""Carries out one queued run.

A run has a process of its own for its submitter's environment, and so that its crash is no other run's.
Its standard input is a pipe from the worker. When that closes, it saves the run's work and puts it back in the queue.
"""

import asyncio
import os
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from signoff.config.bugs import known_secrets, report_bug
from signoff.config.home import Home
from signoff.core.errors import InputError, SignoffError
from signoff.core.events import Dequeued, RunResumed
from signoff.core.text import some
from signoff.store import submissions
from signoff.store.heartbeat import unlogged_time
from signoff.store.log import RunLog, Store
from signoff.supervisor.actions.steering import end_from_outside
from signoff.supervisor.lifecycle import CancelToken, held_for
from signoff.supervisor.prepare import Job, prepare_again
from signoff.workflows.start import supervise

_LOOK_AGAIN = 0.5


def main(run: str, *, lends_keys: bool) -> None:
    store = Store(Home.find())
    let_go = threading.Event()
    threading.Thread(target=_set_when_input_ends, args=[let_go], daemon=True).start()
    with ExitStack() as held:
        if not _wait_for_the_folder(store, run, held, let_go):
            return
        try:
            missing = _enter_environment(store, run, lends_keys=lends_keys)
            job = prepare_again(store, store.find(run), {})
        except SignoffError as error:
            end_from_outside(store, run, "failed", str(error))
            return
        except Exception as error:  # noqa: BLE001 - trying again would meet the same bug
            secrets = known_secrets(store.home, Path(store.find(run).workspace))
            end_from_outside(store, run, "failed", report_bug(error, store.home.run_folder(run), secrets))
            return
        if log := _take(store, job, run):
            if missing:
                log.notice(
                    f"The queue stores no secret, and its worker lacks these that you had set: {some(missing, 20)}."
                )
            asyncio.run(_until_let_go(job, log, let_go))


async def _until_let_go(job: Job, log: RunLog, let_go: threading.Event) -> None:
    cancel_token = CancelToken()
    work = asyncio.create_task(supervise(job, log, cancel_token=cancel_token))
    while not (await asyncio.wait([work], timeout=_LOOK_AGAIN / 2))[0]:
        if let_go.is_set():
            cancel_token.cancel(requeue=True)
    await work


def _set_when_input_ends(event: threading.Event) -> None:
    os.read(0, 1)
    event.set()


def _wait_for_the_folder(store: Store, run: str, held: ExitStack, let_go: threading.Event) -> bool:
    while submissions.is_owed(store, run):
        with suppress(InputError):
            root = store.folder(store.find(run))
            held.enter_context(held_for(store, root, run, on_a_branch=bool(store.state(run).branch)))
            return True
        if let_go.wait(_LOOK_AGAIN):
            break
    return False


def _enter_environment(store: Store, run: str, *, lends_keys: bool) -> list[str]:
    """Returns the names of the submitter's secrets that are not here."""
    if store.is_shared and not store.find(run).machine:
        return []  # another machine's variables would mean nothing here
    submission = submissions.of(store, run)
    assert submission
    variables = submission.environment(os.environ, lends_keys=lends_keys)
    missing, vital = submission.lacking(variables)
    if vital:
        raise SignoffError(
            f"The queue stores no secret, and its worker does not have your {some(vital)}. "
            f"Start the worker with it, save the key in the dashboard, or go on in your shell: signoff resume {run}"
        )
    os.environ.clear()
    os.environ.update(variables)
    return missing


def _take(store: Store, job: Job, run: str) -> RunLog | None:
    log = store.open(run, job.redactor)
    if not submissions.is_owed(store, run) or store.find(run).status == "running":
        return None
    state = log.state
    log.record(
        Dequeued()
        if state.clock.queued
        else RunResumed(limits=state.limits, settings=state.settings, unlogged=unlogged_time(log))
    )
    return log
