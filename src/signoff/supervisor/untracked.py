"""Finds the user's untracked files that an agent has deleted along with others, as `git clean` does."""

import os
import re
from pathlib import Path

from signoff.core.events import Event, Snapshot, ToolCalled, TurnStarted
from signoff.core.state import State
from signoff.workspace.git import ask_repository, split_paths
from signoff.workspace.restore import folders_above
from signoff.workspace.workspace import Workspace


class UntrackedFiles:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._words = set[str]()

    def listen(self, event: Event, _: State) -> None:
        """Collect the words of the turn's tool calls."""
        if isinstance(event, TurnStarted):
            self._words.clear()
        elif isinstance(event, ToolCalled):
            self._words |= _words(event.input)

    def swept_away(self, state: State, snapshot: Snapshot) -> set[str]:
        """Those that are gone since the newest checkpoint, and that were neither moved nor named in a call."""
        history = self._workspace.history
        changes = history.changes(state.work.latest, snapshot)
        moved = {change.new.id for change in changes if change.new}
        gone = {one.path for one in changes if one.old and not one.new and one.old.id not in moved}
        gone = {path for path in gone if not self._is_named(path)}
        if not gone or not os.path.isdir(state.workspace):
            return set()
        tracked = set(split_paths(ask_repository(Path(state.workspace), "ls-files", "-z", "--recurse-submodules")))
        return gone.intersection(history.paths(state.work.start)) - tracked if tracked else set()

    def _is_named(self, path: str) -> bool:
        removed = [name for name in (path, *folders_above(path)) if not os.path.lexists(self._workspace.root / name)]
        return any(_words(name.rpartition("/")[2]) <= self._words for name in removed)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w.-]+", text)) or {text}
