"""Carries a job out: sets the loop up, and sees to it that the run ends with a true status."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from signoff.config.bugs import is_expected, report_bug
from signoff.config.files import remove_folder
from signoff.config.notify_addresses import forget_addresses
from signoff.config.settings.review import ReviewSettings
from signoff.core import endings
from signoff.core.endings import Stop
from signoff.core.errors import BudgetError, InputError, SignoffError
from signoff.core.events import Queued, RunEnded, RunResumed, RunStarted
from signoff.core.submission import Submission
from signoff.store import heartbeat, inbox, submissions
from signoff.store.log import RunLog, Store, new_id
from signoff.supervisor.amend import amendment
from signoff.supervisor.approve import approval
from signoff.supervisor.folder_writes import settle_in
from signoff.supervisor.notifications import check_addresses, send_notifications
from signoff.supervisor.on_finish import call_on_end, write_reports_and_lessons
from signoff.supervisor.prepare import Job
from signoff.supervisor.session import Session
from signoff.workspace import disk
from signoff.workspace.history import History
from signoff.workspace.lock import claim
from signoff.workspace.unseen import unseen_patterns

_DECIDE_THE_REVIEW = ("judge", "judge_engine", "judge_url", "judge_model", *ReviewSettings.model_fields)

Mode = Callable[[Session], Coroutine[Any, Any, Stop]]
_INBOX_INTERVAL = 0.25


@dataclass
class CancelToken:
    """Stops a run from within its own process. A second request does not break off the clean-up."""

    cancelled: asyncio.Event = field(default_factory=asyncio.Event)
    reason: str = endings.STOPPED_ON_REQUEST
    requeues: bool = False
    """The run gets no ending, and another process goes on with it."""

    def cancel(self, *, requeue: bool = False) -> None:
        self.requeues |= requeue and not self.cancelled.is_set()
        self.cancelled.set()


@contextmanager
def exclusive(store: Store, root: Path) -> Iterator[None]:
    with claim(store.home, root):
        for row in store.runs_here():
            other = Path(row.workspace)
            overlaps = other in root.parents or root in other.parents
            if row.status == "running" and overlaps and not store.state(row.run).branch:
                raise InputError(f"Run {row.run} is already active in {other}, which overlaps {root}.")
        settle_in(store, root)
        yield


def held_for(store: Store, root: Path, run: str, *, on_a_branch: bool) -> AbstractContextManager[None]:
    """Hold what a run writes. A run on a branch writes only its own copy, so several can share a project."""
    if on_a_branch:
        return claim(store.home, store.home.fork(run), f"Run {run} is already running.")
    return exclusive(store, root)


@contextmanager
def opened(job: Job, resume: str | None = None, *, approve: bool = False) -> Iterator[RunLog]:
    """The log of a new or a resumed run, with the workspace held for it."""
    store = Store(job.home)
    run = resume or job.run or new_id()
    with held_for(store, job.root, run, on_a_branch=bool(job.branch)):
        log = begin(store, replace(job, run=run), resume, approve=approve)
        submissions.note(store, log.run, Submission.of_foreground(os.environ))  # for a resume from the dashboard
        yield log


def begin(store: Store, job: Job, resume: str | None = None, *, approve: bool = False) -> RunLog:
    unseen_patterns(job.root)  # a file that cannot be read is bad input, and starts no run
    if job.mode not in ("verify", "fix") and not job.origin:
        check_addresses(job.settings.addresses_to_notify)
    limits = job.settings.limits
    settings = job.settings.stored()
    if not resume:
        started = RunStarted(
            brief=job.protocol,
            workspace=job.remote.url if job.remote else str(job.root),
            limits=limits,
            settings=settings,
            mode=job.mode,
            parent=job.origin.run if job.origin else None,
            tasks=job.tasks,
            assignment=job.assignment,
            remote=job.remote,
            branch=job.branch,
            follows=job.follows,
            notifies=bool(job.settings.notify),
        )
        return store.create(started, job.redactor, job.run)
    log = store.open(resume, job.redactor)
    if job.remote and store.find(resume).status == "running":  # on another machine, which no lock here shows
        raise InputError(f"Run {resume} is already running.")
    unlogged = heartbeat.unlogged_time(log)
    if approve:
        log.record(approval(log.state, store.history(store.find(resume)), job.settings))
    if change := amendment(log.state, job.protocol, job.root):
        log.record(change)
    inbox.discard(store, resume, "cancel")
    if job.settings.system != log.state.system_choice:  # this flag is newer than a choice that still waits
        inbox.discard(store, resume, "system")
    submissions.withdraw(store, resume)
    has_changed = any(settings.get(name) != log.state.settings.get(name) for name in _DECIDE_THE_REVIEW)
    log.record(RunResumed(limits=limits, settings=settings, unlogged=unlogged, review_has_changed=has_changed))
    return log


async def run_job(job: Job, log: RunLog, mode: Mode, cancel_token: CancelToken) -> None:
    scratch = job.home.scratch(log.run)
    session = Session(job, log)
    remove_folder(scratch)
    work = asyncio.create_task(mode(session))
    mail = asyncio.create_task(_read_inbox(log, work, cancel_token))
    if not disk.fullness(job.home.state):
        disk.room_to_prune(job.home).hold()
    with _noting(log, "The last turn's work has no checkpoint"), disk.room_to_end(scratch).held():
        with disk.room_to_save(scratch).held():
            stop = await _outcome(work, log)
            mail.cancel()
            with _noting(log, "Not everything could be closed"):
                await session.processes.aclose()
            if stop.status == "failed" and (full := disk.fullness(job.root, job.home.state)):
                stop = endings.failed(full)
        await session.save_last_turn(stop)
    remove_folder(scratch)
    if stop.status == "cancelled" and cancel_token.requeues and not inbox.holds(log.store, log.run, "cancel"):
        log.record(Queued())
    else:
        await _end(job, log, endings.cancelled(cancel_token.reason) if stop.status == "cancelled" else stop)
    with _noting(log, "The run's copy could not be removed"):
        await asyncio.to_thread(session.remove_copy, stop)
    if stop.status == "done" and job.remote and log.store.is_shared:  # the log has its snapshots
        await asyncio.to_thread(remove_folder, History(job.home, job.root).git.folder)


async def _end(job: Job, log: RunLog, stop: Stop) -> None:
    ended = RunEnded(status=stop.status, reason=log.redactor.text(stop.reason))
    with _noting(log, "The end of this run is not in the log, so it will show as interrupted"):
        if stop.status == "done" and log.state.conversation.heard < len(log.state.conversation.messages):
            log.notice("No turn was left for the agent to act on your last message.")
        log.record(ended)
    is_logged = bool(log.state.ended)
    log.state.ended = ended
    if log.store.is_shared and not is_logged:
        return  # it is another worker's to end
    with _noting(log, "The reports could not be written"):
        write_reports_and_lessons(job, log)
    with _noting(log, "No notification could be sent"):
        forget_addresses(job.home, log.run)
        await asyncio.to_thread(send_notifications, job.settings.addresses_to_notify, log)
    with _noting(log, "The on_end command could not be run"):
        await call_on_end(job.settings.on_end, log)


@contextmanager
def _noting(log: RunLog, consequence: str) -> Iterator[None]:
    """A step of the clean-up may fail, as on a full disk, and the others must still be taken."""
    try:
        yield
    except Exception as error:  # noqa: BLE001 - the run must still get its ending
        note = f"{consequence}: {_explain(error, log)}"
        try:
            log.notice(note)
        except SignoffError:
            log.state.notices.append(log.redactor.text(note))


async def _read_inbox(log: RunLog, work: asyncio.Task[Stop], cancel_token: CancelToken) -> None:
    while not cancel_token.cancelled.is_set():
        with suppress(SignoffError):  # a log that cannot be used ends the work by itself
            if inbox.collect(log):
                break
        with suppress(TimeoutError):
            await asyncio.wait_for(cancel_token.cancelled.wait(), _INBOX_INTERVAL)
    work.cancel()


async def _outcome(work: asyncio.Task[Stop], log: RunLog) -> Stop:
    """Wait for the work. This is the one timer that holds a run to its time budget."""
    try:
        return await asyncio.wait_for(work, log.state.time_left)
    except asyncio.CancelledError:
        return endings.cancelled()
    except BudgetError as error:
        return endings.over_budget_in_a_move(str(error))
    except Exception as error:  # noqa: BLE001 - even after a bug of ours, the engine is stopped and the work is saved
        if isinstance(error, TimeoutError) and work.cancelled():  # or else the work has raised it
            return endings.out_of_time(log.state)
        return endings.failed(_explain(error, log))


def _explain(error: Exception, log: RunLog) -> str:
    if not is_expected(error):
        return report_bug(error, log.store.home.run_folder(log.run), log.redactor)
    if isinstance(error, OSError) and error.filename:
        return f"A file could not be used: {error}"
    return str(error)
