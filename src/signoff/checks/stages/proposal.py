"""Shows the user what an agent that has stopped would change in the tests."""

from signoff.checks.context import ReviewContext
from signoff.core.findings import Finding
from signoff.core.text import clip, some


def show_proposed_test_changes(context: ReviewContext) -> list[Finding]:
    state = context.state
    if not (state.turn and state.turn.blocked):
        return []
    paths = context.harness.split().to_approve
    if not paths:
        return []
    patch = context.history.patch(state.work.start, state.work.latest, "-p", only=paths).decode(errors="replace")
    summary = f"the agent proposes a change to {some(paths)}"
    return [Finding(kind="note", source="proposal", summary=summary, detail=clip(patch, 16_000))]
