"""The commands of the queue."""

import signal
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.config.extras import require
from signoff.config.layers import load_settings
from signoff.core.errors import SignoffError
from signoff.core.text import some
from signoff.ui.cli.console import console, print_json, styled
from signoff.ui.cli.options import AsJson, Quiet, RunId, Verbose
from signoff.ui.cli.records import find_run, open_store

if TYPE_CHECKING:
    from signoff.store.log import RunRow, Store
    from signoff.supervisor.prepare import Job
    from signoff.workflows.queue.dispatch import Worker

AtOnce = Annotated[
    int | None,
    typer.Option("--max-parallel-jobs", min=1, metavar="N", help="Runs at once. Default: 4.", show_default=False),
]
_POLL_SECONDS = 0.2
_WORKER_START_SECONDS = 10
_MAX_WORKER_STARTS = 2


def enqueue(job: "Job", resume: str | None = None, *, approve: bool = False, as_json: bool) -> None:
    """Put a job into the queue, start a worker if none is alive, and print the run's id."""
    from signoff.store import submissions
    from signoff.supervisor.actions.submit import submit
    from signoff.supervisor.reports import views
    from signoff.workflows.queue.workers import ensure_worker

    require("queue")
    log = submit(job, resume, approve=approve)
    notes, submission = list(job.warnings), submissions.of(log.store, log.run)
    if not ensure_worker(log.store, log.run) and submission and submission.withheld:
        notes.append(
            f"The run gets these only if the running worker has the same: {some(sorted(submission.withheld))}."
        )
    if as_json:
        print_json(views.result(log.run, "queued", log.state))
    else:
        print(log.run)
    console(stderr=True).print(
        styled(*(f"note: {text}\n" for text in notes), (f"Queued. To follow it: signoff wait {log.run}", "dim"))
    )


def wait(run: RunId = None, as_json: AsJson = False, verbose: Verbose = False, quiet: Quiet = False) -> None:
    """Follow a run until it ends, and exit with its code. Ctrl-C stops this command, and not the run."""
    from signoff.store.log import Reader
    from signoff.ui.cli.progress import ProgressDisplay
    from signoff.ui.cli.summary import exit_with_result

    store, row = find_run(run)
    reader, progress = Reader(store, row.run), ProgressDisplay(verbose=verbose, quiet=quiet)
    reader.listeners.append(progress)
    with progress.shown(row.run, reader.state):
        status = _wait_for_end(store, row.run, reader.catch_up)
    exit_with_result(store, row.run, status, reader.state, as_json=as_json, quiet=quiet)


def _wait_for_end(store: "Store", run: str, on_poll: Callable[[], object]) -> str:
    """Poll a run until it ends, and return its status. Starts a worker if the run is queued and none is alive."""
    from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

    from signoff.store.submissions import is_owed
    from signoff.workflows.queue.workers import ensure_worker

    def poll() -> tuple[bool, "RunRow"]:
        found = is_owed(store, run), store.find(run)
        on_poll()
        return found

    is_outage = retry_if_exception(lambda error: store.is_shared and type(error) is SignoffError)
    retry_outages = Retrying(retry=is_outage, wait=wait_fixed(1), stop=stop_after_delay(600), reraise=True)
    starts, next_worker_check = 0, time.monotonic() + 2  # a worker may just be starting
    while True:
        owed, row = retry_outages(poll)
        if not (owed or row.is_live):
            return row.status
        if row.status == "running":
            starts = 0
        elif time.monotonic() > next_worker_check:
            require("queue")
            starts = starts + 1 if ensure_worker(store, run) else 0
            if starts > _MAX_WORKER_STARTS:
                raise SignoffError(f"Run {run} is still queued, as no worker can start. `signoff worker` shows why.")
            next_worker_check = time.monotonic() + _WORKER_START_SECONDS
        time.sleep(_POLL_SECONDS)


def worker(
    at_once: AtOnce = None,
    until_idle: Annotated[bool, typer.Option("--until-idle", help="Exit when the queue is empty.")] = False,
    own_only: Annotated[bool, typer.Option("--own-only", help="On Postgres, take no run on a git URL.")] = False,
) -> None:
    """Work through queued runs. When the worker is stopped, its runs go back into the queue."""
    require("queue")
    queue_worker = make_worker(open_store(), at_once, lends_keys=not until_idle, for_the_team=not own_only)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: queue_worker.stopping.set())
    with queue_worker.working():
        _print_notice("Waiting for queued runs.")
        if until_idle:
            queue_worker.wait_until_idle()
        else:
            queue_worker.stopping.wait()


def make_worker(store: "Store", at_once: int | None, *, lends_keys: bool = True, for_the_team: bool = True) -> "Worker":
    from signoff.workflows.queue.dispatch import Worker

    return Worker(
        store,
        at_once or load_settings(store.home, None, {})[0].max_parallel_jobs,
        _print_notice,
        lends_keys=lends_keys,
        for_the_team=for_the_team,
    )


def _print_notice(text: str) -> None:
    console(stderr=True).print(styled((time.strftime("%Y-%m-%d %H:%M:%S "), "dim"), text), soft_wrap=True)
