"""Watches one turn as it streams, and says when to cut it short."""

from collections import defaultdict
from collections.abc import Callable

from signoff.core.events import AgentSaid, Compacted, EngineEvent, ToolCalled, ToolReturned, TurnEnded, Waiting
from signoff.core.limits import Limits
from signoff.core.loops import Exchange, Loops, may_be_a_poll, only_sleeps, says_under_way, sleeps
from signoff.core.text import duration, one_line

ENGINES_OWN_WAIT = 45.0
"""An engine's own back-off stays below this, so a longer wait was set by the provider."""
_WORTH_A_SWITCH = 15.0
_RESTLESS_POLLS = 20
"""With no wait between them, each costs a request and brings the end no nearer."""
_CALLS_OF_HEADWAY = 3
"""A compaction has helped if this many calls fit in before the next."""


class TurnWatch:
    def __init__(
        self, limits: Limits, now: float, has_live_process: Callable[[], bool] = bool, *, has_backup: bool = False
    ) -> None:
        self._limits = limits
        self._has_live_process = has_live_process
        self._has_backup = has_backup
        self._heard_at = now
        self._running: dict[str, tuple[float, ToolCalled]] = {}
        self._pending: dict[str, ToolCalled] = {}
        """Calls that go on after their first result, and so may have a second."""
        self._waiting: Waiting | None = None
        self._loops: defaultdict[str, Loops] = defaultdict(lambda: Loops(limits))
        """By sub-agent, since each has its own context."""
        self._has_slept = False
        self._polls: dict[Exchange, tuple[float, int]] = {}
        self._compactions = self._calls_since_compaction = 0

    def see(self, event: EngineEvent | None, now: float) -> TurnEnded | None:
        """Take in an event, or None for a bare sign of life. Returns the ending if the turn must stop."""
        self._heard_at = now
        self._waiting = event if isinstance(event, Waiting) else None
        match event:
            case ToolCalled():
                self._running[event.call] = (now, event)
            case ToolReturned() if call := self._answered_by(event):
                repeated = self._returned(call, event, now)
                return TurnEnded(outcome="cut", detail=repeated, cause="loop") if repeated else None
            case AgentSaid():
                self._loops[""].hear_prose()
            case Compacted():
                return self._compacted()
            case Waiting(cause="credit"):
                return TurnEnded(outcome="rejected", detail=event.reason, cause="credit")
            case Waiting(seconds=float(seconds)) if seconds > ENGINES_OWN_WAIT:
                return TurnEnded(outcome="limited", detail=event.reason, retry_after=seconds)
        return None

    def alarm(self) -> tuple[float, TurnEnded]:
        """When to give up if nothing more is heard, and the ending for that case."""
        limits = self._limits
        if self._running:
            since, call = next(reversed(self._running.values()))
            slow = f"`{one_line(call.input)}` was still running after {duration(limits.command_timeout)}"
            return max(since, self._heard_at) + limits.command_timeout, TurnEnded(outcome="cut", detail=slow)
        deadline = self._heard_at + limits.silence
        if waiting := self._waiting:
            ending = TurnEnded(outcome="limited" if waiting.limited else "failed", detail=waiting.reason)
            if waiting.limited and self._has_backup:  # Codex does not say how long it will wait
                return min(deadline, self._heard_at + _WORTH_A_SWITCH), ending
            return deadline + (waiting.seconds or 0), ending
        return deadline, TurnEnded(outcome="failed", detail=f"the model was silent for {duration(limits.silence)}")

    def _answered_by(self, result: ToolReturned) -> ToolCalled | None:
        if result.call not in self._running:
            return self._pending.pop(result.call, None)
        _, call = self._running.pop(result.call)
        if result.pending:
            self._pending[result.call] = call
        return call

    def _returned(self, call: ToolCalled, result: ToolReturned, now: float) -> str | None:
        self._calls_since_compaction += 1
        exchange = Exchange.of(call, result)
        has_waited = self._has_slept or sleeps(call)
        self._has_slept = only_sleeps(call)
        # What is under way may be out of our sight, such as a job on another machine.
        if result.pending or self._has_slept or (has_waited and (says_under_way(result) or self._has_live_process())):
            return self._polled(exchange, now, self._limits.max_polls)
        if may_be_a_poll(call, result) and self._has_live_process():
            return self._polled(exchange, now, min(self._limits.max_polls, _RESTLESS_POLLS))
        self._polls.clear()
        return self._loops[call.sub_agent].see(exchange, result.output)

    def _polled(self, poll: Exchange, now: float, most: int) -> str | None:
        """Waiting is no loop, but it has the time limit of a command."""
        if poll not in self._polls and len(self._polls) >= self._limits.loop_length:
            self._polls.clear()  # there is news
        since, times = self._polls.get(poll, (now, 0))
        self._polls[poll] = (since, times + 1)
        if now - since < self._limits.command_timeout and times < most:
            return None
        return f"it polled with {poll.label} {times + 1} times in {duration(now - since)}, and nothing changed"

    def _compacted(self) -> TurnEnded | None:
        in_vain = self._calls_since_compaction < _CALLS_OF_HEADWAY
        self._compactions = self._compactions * in_vain + 1
        self._calls_since_compaction = 0
        if self._compactions < self._limits.max_compactions:
            return None
        detail = f"its context overflowed again after each of {self._compactions} compactions"
        return TurnEnded(outcome="cut", detail=detail, cause="overflow")
