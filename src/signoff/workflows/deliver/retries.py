"""Retries a step while the tracker, or its git server, is down."""

import re
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, stop_never, wait_exponential

from signoff.core.text import duration, one_line
from signoff.workflows.trackers.base import TrackerError
from signoff.workspace.git import GitError

_T = TypeVar("_T")
_MAX_ATTEMPTS = 6
_NETWORK_FAILURE = re.compile(
    r"git (?:ls-remote|fetch|push) failed(?![\s\S]*(?:rejected\]|: 40\d|Authentication|Username))"
)


def with_retries(step: Callable[[], _T], first_wait: float, notify: Callable[[str], None], *, forever: bool) -> _T:
    """Run the step until no outage ends it. A whole step is repeated, and never a single request that writes."""

    def announce(attempt: RetryCallState) -> None:
        error = attempt.outcome.exception() if attempt.outcome else None
        notify(f"{one_line(str(error), 500)} Trying again in {duration(attempt.upcoming_sleep)}.")

    return Retrying(
        retry=retry_if_exception(_is_transient),
        wait=wait_exponential(first_wait * 2, max=300),
        stop=stop_never if forever else stop_after_attempt(_MAX_ATTEMPTS),
        before_sleep=announce,
        reraise=True,
    )(step)


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, GitError):
        return bool(_NETWORK_FAILURE.match(str(error)))
    return isinstance(error, TrackerError) and error.is_transient
