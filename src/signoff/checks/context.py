"""What a stage of the review may use. Nothing here can change the work."""

from dataclasses import dataclass
from typing import Protocol

from signoff.checks.harness import Harness
from signoff.checks.tester import Tester
from signoff.core.events import Event
from signoff.core.state import State
from signoff.workspace.history import History


class ReviewLog(Protocol):
    def record(self, event: Event) -> None: ...

    def notice(self, text: str) -> None: ...


class FileRules(Protocol):
    def may_be_shown(self, path: str) -> bool:
        """Whether a model may see this file."""

    def git_would_skip(self, path: str) -> bool:
        """Whether the project's ignore rules match this file."""


@dataclass(frozen=True)
class ReviewContext:
    state: State
    history: History
    """Reads snapshots, such as `state.work.start` and `state.work.latest`."""
    harness: Harness
    """Sorts the change into source and tests."""
    tester: Tester
    """Runs a command on the work, or on an edited copy of it."""
    log: ReviewLog
    files: FileRules
