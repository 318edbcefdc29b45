"""Holds a sign-off back while the work and the user's own changes are in conflict."""

from signoff.checks.context import ReviewContext
from signoff.core.findings import Finding
from signoff.core.state import State
from signoff.core.text import some
from signoff.workspace.history import History
from signoff.workspace.merge import CONFLICT_MARKS


def find_conflicts(context: ReviewContext) -> list[Finding]:
    paths = unsettled(context.state, context.history)
    if not paths:
        return []
    summary = f"the work conflicts with the user's own changes in {some(paths)}"
    return [Finding(kind="proof", source="merge", summary=summary)]


def unsettled(state: State, history: History) -> list[str]:
    """The files in which the work still conflicts with the user's changes.

    A conflict that markers cannot show, such as an edit against a deletion, is settled by the agent's next turn.
    """
    if state.work.conflicts_are_new:
        return sorted(state.work.conflicts)
    contents = {path: history.read(state.work.latest, path) or b"" for path in state.work.conflicts}
    return sorted(path for path, data in contents.items() if any(mark in data for mark in CONFLICT_MARKS))
