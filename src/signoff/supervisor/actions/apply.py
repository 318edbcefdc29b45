"""Brings work that a run did on its copy into the user's folder, signed off or not."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from signoff.checks.stages.conflicts import unsettled
from signoff.core.child_runs import OCCAM
from signoff.core.errors import InputError
from signoff.core.events import Applied, Snapshot
from signoff.core.redact import Redactor
from signoff.core.state import State
from signoff.core.text import some
from signoff.store.log import RunLog, Store
from signoff.supervisor.actions.crashed import save_unfinished_turn
from signoff.supervisor.actions.folder import folder_of, matching, picked
from signoff.supervisor.folder_writes import write_to_folder
from signoff.workspace.copy import Copy
from signoff.workspace.copying import replace_file, written_since
from signoff.workspace.history import Blob
from signoff.workspace.ignore import with_tracked
from signoff.workspace.merge import applied_work_that_remains, merge, merged_snapshot
from signoff.workspace.presence import presence
from signoff.workspace.sandbox.view import written_in
from signoff.workspace.workspace import Workspace


@dataclass
class AppliedFiles:
    owner: str
    """The run in whose log this stands, and so by which it is taken back."""
    before: Snapshot
    paths: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """Ignored files that were brought over. No undo removes them."""
    in_the_way: list[str] = field(default_factory=list)
    """Ignored files that the user has too, and that so stay as they are."""
    is_partial: bool = False


def apply(store: Store, run: str, globs: Sequence[str] = (), *, paths: Collection[str] | None = None) -> AppliedFiles:
    """Merge a run's work into the user's folder.

    With `globs`, only the files that match, and ignored ones too. With `paths`, only the files of those names.
    """
    state = store.state(run)
    if not state.work.checkpoints or not state.work.on_copy or state.mode == "verify":
        raise InputError(f"Run {run} has no work on a copy. `signoff undo {run} --to TURN` restores a run's own turns.")
    with folder_of(store, state.parent or run) as (owner, folder):
        own = store.open(run, Redactor()) if state.parent else owner
        save_unfinished_turn(own, folder)
        folder.use_rules(with_tracked(folder.rules, own.state.work.differing))
        taken = _take_work(own, owner, folder, picked(globs, paths))
        if globs:
            _take_ignored(Copy(store.home, folder.root, run), own.state, folder, globs, taken)
    return taken


def _take_work(own: RunLog, owner: RunLog, folder: Workspace, is_picked: Callable[[str], bool]) -> AppliedFiles:
    state = own.state
    history = folder.history
    before = folder.snapshot()
    if marked := list(filter(is_picked, unsettled(state, history))):
        raise InputError(
            f"Nothing was applied, since the work conflicts with your own changes in {some(marked, 20)}. "
            f"`signoff resume {own.run}` has the agent settle that."
        )
    held = applied_work_that_remains(history, owner.run, owner.state.work.start, owner.state.work.in_folder, before)
    # Work that the user has taken out by hand, in a file that has other edits too, is brought in again.
    gone = (
        one for one in history.changes(owner.state.work.start, held) if presence(history, folder.root, one) == "out"
    )
    if lacking := {change.path: change.old for change in gone}:
        held = history.edited(owner.run, held, lacking)
    # A worker's or an entrant's change stands alone. That of an Occam pass is another version of its parent's.
    is_a_version = owner is own or owner.state.child_runs.children[own.run].label == OCCAM
    base = held if is_a_version else state.work.start
    changes = history.changes(base, state.work.latest)
    edits: dict[str, Blob | None] = {change.path: change.new for change in changes if is_picked(change.path)}
    work = history.edited(owner.run, base, edits) if len(edits) < len(changes) else state.work.latest
    merged = merge(history, base, work, before)
    if merged.conflicts:
        raise InputError(
            f"Nothing was applied, since the workspace has other changes in {some(merged.conflicts, 20)}. "
            f"`signoff diff {own.run}` prints the patch."
        )
    holds = work
    if not is_a_version:
        both = merge(history, base, work, held)
        holds = history.edited(owner.run, held, both.edits | both.conflicts)
    taken = AppliedFiles(owner.run, before, is_partial=len(edits) < len(changes))

    def describe(paths: list[str], left: list[str]) -> Applied:
        if blocked := [path for path in left if path in edits]:
            raise InputError(f"Nothing was applied, since other files stand in the way of {some(blocked, 20)}.")
        taken.paths = paths
        child = None if owner is own else own.run
        return Applied(
            before=before,
            after=folder.snapshot(),
            paths=tuple(paths),
            holds=holds,
            child=child,
            is_partial=taken.is_partial,
        )

    wanted = merged_snapshot(history, owner.run, (base, work, before), merged.edits)
    if wanted != before or holds.tree != owner.state.work.in_folder.tree:
        write_to_folder(owner, folder, (before, wanted), describe)
    return taken


def _take_ignored(copy: Copy, state: State, folder: Workspace, globs: Sequence[str], taken: AppliedFiles) -> None:
    """The user's own ignored files are never overwritten, since no snapshot may hold them."""
    root = folder.root
    history = folder.history
    chosen = matching(globs)
    work = set(history.paths(state.work.latest))
    # `*.py` is not meant for what lies in .venv.
    named = [glob.removeprefix("./").lstrip("/") for glob in globs]
    folders = history.manifest(state.work.latest).ignored_folders
    closed = tuple(f"{name}/" for name in folders if not any(f"{glob}/".startswith(f"{name}/") for glob in named))
    for place in (copy.folder, written_in(copy.layers)):
        for name in chosen.match_files(written_since(place, copy.layout.made_at)):
            if name in work or name.startswith(closed):
                continue
            if os.path.lexists(root / name) or (root / name).parent.resolve() != (root / name).parent:
                taken.in_the_way.append(name)
            else:
                replace_file(place / name, root / name)
                taken.ignored.append(name)
