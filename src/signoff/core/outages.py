"""Which of the agent's models takes the next turn, and when."""

from dataclasses import dataclass, field, replace
from email.utils import mktime_tz, parsedate_tz
from typing import Literal

from signoff.core.events import TurnEnded
from signoff.core.limits import Limits

ModelRole = Literal["main", "backup"]
RETRY_GROWTH = 4
LONGEST_BLIND_WAIT = 900.0
"""For a failure that does not say when it ends."""
LONGEST_ASKED_WAIT = 365 * 86400


def retry_after(header: str, now: float) -> float | None:
    """The seconds that a Retry-After header asks for."""
    if header.replace(".", "", 1).isdecimal():
        return min(float(header), LONGEST_ASKED_WAIT)
    date = parsedate_tz(header)
    return max(mktime_tz(date) - now, 0.0) if date else None


@dataclass(frozen=True)
class Outage:
    ending: TurnEnded
    at: float
    failures: int
    """In a row. A rate limit is none."""
    rate_limits: int

    def ends(self, limits: Limits) -> float:
        attempt = self.rate_limits if self.ending.outcome == "limited" else self.failures
        backoff = min(limits.retry_wait * float(RETRY_GROWTH) ** min(attempt - 1, 20), LONGEST_BLIND_WAIT)
        return self.at + (self.ending.retry_after or backoff)

    def is_hopeless(self, limits: Limits) -> bool:
        return self.ending.outcome == "rejected" or self.failures > limits.max_retries


@dataclass
class Outages:
    of: dict[ModelRole, Outage] = field(default_factory=dict)

    def note(self, model_role: ModelRole, ending: TurnEnded, at: float) -> None:
        if ending.outcome in ("failed", "limited", "rejected"):
            before = self.of.get(model_role, Outage(ending, at, 0, 0))
            is_limit = ending.outcome == "limited"
            self.of[model_role] = Outage(ending, at, before.failures + (not is_limit), before.rate_limits + is_limit)
        elif ending.outcome != "interrupted":
            self.of.pop(model_role, None)
            if (backup := self.of.get("backup")) and at >= backup.at + (backup.ending.retry_after or 0):
                del self.of["backup"]  # by the time that it is needed again, that is old news

    def note_progress(self, model_role: ModelRole) -> None:
        """Start the count of a model's errors again. Errors with work between them are not in a row."""
        if outage := self.of.get(model_role):
            is_limit = outage.ending.outcome == "limited"
            self.of[model_role] = replace(outage, failures=int(not is_limit), rate_limits=int(is_limit))

    def next_try(self, limits: Limits, now: float) -> tuple[ModelRole, float] | None:
        """The model and the wait for it, or None if no model can be used."""
        main = self.of.get("main")
        backup = self.of.get("backup")
        if not main:
            return "main", 0.0
        if main.ending.cause == "key":  # the user should learn of that now, and not from the backup's bill
            return None
        if limits.model_backup and not backup:
            # Going back costs a round of the engine's retries and the provider's cache, so it is not tried often.
            rested = now >= max(main.ends(limits), main.at + limits.backup_time)
            return "main" if rested else "backup", 0.0
        hopeful = {
            model_role: outage.ends(limits)
            for model_role, outage in self.of.items()
            if not outage.is_hopeless(limits) and (model_role == "main" or limits.model_backup)
        }
        first = min(hopeful, key=hopeful.__getitem__, default=None)
        return (first, max(0.0, hopeful[first] - now)) if first else None
