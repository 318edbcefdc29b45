"""Reverts what a run changed in the user's folder, and nothing else."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from signoff.core.errors import InputError
from signoff.core.events import Snapshot, Undone
from signoff.core.state import State
from signoff.core.text import some
from signoff.store.log import RunLog, Store
from signoff.supervisor.actions.crashed import save_unfinished_turn
from signoff.supervisor.actions.folder import folder_of, picked, require_a_match
from signoff.supervisor.folder_writes import write_to_folder
from signoff.supervisor.reports.views import SHORTEST_ID, checkpoint
from signoff.workspace.history import History
from signoff.workspace.ignore import with_tracked
from signoff.workspace.merge import applied_work_that_remains, merge, merged_snapshot
from signoff.workspace.workspace import Workspace


class EditedSinceError(InputError):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(
            f"Nothing was undone. These were edited after the run last wrote them: {some(paths, 20)}. "
            "--force reverts them too, and can itself be undone."
        )
        self.paths = paths


@dataclass(frozen=True)
class Undo:
    restored: list[str]
    removed: list[str]
    left: list[str]
    """Paths that had to be left alone, since no snapshot holds what stands there."""
    gone: list[str]
    """Ignored folders and large files that were there then, and that no snapshot holds."""
    before: Snapshot


@dataclass(frozen=True)
class _Plan:
    wanted: Snapshot
    paths: set[str]
    edited: set[str]
    """Those of the paths that hold somebody else's edit."""
    holds: Snapshot
    """The version of the run's work that the folder has afterwards."""


def undo(
    store: Store, run: str, to: str, *, force: bool, globs: Sequence[str] = (), paths: Collection[str] | None = None
) -> Undo:
    """Take the folder to a version of the run's work: only the files that match `globs` or are in `paths`, if given."""
    if parent := store.state(run).parent:
        raise InputError(f"Run {run} is part of run {parent}. Undo that one, or take this with `signoff apply`.")
    with folder_of(store, run) as (log, folder):
        return _undo(log, folder, to, globs, paths, force=force)


def _undo(
    log: RunLog, folder: Workspace, to: str, globs: Sequence[str], names: Collection[str] | None, *, force: bool
) -> Undo:
    state, history = log.state, folder.history
    save_unfinished_turn(log, folder)
    folder.use_rules(with_tracked(folder.rules, state.work.differing))
    wanted = checkpoint(state, history, log.run, to)
    current = folder.snapshot()
    is_saved = len(to) >= SHORTEST_ID and wanted.id in {*state.work.folder.saved, *state.work.folder.held_before}
    if state.mode == "verify" and not is_saved:
        raise InputError(f"Run {log.run} only verified a change, so it has nothing to undo.")
    if is_saved:
        plan = _to_a_saved_folder(state, history, current, wanted)
    elif state.work.on_copy:
        plan = _by_a_merge(log, history, current, wanted)
    else:
        plan = _in_place(state, history, current, wanted)
    is_partial = bool(globs) or names is not None
    if is_partial:
        require_a_match(log.run, globs, [*state.work.touched, *state.work.folder.written, *plan.paths])
        plan = _only(picked(globs, names), plan, log, history)
    if plan.edited and not force:
        raise EditedSinceError(sorted(plan.edited))
    restored: list[str] = []

    def describe(paths: list[str], _: list[str]) -> Undone:
        restored.extend(paths)
        undone = tuple(sorted(plan.paths))
        return Undone(before=current, after=folder.snapshot(), paths=undone, holds=plan.holds, is_partial=is_partial)

    if plan.paths or plan.holds.tree != state.work.in_folder.tree:
        write_to_folder(log, folder, (current, plan.wanted), describe, only=plan.paths)
    manifest = history.manifest(plan.wanted)
    gone = [name for name in (*manifest.unstored, *manifest.ignored_folders) if not os.path.lexists(folder.root / name)]
    removed = [path for path in restored if not os.path.lexists(folder.root / path)]
    left = sorted(plan.paths.difference(restored))
    return Undo(sorted({*restored} - {*removed}), removed, left, [] if state.work.on_copy else gone, current)


def _only(is_picked: Callable[[str], bool], plan: _Plan, log: RunLog, history: History) -> _Plan:
    """The part of a plan that concerns the picked files."""
    held = log.state.work.in_folder
    edits = {one.path: one.new for one in history.changes(held, plan.holds) if is_picked(one.path)}
    paths = {path for path in plan.paths if is_picked(path)}
    return _Plan(plan.wanted, paths, plan.edited & paths, history.edited(log.run, held, edits))


def _differing(history: History, old: Snapshot, new: Snapshot) -> set[str]:
    return {change.path for change in history.all_changes(old, new)}


def _edited_since_written(state: State, history: History, current: Snapshot) -> set[str]:
    """The files that are not as the run left them, at its last checkpoint in place or by a later write."""
    edited = set() if state.work.on_copy else _differing(history, state.work.latest, current)
    for write in state.work.folder.writes:
        differing = _differing(history, write.after, current)
        edited -= set(write.paths) - differing
        if state.work.on_copy:
            edited |= set(write.paths) & differing
    return edited


def _plan(
    history: History, change: tuple[Snapshot, Snapshot], ours: set[str], edited: set[str], holds: Snapshot
) -> _Plan:
    changes = [one for one in history.all_changes(*change) if one.path in ours]
    lost = {one.path for one in changes if one.path in edited and (one.old or one.new)}
    return _Plan(change[1], {one.path for one in changes}, lost, holds)


def _to_a_saved_folder(state: State, history: History, current: Snapshot, wanted: Snapshot) -> _Plan:
    """Take an undo or an apply back, or bring back what a run in place has put back."""
    writes = state.work.folder.writes
    first = next((number for number, write in enumerate(writes) if write.before == wanted), len(writes))
    ours = {path for write in writes[first:] for path in write.paths} or set(state.work.folder.saved.get(wanted.id, ()))
    holds = state.work.folder.held_before.get(wanted.id, state.work.in_folder)
    edited = _edited_since_written(state, history, current)
    for earlier, later in pairwise(writes[first:]):
        edited |= _differing(history, earlier.after, later.before)
    return _plan(history, (current, wanted), ours, edited, holds)


def _in_place(state: State, history: History, current: Snapshot, wanted: Snapshot) -> _Plan:
    ours = state.work.touched | state.work.folder.written
    edited = _edited_since_written(state, history, current)
    if wanted not in state.work.checkpoints:
        ours |= _differing(history, state.work.latest, wanted)
    # An edit between a stop and a resume is lost only by going back past it.
    after = state.work.checkpoints.index(wanted) if wanted in state.work.checkpoints else len(state.work.checkpoints)
    edited |= {path for position, paths in state.work.user_edits.items() if position > after for path in paths}
    return _plan(history, (current, wanted), ours, edited, wanted)


def _by_a_merge(log: RunLog, history: History, current: Snapshot, version: Snapshot) -> _Plan:
    """Exchange one version of the work for another. What the user had changed before it came in stays."""
    state = log.state
    held = applied_work_that_remains(history, log.run, state.work.start, state.work.in_folder, current)
    sides = (held, version, current)
    merged = merge(history, *sides)
    edited = _edited_since_written(state, history, current) & _differing(history, state.work.start, current)
    edited |= set(merged.conflicts)
    exact = {change.path: change.new for change in history.changes(held, version) if change.path in edited}
    wanted = merged_snapshot(history, log.run, sides, merged.edits | exact)
    users = {path for paths in state.work.user_edits.values() for path in paths} - state.work.touched
    return _plan(history, (current, wanted), _differing(history, current, wanted) - users, edited, version)
