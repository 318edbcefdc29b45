"""Retries a model through an outage, so that it never costs the agent's work."""

from collections.abc import Sequence

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from signoff.core.errors import BudgetError
from signoff.core.events import TurnEnded, Waiting
from signoff.core.state import State
from signoff.core.text import duration
from signoff.providers.models.base import Message, Model, ModelError, Recorder

_LONGEST_WAIT = 60.0
_FIRST_ANSWER_FACTOR = 30.0
"""A judge that has never answered gets this many times the first wait. It is more likely set up wrongly than down."""


class RetryingModel:
    def __init__(self, model: Model, first_wait: float, patience: float, record: Recorder, state: State | None) -> None:
        """Outside a run there is no `state`, and a person is waiting."""
        self.name = model.name
        self._model = model
        self._first_wait = first_wait
        self._patience = patience
        self._record = record
        self._state = state
        self._has_answered = bool(state and state.reviews.verdict)

    async def reply(self, messages: Sequence[Message]) -> str:
        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_transient),
            wait=self._wait,
            stop=self._should_give_up,
            before_sleep=self._announce,
            reraise=True,
        )
        text: str = await retrying(self._model.reply, messages)
        self._has_answered = True
        return text

    def _wait(self, attempt: RetryCallState) -> float:
        backoff = min(self._first_wait * 2.0 ** min(attempt.attempt_number - 1, 20), _LONGEST_WAIT)
        return _ending(attempt).retry_after or backoff

    def _should_give_up(self, attempt: RetryCallState) -> bool:
        """Whether to stop retrying. Only the run's time budget ends the wait for a rate limit."""
        ending = _ending(attempt)
        state = self._state
        if not state:
            return (attempt.seconds_since_start or 0) + self._wait(attempt) > _FIRST_ANSWER_FACTOR * self._first_wait
        if ending.retry_after and ending.retry_after >= state.time_left:
            late = f"The judge's limit ends in {duration(ending.retry_after)}, after the time budget does"
            raise BudgetError(f"{late}: {ending.detail}")
        patience = self._patience
        if not self._has_answered:
            patience = min(patience, _FIRST_ANSWER_FACTOR * self._first_wait)
        overdue = (attempt.seconds_since_start or 0) >= patience and attempt.attempt_number > 1
        return overdue and ending.outcome != "limited"

    def _announce(self, attempt: RetryCallState) -> None:
        ending = _ending(attempt)
        reason = f"the judge: {ending.detail}"
        self._record(Waiting(reason=reason, seconds=attempt.upcoming_sleep, limited=ending.outcome == "limited"))

    async def close(self) -> None:
        await self._model.close()


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, ModelError) and error.ending.outcome != "rejected" and error.ending.cause != "overflow"


def _ending(attempt: RetryCallState) -> TurnEnded:
    error = attempt.outcome.exception() if attempt.outcome else None
    assert isinstance(error, ModelError)
    return error.ending
