"""One page's view of a run."""

import time
from itertools import islice

from signoff.core.events import Event
from signoff.core.state import State
from signoff.store import heartbeat, search
from signoff.store.log import Reader, RunRow, Store
from signoff.supervisor.reports import lines
from signoff.workspace.history import History

_PHASES = {"examine": "Writing hidden tests", "research": "Researching", "plan": "Planning", "build": "Building"}


class Watch:
    def __init__(self, store: Store, row: RunRow) -> None:
        self.store = store
        self.row = row
        self.run = row.run
        self.reader = Reader(store, row.run)
        self.state = self.reader.state
        recent = islice(search.backwards(store, row.run, self.reader.last), 100)
        self.activity = next(filter(None, (lines.activity(found.event, found.at) for found in recent)), "")
        self.reader.listeners.append(self._note_activity)

    def advance(self) -> None:
        self.row = self.store.find(self.run)
        self.reader.catch_up()

    def _note_activity(self, event: Event, state: State) -> None:
        self.activity = lines.activity(event, state.clock.now) or self.activity

    @property
    def history(self) -> History:
        return self.store.history(self.row)

    @property
    def status(self) -> str:
        return self.state.ended.status if self.state.ended else self.row.status

    @property
    def phase(self) -> str:
        turn = self.state.turn
        if self.state.clock.waiting:
            return "Waiting"
        if any(not child.ended for child in self.state.child_runs.children.values()):
            return {"swarm": "The workers are building", "compete": "The entrants are building"}.get(
                self.state.mode, "The Occam pass"
            )
        if not turn:
            return "Preparing" if self.state.has_agent else "Checking"
        return "Checking" if turn.counts and not turn.reviewed else _PHASES[turn.phase]

    @property
    def quiet_for(self) -> float:
        return max(0.0, time.time() - self.state.clock.now) if self.status == "running" else 0.0

    @property
    def has_a_heartbeat(self) -> bool:
        """A process that is suspended or stuck has none."""
        last = heartbeat.stopped_at(self.store.home, self.run)
        return not last or time.time() - last < 5
