"""Hands a run to the queue."""

import os

from signoff.config.classifier import is_secret
from signoff.config.notify_addresses import keep_addresses
from signoff.core.errors import InputError
from signoff.core.submission import Submission
from signoff.store import submissions
from signoff.store.log import RunLog, Store
from signoff.supervisor.lifecycle import begin
from signoff.supervisor.prepare import Job


def submit(job: Job, resume: str | None = None, *, approve: bool = False, keep_environment: bool = False) -> RunLog:
    """Put a new or a resumed run into the queue.

    With `keep_environment`, a resumed run or a follow-up keeps what is known of the shell that the work came from.
    """
    store = Store(job.home)
    if resume and (row := store.find(resume)).is_live:
        raise InputError(f"Run {resume} is already {row.status}.")
    if store.is_shared and job.remote and (job.settings.hidden or job.settings.writable):
        raise InputError("--hidden and --writable name folders of this machine, and any machine may take this run.")
    is_for_any_machine = store.is_shared and job.remote
    ours = Submission({}) if is_for_any_machine else Submission.of_shell(os.environ, job.redactor, is_secret)
    source = resume or job.follows
    earlier = submissions.of(store, source) if source and keep_environment else None
    log = begin(store, job, resume, approve=approve)
    for warning in job.warnings:
        log.notice(warning)
    if not is_for_any_machine:
        keep_addresses(job.home, log.run, job.settings.addresses_to_notify)
    elif job.settings.notify:
        log.notice("Any machine may take this run, and its worker notifies only the addresses in its own settings.")
    submissions.submit(log, earlier.over(ours) if earlier else ours)
    return log
