"""The parts of a run that is open in this process. Code that sets a run up hands each class the parts that it needs."""

from dataclasses import dataclass
from pathlib import Path

from signoff.config.settings import Settings
from signoff.core.state import State
from signoff.providers.launcher import Launcher
from signoff.store.log import RunLog
from signoff.supervisor.checkpoints import Checkpoints
from signoff.supervisor.folder import Folder
from signoff.workspace.copy import Copy
from signoff.workspace.trial_copy import TrialCopy
from signoff.workspace.workspace import Workspace


@dataclass(frozen=True)
class Run:
    log: RunLog
    settings: Settings
    root: Path
    """The user's folder."""
    workspace: Workspace
    """Where the work is: the run's copy, or else the user's folder."""
    checkpoints: Checkpoints
    launcher: Launcher
    trial_copy: TrialCopy
    copy: Copy | None
    folder: Folder | None
    """Set if the run ends with a merge into the user's folder."""

    @property
    def state(self) -> State:
        return self.log.state
