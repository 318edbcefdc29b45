"""Shows the user what an agent that has stopped would change in the tests."""

from collections.abc import Sequence

from signoff.checks.harness import Harness
from signoff.core.findings import Finding
from signoff.core.text import clip, some
from signoff.supervisor.run import Run


class Proposal:
    def __init__(self, run: Run, harness: Harness) -> None:
        self._run, self._harness = run, harness

    async def examine(self, earlier: Sequence[Finding]) -> list[Finding]:
        state = self._run.state
        if not (state.turn and state.turn.blocked):
            return []
        if not (paths := self._harness.split().to_approve):
            return []
        patch = self._run.workspace.history.patch(state.start, state.latest, "-p", only=paths).decode(errors="replace")
        return [
            Finding(
                kind="note",
                source="proposal",
                summary=f"the agent proposes a change to {some(paths)}",
                detail=clip(patch, 16_000),
            )
        ]
