"""Starts a run that settles a branch's conflict with its base. The base is the original, and the branch is the work."""

from signoff.core.events import Rebased
from signoff.core.text import clip
from signoff.supervisor.run import Run
from signoff.workspace.commits import as_committed
from signoff.workspace.merge import merge, merged_snapshot
from signoff.workspace.repository import Repository


def merge_the_branch_in(run: Run) -> None:
    """Write the merge to the run's copy, with conflict markers. The review refuses the work while one is left."""
    state, copy, name = run.state, run.workspace, run.log.run
    if not state.branch or not state.branch.merges or state.work.bases:
        return
    history, base = copy.history, state.work.start
    branch_point = Repository(run.root).git("merge-base", state.branch.commit, state.branch.merges)
    before, work = (as_committed(name, run.root, commit, copy) for commit in (branch_point, state.branch.merges))
    sides = (before, base, work)
    merged = merge(history, *sides)
    wanted = merged_snapshot(history, name, sides, merged.edits | merged.conflicts | merged.marked)
    copy.restore(copy.snapshot(), wanted, lambda _: True)
    snapshot = copy.snapshot()
    displaced = history.patch(before, work, "-p", only=merged.conflicts.keys() - merged.marked.keys())
    event = Rebased(
        base=base,
        snapshot=snapshot,
        holds=base,
        rules=state.work.rules,
        paths=tuple(change.path for change in history.changes(before, base)),
        conflicts=tuple(merged.conflicts),
        now_differ=tuple(change.path for change in history.changes(base, snapshot)),
        dropped_patch=clip(displaced.decode(errors="replace"), 12_000),
    )
    run.log.record(event)
