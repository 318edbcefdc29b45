"""What a run has written to the user's folder."""

from dataclasses import dataclass, field

from signoff.core.events import Applied, MergeBlocked, Snapshot, Undone


@dataclass
class FolderRecord:
    holds: Snapshot | None = None
    """The version of the work that the folder has, if a merge or an undo has set that."""
    merged: bool = False
    """The merge that follows a sign-off has been made."""
    obstacle: MergeBlocked | None = None
    writes: list[Applied | Undone] = field(default_factory=list)
    last_choice: Applied | Undone | None = None
    """The newest write, if the user asked for it and the run has not gone on since."""
    held_before: dict[str, Snapshot] = field(default_factory=dict)
    """The version that the folder had before each write, by the id of that write's `before`."""
    saved: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """What a run in place has put back, by the id of the snapshot that still has it."""

    @property
    def written(self) -> set[str]:
        return {path for write in self.writes for path in write.paths}

    @property
    def was_just_taken_back(self) -> bool:
        """Whether the newest write has only reversed the undo or the apply before it."""
        if len(self.writes) < 2 or _is_a_sign_off(self.writes[-2]):
            return False
        earlier, last = self.writes[-2:]
        return (last.before.tree, last.after.tree) == (earlier.after.tree, earlier.before.tree)

    def note(self, write: Applied | Undone, held: Snapshot, holds: Snapshot) -> None:
        self.writes.append(write)
        self.last_choice = None if _is_a_sign_off(write) else write
        self.held_before[write.before.id], self.holds = held, holds

    def save(self, snapshot: Snapshot, paths: tuple[str, ...]) -> None:
        self.saved[snapshot.id] = tuple(dict.fromkeys([*self.saved.pop(snapshot.id, ()), *paths]))


def _is_a_sign_off(write: Applied | Undone) -> bool:
    return isinstance(write, Applied) and write.at_sign_off
