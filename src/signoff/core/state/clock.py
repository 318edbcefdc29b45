"""How long a run has worked, and whether it waits."""

from dataclasses import dataclass

from signoff.core import events as e


@dataclass
class Clock:
    started_at: float
    now: float
    """The time of the newest event."""
    elapsed: float = 0.0
    """Seconds of running time. Time in the queue, and between a stop and a resume, is none."""
    queued: bool = False
    waiting: tuple[float, e.Waiting] | None = None
    """Since when, and for what."""

    def advance(self, event: e.Event, at: float, *, has_ended: bool) -> None:
        if not (has_ended or self.queued or _comes_from_another_process(event)):
            self.elapsed += max(0.0, at - self.now)
        self.now = at
        if isinstance(event, e.RunResumed | e.RunEnded):
            self.elapsed += event.unlogged
        if isinstance(event, e.Queued):
            self.queued = True
        elif isinstance(event, e.Dequeued | e.RunResumed | e.RunEnded):
            self.queued = False
        if isinstance(event, e.Waiting):
            self.waiting = (at, event)
        elif not isinstance(event, e.UserSaid | e.Noticed | e.SystemChosen):
            self.waiting = None


def _comes_from_another_process(event: e.Event) -> bool:
    """Such an event can come days after a run's process was killed."""
    match event:
        case e.RunResumed() | e.Undone() | e.Approved():
            return True
        case e.RunEnded():
            return event.late
        case e.Applied():
            return not event.at_sign_off
    return False
