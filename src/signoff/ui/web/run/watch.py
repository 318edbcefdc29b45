"""One page's view of a run."""

import asyncio
import time
from itertools import islice

from signoff.core.events import Event
from signoff.core.state import State
from signoff.store import heartbeat, inbox, search
from signoff.store.log import Reader, RunRow, Store
from signoff.supervisor.reports import lines
from signoff.supervisor.reports.whereabouts import Whereabouts, locate
from signoff.ui.web.run.offers import Offers, offers
from signoff.workspace.history import History

_PHASES = {"examine": "Writing hidden tests", "research": "Researching", "plan": "Planning", "build": "Building"}


def next_look(began: float) -> float:
    """When to read the user's folder again. In a large project, that must not take up most of the time."""
    now = time.monotonic()
    return now + max(1.0, 4 * (now - began))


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
        self.where: Whereabouts | None = None
        """It is None until the folder has been read, which must not hold the page up."""
        self.offers = Offers()
        self._in_the_inbox: list[str] = []
        self._status_seen = ""
        self._next_look = 0.0

    async def advance(self) -> None:
        """Take in the newest events, and now and then look at the folder, which can change with no event."""
        self.row = self.store.find(self.run)
        has_news = self.reader.catch_up() > 0
        self._in_the_inbox = inbox.waiting_messages(self.store, self.run)
        is_stale = self.row.status != self._status_seen or (has_news and not self.row.is_live)
        if is_stale or time.monotonic() >= self._next_look:
            began = time.monotonic()
            self._status_seen = self.row.status
            self.where, self.offers = await asyncio.to_thread(self._look)
            self._next_look = next_look(began)

    def _look(self) -> tuple[Whereabouts, Offers]:
        where = locate(self.store, self.row, self.state)
        return where, offers(self.store, self.row, self.state, where)

    @property
    def waiting_messages(self) -> list[str]:
        """What the user has said, and the agent has not been given yet."""
        conversation = self.state.conversation
        if self.status == "done":
            return []
        if self.state.child_runs.children:  # their own logs say what they were given
            return self._in_the_inbox
        return [*conversation.messages[max(conversation.delivered, conversation.heard) :], *self._in_the_inbox]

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
