"""The append-only log of every run."""

import json
import secrets
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from signoff.config.home import Home
from signoff.core.errors import InputError, SignoffError
from signoff.core.events import Dequeued, Event, Noticed, Queued, RunEnded, RunResumed, RunStarted
from signoff.core.origin import Assignment
from signoff.core.redact import Redactor
from signoff.core.state import State
from signoff.core.state.fold import apply_event, fold
from signoff.core.text import one_line
from signoff.store import database, folds, liveness, packs, schema
from signoff.store.schema import events, runs, submissions
from signoff.workspace.history import History

Listener = Callable[[Event, State], None]
_EVENTS_AT_ONCE = 20


@dataclass(frozen=True)
class RunRow:
    run: str
    status: str
    turns: int
    started_at: float
    workspace: str
    title: str
    parent: str | None
    machine: str | None
    """Which has its folder. A run on a git URL is no machine's."""

    @property
    def is_live(self) -> bool:
        return self.status in ("queued", "running")


def new_id() -> str:
    return secrets.token_hex(4)


class Store:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.is_shared = bool(home.database_url)
        home.create()
        with self._explained():
            self._engine = database.connect(home)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with self._explained(), self._engine.begin() as connection:
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            cause = one_line(str(getattr(error, "orig", error)), 300)
            raise SignoffError(f"The log in {database.place(self.home)} cannot be used: {cause}.") from None

    def runs(self, prefix: str = "") -> list[RunRow]:
        """The runs whose id starts with `prefix`, newest first."""
        query = sa.select(runs).where(runs.c.id.startswith(prefix, autoescape=True))
        with self.transaction() as connection:
            rows = connection.execute(query.order_by(runs.c.started_at.desc())).all()
            alive = liveness.beating(connection) if self.is_shared else None
        return [
            RunRow(r.id, self._status(r, alive), r.turns, r.started_at, r.workspace, r.title, r.parent, r.machine)
            for r in rows
        ]

    def _status(self, row: sa.Row[Any], alive: set[str] | None) -> str:
        if row.status != "running":
            return str(row.status)
        is_silent = alive is not None and row.owner not in alive
        return "interrupted" if is_silent or liveness.has_died_on(self.machine, row.owner) else "running"

    @property
    def machine(self) -> str:
        return self.home.machine if self.is_shared else "this machine"

    def as_owner(self) -> str:
        """This process's name, by which others can from now on tell that it is alive."""
        self.keep_beating(name := liveness.this_process(self.machine))
        return name

    def keep_beating(self, name: str) -> None:
        if self.is_shared:
            with self._explained():
                liveness.keep_beating(self._engine, name, database.takeover_after(self.home))

    def is_here(self, row: RunRow) -> bool:
        return row.machine == self.machine

    def runs_here(self) -> list[RunRow]:
        """Those in this machine's own folders."""
        return list(filter(self.is_here, self.runs()))

    def folder(self, row: RunRow) -> Path:
        """Where this machine works on a run."""
        if row.machine and not self.is_here(row):
            raise InputError(f"The files and snapshots of run {row.run} are on {row.machine}.")
        return Path(row.workspace) if row.machine else self.home.clone(row.run)

    def own_folder(self, row: RunRow) -> Path:
        if not row.machine:
            raise InputError(f"Run {row.run} worked on a clone. `signoff diff {row.run}` prints its change.")
        return self.folder(row)

    def history(self, row: RunRow) -> History:
        history = History(self.home, root := self.folder(row))
        if self.is_shared and not row.machine:
            with self._explained(), FileLock(self.home.state / "packs.lock"), self._engine.connect() as connection:
                history.git.create(root)
                packs.receive(connection.execution_options(isolation_level="AUTOCOMMIT"), row.run, history)
        return history

    def find(self, prefix: str) -> RunRow:
        found = self.runs(prefix) if prefix else []
        if len(found) != 1:
            problem = "More than one run starts with" if found else "There is no run"
            raise InputError(f"{problem} “{prefix}”. `signoff list` shows them all.")
        return found[0]

    def events(self, run: str, kinds: Collection[str] | None = None, after: int = -1) -> Iterator[tuple[float, Event]]:
        """Read in pages, so that a long log is never in memory whole."""
        query = sa.select(events).where(events.c.run == run).order_by(events.c.number).limit(500)
        query = query if kinds is None else query.where(events.c.kind.in_(kinds))
        while True:
            with self.transaction() as connection:
                rows = connection.execute(query.where(events.c.number > after)).all()
            if not rows:
                return
            yield from ((row.at, parse_event(json.loads(row.data))) for row in rows)
            after = rows[-1].number

    def assignments(self, workspace: str) -> list[tuple[str, Assignment]]:
        """The runs in a folder that are for an issue, newest first."""
        own = (runs.c.workspace == workspace, runs.c.machine == self.machine)
        query = sa.select(events).join(runs, runs.c.id == events.c.run).where(events.c.number == 0)
        with self.transaction() as connection:
            rows = connection.execute(query.where(*own).order_by(events.c.at.desc())).all()
        return [(row.run, Assignment(**issue)) for row in rows if (issue := json.loads(row.data)["assignment"])]

    def state(self, run: str) -> State:
        return Reader(self, run).state

    def create(self, started: RunStarted, redactor: Redactor, run: str | None = None) -> "RunLog":
        run = run or new_id()
        now = time.time()
        data = redactor.data(started.model_dump())
        title = one_line(data["brief"]["targets"][0]["text"], 100).encode(errors="replace").decode()
        row = {"id": run, "started_at": now, "workspace": started.workspace, "title": title, "parent": started.parent}
        row |= {"owner": self.as_owner(), "machine": None if started.remote else self.machine}
        with self.transaction() as connection:
            connection.execute(runs.insert().values(**row, status="running", turns=0))
            connection.execute(
                events.insert().values(run=run, number=0, at=now, kind=started.kind, data=json.dumps(data))
            )
        return self.open(run, redactor)

    def open(self, run: str, redactor: Redactor) -> "RunLog":
        """Open a run's log for writing. Events are numbered, so once another writer has added one, this one cannot."""
        return RunLog(self, run, redactor)

    def delete(self, run: str) -> None:
        if not self.is_shared:
            self._delete_later_events(run)
        with self.transaction() as connection:
            for table in (events, schema.folds, schema.inbox, schema.packs, submissions):
                connection.execute(table.delete().where(table.c.run == run))
            connection.execute(runs.delete().where(runs.c.id == run))
        if not self.is_shared:
            with self.transaction() as connection:
                database.shrink(connection)
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _delete_later_events(self, run: str) -> None:
        """SQLite needs room for all that one transaction deletes. The newest go first, so what is left still folds."""
        with self.transaction() as connection:
            last = connection.scalar(sa.select(sa.func.max(events.c.number)).where(events.c.run == run)) or 0
        for number in reversed(range(0, last, _EVENTS_AT_ONCE)):
            with self.transaction() as connection:
                database.shrink(connection)
                connection.execute(events.delete().where(events.c.run == run, events.c.number > number))


class Reader:
    """One run's log, and the state that it folds to."""

    def __init__(self, store: Store, run: str) -> None:
        self.store = store
        self.run = run
        self.listeners: list[Listener] = []
        with store.transaction() as connection:
            saved = folds.load(connection, run)
        self.state, self.last = saved or (fold(store.events(run, ["run_started"])), 0)
        if self.catch_up() > folds.EVERY:
            self._save_fold()

    def catch_up(self) -> int:
        """Take in what another process has written. Returns how many events that were."""
        before = self.last
        for at, event in self.store.events(self.run, after=self.last):
            self._take(event, at)
        return self.last - before

    def _take(self, event: Event, at: float) -> None:
        self.last += 1
        apply_event(self.state, event, at)
        for listener in self.listeners:
            listener(event, self.state)

    def _save_fold(self) -> None:
        with suppress(SignoffError), self.store.transaction() as connection:  # a cache is worth no failure
            folds.save(connection, self.run, self.state, self.last)


class RunLog(Reader):
    def __init__(self, store: Store, run: str, redactor: Redactor) -> None:
        super().__init__(store, run)
        self.redactor = redactor

    def record(self, event: Event, together_with: sa.Executable | None = None) -> None:
        # The state folds what was stored, secrets gone, so that a resumed run sees the same.
        now = time.time()
        data = self.redactor.data(event.model_dump())
        row = {"run": self.run, "number": self.last + 1, "at": now, "kind": event.kind, "data": json.dumps(data)}
        summary = self._summary(event)
        shipped = self._packs(event)
        with self.store.transaction() as connection:
            try:
                connection.execute(events.insert(), row)
            except sa.exc.IntegrityError:
                raise SignoffError(f"Another process has taken run {self.run} over.") from None
            for snapshot, pack in shipped.items():
                connection.execute(
                    schema.packs.insert().values(run=self.run, number=self.last + 1, snapshot=snapshot, data=pack)
                )
            if summary:
                connection.execute(runs.update().where(runs.c.id == self.run).values(summary))
            if together_with is not None:
                connection.execute(together_with)
            if isinstance(event, RunEnded):
                connection.execute(submissions.update().where(submissions.c.run == self.run).values(ticket=None))
        self._take(parse_event(data), now)
        if not self.last % folds.EVERY:
            self._save_fold()

    def notice(self, text: str) -> None:
        """Tell the user something, once in a run."""
        if self.redactor.text(text) not in self.state.notices:
            self.record(Noticed(text=text))

    def _packs(self, event: Event) -> dict[str, bytes]:
        home = self.store.home
        is_wanted = self.store.is_shared and self.state.remote
        return packs.of(event, self.state, History(home, home.clone(self.run))) if is_wanted else {}

    def _summary(self, event: Event) -> dict[str, object]:
        if isinstance(event, RunEnded):
            return {"status": event.status, "turns": self.state.all_turns}
        if isinstance(event, Queued):
            return {"status": "queued"}
        if isinstance(event, RunResumed | Dequeued):
            return {"status": "running", "owner": self.store.as_owner()}
        return {"turns": self.state.all_turns} if event.kind in ("reviewed", "merged") else {}


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def parse_event(data: object) -> Event:
    try:
        return _adapter().validate_python(data)
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
        raise SignoffError(f"This run has an event from a newer Signoff, or a damaged one: {problem}") from None
