"""On a full disk, checks fail through no fault of the agent, and putting files back could truncate them."""

from collections.abc import Sequence

from signoff.core.findings import Finding
from signoff.supervisor.run import Run
from signoff.workspace.disk import require_room


class Room:
    def __init__(self, run: Run) -> None:
        self._folders = (run.workspace.root, run.launcher.home.state)

    async def examine(self, earlier: Sequence[Finding]) -> list[Finding]:
        require_room(*self._folders)
        return []
