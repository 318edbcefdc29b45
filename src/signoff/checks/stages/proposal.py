"""Shows the user what an agent that has stopped would change in the tests."""

from signoff.checks.context import ReviewContext
from signoff.checks.harness import Harness
from signoff.checks.syntax.edited_tests import TestFile, only_adds_tests
from signoff.core.changed_tests import proposes_a_test_change
from signoff.core.findings import Finding
from signoff.core.state import State
from signoff.core.text import clip, some
from signoff.workspace.history import History


def show_proposed_test_changes(context: ReviewContext) -> list[Finding]:
    state = context.state
    paths = proposed_files(state, context.history, context.harness)
    if not paths:
        return []
    patch = context.history.patch(state.work.start, state.work.latest, "-p", only=paths).decode(errors="replace")
    summary = f"the agent proposes a change to {some(paths)}"
    return [Finding(kind="note", source="proposal", summary=summary, detail=clip(patch, 16_000))]


def proposed_files(state: State, history: History, harness: Harness) -> list[str]:
    """The changed harness files, if the agent has stopped because of them. Added tests need nobody's consent."""
    request = state.turn.blocked if state.turn else None
    if not request or not proposes_a_test_change(request):
        return []
    split = harness.split()
    paths = []
    for path, original in sorted(split.harness.items()):
        if path not in split.tests:
            paths.append(path)
        elif original:
            old = TestFile.read(path, history.content(original))
            if not only_adds_tests(old, TestFile.read(path, history.read(state.work.latest, path))):
                paths.append(path)
    return paths
