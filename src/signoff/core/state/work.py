"""A run's files: its checkpoints, what they are compared with, and what the user's folder has of them."""

from dataclasses import dataclass, field

from signoff.core import events as e
from signoff.core.state.folder import FolderRecord


@dataclass
class Work:
    on_copy: bool = False
    rules: e.IgnoreRules = field(default_factory=e.IgnoreRules)
    checkpoints: list[e.Snapshot] = field(default_factory=list)
    differing: set[str] = field(default_factory=set)
    """The files that differ between `start` and `latest`, without ignored ones."""
    touched: set[str] = field(default_factory=set)
    """All files that the run has ever changed."""
    user_edits: dict[int, tuple[str, ...]] = field(default_factory=dict)
    """What the user changed in place between a stop and a resume, by position in `checkpoints`."""
    bases: dict[int, e.Snapshot] = field(default_factory=dict)
    """What the work is compared with once the user's folder has moved on, from each position in `checkpoints`."""
    set_aside_at: dict[str, int] = field(default_factory=dict)
    """By the id of a snapshot that was rejected or put back, the newest position in `checkpoints` at that time."""
    rebased: tuple[str, ...] = ()
    """The files that the user has changed since the agent's last turn."""
    conflicts: tuple[str, ...] = ()
    """Files in which the user's changes and the work have collided."""
    dropped_patch: str = ""
    """The part of the work that such a collision has displaced."""
    conflicts_are_new: bool = False
    """The agent has had no turn to settle them."""
    folder: FolderRecord = field(default_factory=FolderRecord)

    @property
    def start(self) -> e.Snapshot:
        """The tree without the work."""
        return self.base_at(len(self.checkpoints))

    @property
    def latest(self) -> e.Snapshot:
        return self.checkpoints[-1]

    @property
    def changed(self) -> list[str]:
        """Files that differ from the start because of the run, and not because the user edited them meanwhile."""
        return sorted(self.differing & self.touched)

    @property
    def in_folder(self) -> e.Snapshot:
        """The version of the work that the user's folder has."""
        if self.folder.holds:
            return self.folder.holds
        return self.start if self.on_copy else self.latest

    def base_at(self, position: int) -> e.Snapshot:
        """What the checkpoint at this position was compared with."""
        earlier = [base for since, base in self.bases.items() if since <= position]
        return earlier[-1] if earlier else self.checkpoints[0]

    def apply(self, event: e.Event) -> None:
        match event:
            case e.WorkspaceOpened():
                self.rules = event.rules
                self.checkpoints = [event.snapshot]
                self.on_copy |= event.on_copy
            case e.Checkpointed():
                self._checkpointed(event)
            case e.Rebased():
                self._rebased(event)
            case e.PutBack(why="untracked"):
                pass  # that only brings files back
            case e.PutBack() | e.Rejected():
                self._set_aside(event)
            case e.Applied():
                self.folder.note(event, self.in_folder, event.holds)
                self.folder.merged |= event.at_sign_off
            case e.Undone():
                self.folder.note(event, self.in_folder, event.holds or self._held_after(event))
            case e.MergeBlocked():
                self.folder.obstacle = event
            case e.RunResumed():
                self.folder.obstacle = self.folder.last_choice = None
            case e.TurnStarted():
                self.folder.merged = False

    def _checkpointed(self, event: e.Checkpointed) -> None:
        self.checkpoints.append(event.snapshot)
        self.differing = self.differing.union(event.now_differ).difference(event.differ_no_more)
        self.touched.update(event.touched)
        if event.by_user:
            self.user_edits[len(self.checkpoints) - 1] = tuple(set(event.by_user) - self.folder.written)
        if not self.on_copy:
            self.folder.holds = None

    def _rebased(self, event: e.Rebased) -> None:
        self.checkpoints.append(event.snapshot)
        self.bases[len(self.checkpoints) - 1] = event.base
        self.rules = event.rules
        self.folder.holds = event.holds
        self.differing = set(event.now_differ)
        self.touched.update(event.now_differ)
        self.rebased = tuple(sorted({*self.rebased, *event.paths}))
        if event.conflicts:
            self.conflicts = tuple(sorted({*self.conflicts, *event.conflicts}))
            self.conflicts_are_new = True
            self.dropped_patch = event.dropped_patch

    def _set_aside(self, event: e.PutBack | e.Rejected) -> None:
        self.set_aside_at[event.snapshot.id] = len(self.checkpoints) - 1
        if not self.on_copy:
            self.folder.save(event.snapshot, event.paths)

    def _held_after(self, event: e.Undone) -> e.Snapshot:
        """Infer which version of the work a write has left in the folder, which store format 1 does not say."""
        if event.applied:
            return self.latest
        if event.after.id in self.folder.held_before:
            return self.folder.held_before[event.after.id]
        return self.start if self.on_copy else event.after
