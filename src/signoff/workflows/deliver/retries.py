"""Rides out an outage of the tracker, or of its git server."""

import re
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, stop_never, wait_exponential

from signoff.core.text import duration, one_line
from signoff.workflows.trackers.api import TrackerError
from signoff.workspace.git import GitError

_T = TypeVar("_T")
_TRIES = 6
_OVER_THE_NETWORK = re.compile(
    r"git (?:ls-remote|fetch|push) failed(?![\s\S]*(?:rejected\]|: 40\d|Authentication|Username))"
)


def patiently(step: Callable[[], _T], first_wait: float, tell: Callable[[str], None], *, for_ever: bool) -> _T:
    """A whole step is tried again, and never a single request that writes."""

    def announce(attempt: RetryCallState) -> None:
        error = attempt.outcome.exception() if attempt.outcome else None
        tell(f"{one_line(str(error), 500)} Trying again in {duration(attempt.upcoming_sleep)}.")

    return Retrying(
        retry=retry_if_exception(_may_pass),
        wait=wait_exponential(first_wait * 2, max=300),
        stop=stop_never if for_ever else stop_after_attempt(_TRIES),
        before_sleep=announce,
        reraise=True,
    )(step)


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, GitError):
        return bool(_OVER_THE_NETWORK.match(str(error)))
    return isinstance(error, TrackerError) and error.may_pass
