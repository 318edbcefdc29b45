"""Logs what models report."""

from signoff.core.events import Event, TokensUsed
from signoff.store.log import RunLog


def record_model_event(log: RunLog, event: Event) -> None:
    """Log an event that a model has reported, and warn if its cost cannot be counted."""
    log.record(event)
    if not isinstance(event, TokensUsed) or event.cost is not None:
        return
    if not event.counted:
        log.notice(f"The engine does not say what {event.model} uses, so its cost is unknown and no budget counts it.")
    elif log.state.limits.max_cost:
        log.notice(f"There is no known price for {event.model}, so --max-cost cannot count its tokens.")
