"""Logs what models report."""

from signoff.core.events import Event, TokensUsed
from signoff.store.log import RunLog


def record_model_event(log: RunLog, event: Event) -> None:
    """Log an event that a model has reported, and warn if its cost cannot be counted."""
    log.record(event)
    if isinstance(event, TokensUsed) and event.cost is None and log.state.limits.max_cost:
        log.notice(f"There is no known price for {event.model}, so --max-cost cannot count its tokens.")
