"""The queue. DBOS decides which run starts when, and all that is known of a run is in our own log."""

import asyncio
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID
from filelock import FileLock

from signoff.config.bugs import ERROR_LOG, is_expected, known_secrets, report_bug
from signoff.config.home import Home
from signoff.core.errors import SignoffError
from signoff.core.text import digest
from signoff.store import database, submissions
from signoff.store.log import Store
from signoff.supervisor.actions.steering import end_from_outside
from signoff.workflows.queue import workers

# With another version or another order of steps, DBOS would strand the runs that are waiting. Never change them.
_VERSION = "1"
_WORKFLOW = "carry"
_STEP = "carry_out"
_POLL = 0.2
_LOOK_FOR_THE_DEAD = 2.0
_IDLE = 3.0
MOST_CRASHES = 3
_ANYWHERE = "runs on git URLs"


class Worker:
    """There can be one in a process, as there is one DBOS."""

    def __init__(
        self, store: Store, at_once: int, tell: Callable[[str], None], *, lends_keys: bool, for_the_team: bool
    ) -> None:
        """A worker that a person has started lends its models' keys to runs that come with none."""
        self._for_the_team = for_the_team and store.is_shared
        self._flags = ["lend-keys"] if lends_keys else []
        self._store = store
        self._at_once = at_once
        self._tell = tell
        self._badge = workers.Badge(store)
        self._places = asyncio.Semaphore(at_once)
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._enqueued: set[str] = set()
        self._starting = threading.Lock()
        self.stopping = threading.Event()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Takes runs, on other threads. At its end they are put back in the queue."""
        self._badge.lock.acquire()
        dispatcher = threading.Thread(target=self._dispatch)
        try:
            self._launch()
            dispatcher.start()
            yield
        finally:
            self._let_go()
            if dispatcher.is_alive():
                dispatcher.join()
            DBOS.destroy()
            self._badge.discard()

    def wait_until_idle(self) -> None:
        busy_at = time.monotonic()
        while not self.stopping.wait(_POLL):
            if self._tickets():
                busy_at = time.monotonic()
            elif time.monotonic() - busy_at > _IDLE:
                self._badge.lock.release()  # whoever submits after the next look starts a new worker
                if not self._tickets():
                    return
                self._badge.lock.acquire()

    def _tickets(self) -> list[submissions.Ticket]:
        tickets = submissions.tickets(self._store)
        return [one for one in tickets if self._is_own(one) or (self._for_the_team and not one.machine)]

    def _is_own(self, ticket: submissions.Ticket) -> bool:
        """In a team, a run on a git URL is any machine's."""
        return ticket.machine == self._store.machine or not (ticket.machine or self._store.is_shared)

    def _launch(self) -> None:
        home = self._store.home
        own = f"runs on {home.machine}" if self._store.is_shared else "runs"
        with FileLock(home.state / "queue.sqlite.lock"):  # two workers must not both create the tables
            url = database.postgres_url(home) if self._store.is_shared else _queue_file(home)
            DBOS(
                config={
                    "name": "signoff",
                    "system_database_url": url.render_as_string(hide_password=False),
                    "sys_db_idle_transaction_timeout_sec": database.takeover_after(home),
                    "application_version": _VERSION,
                    "executor_id": self._badge.id,
                    "serializer": DBOSPortableJSONSerializer(),
                    "log_level": "ERROR",
                }
            )
            self._workflow = self._define_workflow()
            DBOS.listen_queues([own, _ANYWHERE] if self._for_the_team else [own])
            DBOS.launch()
            # A partition is a folder, whose runs so take turns.
            register = partial(DBOS.register_queue, polling_interval_sec=_POLL)
            self._own = register(own, global_concurrency=self._at_once, partition_concurrency=1)
            if self._for_the_team:
                self._anywhere = register(_ANYWHERE, worker_concurrency=self._at_once)

    def _define_workflow(self) -> Callable[[str, str], object]:
        @DBOS.step(name=_STEP)
        async def run_step(run: str, ticket: str) -> None:
            await self._run_queued(run, ticket)

        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        async def run_workflow(run: str, ticket: str) -> None:
            await run_step(run, ticket)

        return run_workflow

    def _dispatch(self) -> None:
        """A ticket is its workflow's id, so any worker may enqueue it, and any number of times."""
        looked_at = 0.0
        while True:
            try:
                if time.monotonic() - looked_at > _LOOK_FOR_THE_DEAD:
                    looked_at = time.monotonic()
                    self._take_over_from_the_dead()
                self._enqueue(self._tickets())
            except Exception as error:  # noqa: BLE001 - it may pass, as a full disk does
                self._tell(f"The queue cannot be read: {self._explain(error)}")
                self.stopping.wait(10)
            if self.stopping.wait(_POLL):
                return

    def _enqueue(self, tickets: list[submissions.Ticket]) -> None:
        for ticket in tickets:
            if ticket.id not in self._enqueued:
                is_own = self._is_own(ticket)
                folder = self._folder_of(ticket) if is_own else None
                with SetWorkflowID(ticket.id), SetEnqueueOptions(queue_partition_key=folder):
                    (self._own if is_own else self._anywhere).enqueue(self._workflow, ticket.run, ticket.id)
        self._enqueued = {ticket.id for ticket in tickets}

    def _folder_of(self, ticket: submissions.Ticket) -> str:
        """Runs that write the same folder take turns. One on a clone or on a branch has a folder of its own."""
        shares_a_folder = ticket.machine and not self._store.state(ticket.run).branch
        return digest(ticket.workspace if shares_a_folder else ticket.run)

    def _take_over_from_the_dead(self) -> None:
        pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        dead = {workflow.executor_id or "" for workflow in pending} - workers.alive(self._store) - {self._badge.id}
        if dead:
            DBOS.recover_workflows(sorted(dead))

    async def _run_queued(self, run: str, ticket: str) -> None:
        """It must not fail, or end while the run is owed: DBOS would never try again."""
        crashes = 0
        while True:
            try:
                if not any(ticket == owed.id for owed in submissions.tickets(self._store)):
                    return
                if self._store.find(run).status == "running":  # it has outlived its worker, or another has taken it
                    await asyncio.sleep(1)
                elif crashes >= MOST_CRASHES:
                    reason = f"Its process died {crashes} times. It can be resumed."
                    if (errors := self._store.home.run_folder(run) / ERROR_LOG).exists():
                        reason += f" See {errors}"
                    await asyncio.to_thread(end_from_outside, self._store, run, "failed", reason)
                else:
                    await self._run_process(run)
                    self._tell(f"Run {run}: {self._store.find(run).status}")
                    crashes += not self.stopping.is_set()
            except Exception as error:  # noqa: BLE001
                self._tell(f"Run {run}: {self._explain(error)}")
                await asyncio.sleep(5)

    def _explain(self, error: Exception) -> str:
        if is_expected(error) or isinstance(error, sa.exc.SQLAlchemyError):
            return str(error)
        return report_bug(error, self._store.home.state, known_secrets(self._store.home))

    async def _run_process(self, run: str) -> None:
        async with self._places:
            if not (process := self._start_process(run)):
                await asyncio.Future()  # the workflow must stay pending, for the next worker
                return
            while process.poll() is None:  # noqa: ASYNC110 - another thread ends it, so it is no process of this loop
                await asyncio.sleep(_POLL)
            self._processes.discard(process)

    def _start_process(self, run: str) -> subprocess.Popen[bytes] | None:
        home = self._store.home
        with self._starting:
            if self.stopping.is_set():
                return None
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "signoff.workflows.queue", run, *self._flags], cwd=home.state,
                env=workers.environment(home), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True,
            )  # fmt: skip
            self._processes.add(process)
        self._tell(f"Run {run}: taken")
        return process

    def _let_go(self) -> None:
        with self._starting:
            self.stopping.set()
            processes = list(self._processes)
        for process in processes:
            assert process.stdin
            process.stdin.close()
        for process in processes:
            process.wait()


def _queue_file(home: Home) -> sa.URL:
    url = sa.URL.create("sqlite", database=str(file := home.state / "queue.sqlite"))
    try:
        with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
    except sa.exc.DBAPIError as error:
        raise SignoffError(f"{file} cannot be used: {error.orig}. It is safe to delete.") from None
    return url
