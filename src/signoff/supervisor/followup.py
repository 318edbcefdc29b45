"""A new run that starts from a finished one's work, with its targets in force and one more."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from signoff.checks.runners.suite import bind_suite, detect_suites
from signoff.config.layers import load_settings
from signoff.core.errors import InputError
from signoff.core.origin import Branch
from signoff.core.protocol.model import Protocol, protocol_from_goal
from signoff.core.state import State
from signoff.core.text import some
from signoff.store.log import RunRow, Store
from signoff.supervisor.branches import checked_branch_settings, checked_out_in, tip_of
from signoff.supervisor.prepare import Job, lost_address, prepare, settings_kept, with_whole_suite
from signoff.supervisor.reports.whereabouts import Whereabouts, locate
from signoff.supervisor.run import Run
from signoff.workspace.merge import applied_work_that_remains, merge
from signoff.workspace.workspace import usable_root

LONGEST_REQUEST = 20_000
Lineage = list[tuple[str, State]]
"""Runs by their ids, each a follow-up of the one before."""


def lineage(store: Store, run: str) -> Lineage:
    """The run, after all those that it follows up."""
    runs = [(run, store.state(run))]
    while (earlier := runs[0][1].follows) and store.runs(earlier):  # it may have been pruned
        runs.insert(0, (earlier, store.state(earlier)))
    return runs


def why_no_followup(row: RunRow, state: State, where: Whereabouts) -> str | None:
    """Why this run cannot be followed up, or None if it can."""
    if row.is_live:
        return f"Run {row.run} is still {row.status}. Send its agent a message."
    if state.parent:
        return f"Run {row.run} is part of run {state.parent}. Follow that one up."
    if not state.has_agent or state.remote or state.assignment:
        return f"Run {row.run} did not work on a protocol of yours in a folder of yours. Start a new run."
    if not state.work.checkpoints:
        return f"Run {row.run} ended before any work. Resume it."
    if _has_unsigned_work(row, state, where):
        return f"Your folder has work of run {row.run} that is not signed off. Undo it, or resume that run."
    return None


def _has_unsigned_work(row: RunRow, state: State, where: Whereabouts) -> bool:
    """A new run would take such work for the original, and never review it."""
    is_the_last_version = state.work.in_folder.tree == state.work.latest.tree or state.holds_a_part
    is_signed_off = row.status == "done" and is_the_last_version and where.place != "another version"
    return bool(where.written) and not is_signed_off


def refuse_unsigned_earlier_work(store: Store, run: str) -> None:
    """Raise InputError if the user has since taken such work of a run that this one follows up."""
    for earlier, state in lineage(store, run)[:-1]:
        row = store.find(earlier)
        if _has_unsigned_work(row, state, locate(store, row, state)):
            raise InputError(f"Your folder has work of run {earlier} that is not signed off. Undo that run first.")


def prepare_followup(store: Store, row: RunRow, text: str, checks: Sequence[str], flags: Mapping[str, Any]) -> Job:
    """The job keeps the earlier run's settings, but for new flags, and has its budgets anew."""
    state = store.state(row.run)
    if why := why_no_followup(row, state, locate(store, row, state)):
        raise InputError(why)
    if not text.strip():
        raise InputError("The follow-up is empty. Say what else should be true.")
    if len(text) > LONGEST_REQUEST:
        raise InputError(f"The follow-up has {len(text):,} characters, and the limit is {LONGEST_REQUEST:,}.")
    root = usable_root(store.own_folder(row), store.home)
    settings, warnings = load_settings(store.home, root, flags, settings_kept(state, flags))
    warnings += lost_address(state, settings)
    protocol = with_more_targets(state, bind_suite(protocol_from_goal(text, checks), root))
    protocol = with_whole_suite(protocol, settings, detect_suites(root))
    if branch := _branch_to_go_on_with(state, root):
        checked_branch_settings(settings)
    return replace(prepare(store.home, root, protocol, settings, warnings), follows=row.run, branch=branch)


def with_more_targets(state: State, request: Protocol) -> Protocol:
    """The run's protocol, with the request's targets after its own. What the user said during the run still holds."""
    earlier = state.protocol
    number = len(earlier.targets) + 1
    notes = [earlier.notes, *(f"The user has said: {message}" for message in state.conversation.messages)]
    if state.ended and state.ended.status == "done":
        notes.append(f"An earlier run has met the targets before target {number}. They must stay true.")
    return Protocol(
        targets=(*earlier.targets, *request.targets),
        input=earlier.input,
        restrictions=earlier.restrictions,
        notes="\n\n".join(filter(None, notes)),
        gates=earlier.gates,
    )


def _branch_to_go_on_with(state: State, root: Path) -> Branch | None:
    """Work on a branch goes on there, unless the user has checked the branch out in this folder."""
    if not state.branch or (place := checked_out_in(root, state.branch.name)) == root:
        return None
    if place:
        raise InputError(f"The branch {state.branch.name} is checked out in {place}. Start a run there, or leave it.")
    tip = tip_of(root, state.branch.name)
    if state.commit and tip:
        return Branch(name=state.branch.name, commit=tip, exists=True)
    if state.commit:
        return None  # the branch has been merged or deleted
    return state.branch


def take_earlier_work(run: Run) -> None:
    """Bring in the followed run's work, if the files have none of it. It is then reviewed as this run's own.

    Where they have some of it, the user has chosen that part, and it counts as the original.
    """
    state, history = run.state, run.workspace.history
    has_begun = state.turn or state.progress.turns or state.work.differing
    if not state.follows or state.assignment or has_begun:
        return
    earlier = run.log.store.state(state.follows)
    start, end, present = earlier.work.start, earlier.work.latest, state.work.latest
    was_handed_over = earlier.commit or earlier.work.in_folder.tree != start.tree
    if was_handed_over and applied_work_that_remains(history, run.log.run, start, end, present).tree != start.tree:
        return
    merged = merge(history, start, end, present)
    if merged.conflicts:
        raise InputError(
            f"The work of run {state.follows} conflicts with your later changes in {some(merged.conflicts, 20)}."
        )
    if merged.edits:
        run.checkpoints.bring_in(merged.edits)
        run.log.notice(f"Your files lack the work of run {state.follows}, so it is part of this run's change.")
