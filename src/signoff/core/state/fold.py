"""Folds a run's events into its state. One event costs the same in turn 500 as in turn 5.

A part of the state takes in the events that concern it alone. The functions here handle those that concern several.
"""

from collections.abc import Iterable
from functools import singledispatch

from signoff.core import events as e
from signoff.core.amendment import UNHEEDED_EDIT
from signoff.core.findings import has_proof
from signoff.core.journal import Standing, Turn
from signoff.core.outages import Outages
from signoff.core.state import State
from signoff.core.state.clock import Clock
from signoff.core.state.progress import Streaks
from signoff.core.text import one_line


def fold(entries: Iterable[tuple[float, e.Event]]) -> State:
    """The state after these events, each with its time. The first is the run's start."""
    rest = iter(entries)
    at, first = next(rest)
    assert isinstance(first, e.RunStarted)
    state = State(
        protocol=first.brief,
        workspace=first.workspace,
        limits=first.limits,
        settings=first.settings,
        clock=Clock(started_at=at, now=at),
        mode=first.mode,
        parent=first.parent,
        assignment=first.assignment,
        remote=first.remote,
        branch=first.branch,
        follows=first.follows,
        notifies=first.notifies,
    )
    state.child_runs.tasks = first.tasks
    state.work.on_copy = bool(first.parent or first.branch) or first.mode in (
        "evolve",
        "deliver",
    )  # these never work in place
    for at, event in rest:
        apply_event(state, event, at)
    return state


def apply_event(state: State, event: e.Event, at: float) -> None:
    state.clock.advance(event, at, has_ended=bool(state.ended))
    for part in (state.work, state.conversation, state.reviews, state.child_runs):
        part.apply(event)
    if state.turn:
        state.turn.apply(event)
    _apply(event, state)


@singledispatch
def _apply(event: e.Event, state: State) -> None:
    """An event with no function of its own concerns one part, or only the views."""


@_apply.register
def _resumed(event: e.RunResumed, state: State) -> None:
    # A person has read why the run gave up, and wants another try. After a crash the counts stand.
    if state.ended and state.ended.status not in ("cancelled", "exhausted"):
        state.progress.streaks = Streaks()
        if state.turn and (state.turn.reviewed or not state.turn.counts):
            state.turn = None
    if event.settings.get("engine") != state.settings.get("engine"):
        state.conversation.session = None
    if state.ended or event.settings != state.settings:  # the key, the quota or the model may be new
        state.conversation.outages = Outages()
    if state.ended:
        state.child_runs.reopen()
    if event.review_has_changed and state.reviews.signed_off and not state.work.folder.merged:
        _withdraw_sign_off(state)
    state.ended = None
    state.published = None
    state.limits = event.limits
    state.settings = event.settings


@_apply.register
def _amended(event: e.Amended, state: State) -> None:
    """No ruling under the old protocol stands, and the work as it is may be enough for the new one."""
    were_unmet = {state.protocol.targets[number - 1].text for number in state.reviews.unmet_gates}
    numbered = enumerate(event.protocol.targets, 1)
    state.reviews.unmet_gates = tuple(number for number, target in numbered if target.text in were_unmet)
    state.protocol = event.protocol
    state.amendments.append(event)
    state.reviews.baseline = state.reviews.ruling = state.reviews.verdict = None
    state.work.folder.merged = False
    state.progress.most_met = 0
    state.progress.streaks = Streaks()
    state.notices = [notice for notice in state.notices if UNHEEDED_EDIT not in notice]
    journal = state.progress.journal
    has_no_turn_to_review = not state.turn or (state.turn.saved and not state.turn.counts)
    if has_no_turn_to_review and journal and journal[-1].phase == "build":
        last = journal.pop()
        _put_up_for_review(last.words, state, last.number)
    if state.turn and state.turn.phase == "build":
        state.turn.is_answered = True
        if state.turn.reviewed:
            _review_again(state.turn, state)


@_apply.register
def _opened(event: e.WorkspaceOpened, state: State) -> None:
    state.progress.trees_seen = {event.snapshot.tree}
    state.hidden_tests.users = event.hidden


@_apply.register
def _system_chosen(event: e.SystemChosen, state: State) -> None:
    state.settings = {**state.settings, "system": event.name}  # so that a resume keeps it


@_apply.register
def _baseline_taken(event: e.BaselineTaken, state: State) -> None:
    state.progress.most_passing = state.tests_passing


@_apply.register
def _turn_started(event: e.TurnStarted, state: State) -> None:
    if not state.turn or state.turn.reviewed:
        state.progress.before_turn = len(state.work.checkpoints) - 1
    state.progress.streaks.rebases = 0
    told = len(state.conversation.messages)
    state.turn = Turn(event.phase, event.number, event.prompt, "backup" if event.backup else "main", told)


@_apply.register
def _tokens_used(event: e.TokensUsed, state: State) -> None:
    state.usage.add(event)


@_apply.register
def _turn_ended(event: e.TurnEnded, state: State) -> None:
    assert state.turn
    state.conversation.outages.note(state.turn.model_role, event, state.clock.now)


@_apply.register
def _checkpointed(event: e.Checkpointed, state: State) -> None:
    work, turn = state.work, state.turn
    has_moved = work.latest.tree != work.checkpoints[-2].tree
    state.consent.accepted |= dict.fromkeys(work.user_edits.get(len(work.checkpoints) - 1, ()), event.snapshot)
    if has_moved:
        state.reviews.files_have_changed()
        state.commit = ""
    if not turn or not turn.ending or turn.saved:
        return
    turn.saved = True
    turn.changed_files = has_moved
    turn.touched = event.touched
    if has_moved:
        state.conversation.outages.note_progress(turn.model_role)
    if turn.counts:
        _count(turn, state)


def _count(turn: Turn, state: State) -> None:
    if turn.phase == "build":
        state.progress.turns += 1
        state.conversation.heard = turn.heard
        if not turn.is_answered:
            state.amendments_heard = len(state.amendments)
        state.work.rebased = ()
        state.work.conflicts_are_new = False
    elif turn.phase == "research":
        state.planning.research = turn.words
        state.turn = None
    elif turn.phase == "examine":
        state.hidden_tests.examined = True
        state.turn = None  # the agent learns nothing of that turn


@_apply.register
def _put_back(event: e.PutBack, state: State) -> None:
    if event.why == "examiner":
        state.hidden_tests.examiner = event.snapshot
        state.hidden_tests.examiners_base = state.work.start


@_apply.register
def _rebased(event: e.Rebased, state: State) -> None:
    work, turn = state.work, state.turn
    before = len(work.checkpoints) - 2
    has_moved = work.start.tree != work.base_at(before).tree or work.latest.tree != work.checkpoints[before].tree
    if turn and (turn.reviewed or has_moved):
        state.progress.before_turn = before + 1  # a rollback must not take the user's changes away
    if not has_moved:
        return
    if state.reviews.signed_off:
        work.folder.merged = False
        state.progress.streaks.rebases += 1
        _withdraw_sign_off(state)
    state.reviews.baseline = None
    state.reviews.files_have_changed()


def _withdraw_sign_off(state: State) -> None:
    """Drop the ruling, and make a review the next move."""
    state.reviews.ruling = None
    turn = state.turn
    if turn and turn.reviewed:
        _review_again(turn, state)
    elif not turn or not turn.counts:
        _put_up_for_review(state.progress.journal[-1].words if state.progress.journal else "", state)


@_apply.register
def _workers_finished(event: e.WorkersFinished, state: State) -> None:
    _put_up_for_review(event.account, state)


def _put_up_for_review(words: str, state: State, number: int = 0) -> None:
    """Create a finished turn, so that work which no single turn has made gets a review."""
    ending = e.TurnEnded(outcome="completed")
    touched = tuple(state.work.changed)
    state.turn = Turn("build", number, "", words=words, ending=ending, saved=True, changed_files=True, touched=touched)


def _review_again(turn: Turn, state: State) -> None:
    turn.reviewed = False
    state.progress.journal.pop()


@_apply.register
def _merged(event: e.Merged, state: State) -> None:
    if state.mode == "evolve" and not event.conflicts:  # how store format 1 logged the merge at a sign-off
        state.work.folder.holds = state.work.latest
        state.work.folder.merged = True


@_apply.register
def _rejected(event: e.Rejected, state: State) -> None:
    state.progress.rejected.append(event)


@_apply.register
def _hidden_ran(event: e.HiddenRan, state: State) -> None:
    state.hidden_tests.failures = event.failed
    if not event.by_examiner:
        state.hidden_tests.passed_on = state.work.latest.tree if event.ok else ""


@_apply.register
def _approved(event: e.Approved, state: State) -> None:
    state.consent.approvals.append(event)
    state.consent.freed.update(event.freed)
    for path in event.paths:
        state.consent.accepted[path] = state.work.latest
    if state.turn and state.turn.reviewed and state.turn.phase == "build":  # it may need no further turn
        state.turn.approved = state.turn.is_answered = True
        _review_again(state.turn, state)


@_apply.register
def _plan_reviewed(event: e.PlanReviewed, state: State) -> None:
    assert state.turn
    planning = state.planning
    planning.rounds += 1
    planning.work_left = 0
    planning.plan = state.turn.words or planning.plan
    planning.critique = event.critique
    _close_turn(state, "plan written")


@_apply.register
def _reviewed(event: e.Reviewed, state: State) -> None:
    progress, verdict = state.progress, state.reviews.verdict
    met = sum(target.state != "unmet" for target in event.targets)
    _count_streaks(event, state, is_best_so_far=met > progress.most_met or state.tests_passing > progress.most_passing)
    progress.most_met = max(met, progress.most_met)
    progress.most_passing = max(state.tests_passing, progress.most_passing)
    progress.trees_seen.add(state.work.latest.tree)
    state.reviews.ruled_on = state.work.latest.tree
    # A failing check sends the agent back to the code, and only the judge sends it back to the plan.
    state.planning.work_left = 0
    if verdict and not event.signed_off and not has_proof(event.findings):
        state.planning.work_left = verdict.complexity
    objections = "; ".join(event.objections)
    if event.signed_off:
        _close_turn(state, "signed off", met)
    elif state.turn and state.turn.rejected:
        _close_turn(state, f"rolled back: {state.turn.rejected.reason}", met, refused=True)
    elif event.claimed:
        _close_turn(state, f"claim refused: {objections}", met, refused=True)
    else:
        _close_turn(state, f"not done: {objections}".rstrip(": "), met)


def _count_streaks(event: e.Reviewed, state: State, *, is_best_so_far: bool) -> None:
    streaks = state.progress.streaks
    turn = state.turn
    verdict = state.reviews.verdict
    if is_best_so_far:
        streaks.refusals = 0
    streaks.refusals = _in_a_row(streaks.refusals, event.claimed and not event.signed_off)
    streaks.rejections = _in_a_row(streaks.rejections, turn and turn.rejected)
    is_unreadable = state.has_judge and verdict and not verdict.readable
    streaks.unreadable = _in_a_row(streaks.unreadable, is_unreadable and not has_proof(event.findings))
    streaks.unchanged = _in_a_row(streaks.unchanged, state.work.latest.tree in state.progress.trees_seen)
    streaks.looped = _in_a_row(streaks.looped, streaks.unchanged and turn and turn.went_in_circles)


def _in_a_row(count: int, has_happened_again: object) -> int:
    return count + 1 if has_happened_again else 0


def _close_turn(state: State, headline: str, met: int = 0, *, refused: bool = False) -> None:
    """Mark the turn as reviewed, and write its line in the journal."""
    if not state.turn:
        return  # no agent made this change
    state.turn.reviewed = True
    ruling = state.reviews.ruling
    overstated = sum(finding.overstated for finding in ruling.findings) if ruling else 0
    standing = Standing(met, state.tests_passing - overstated, state.usage.tokens)
    entry = state.turn.entry(state.clock.now, state.work.latest, one_line(headline, 300), standing, refused=refused)
    state.progress.journal.append(entry)


@_apply.register
def _cloned(event: e.Cloned, state: State) -> None:
    state.cloned_on = event.machine


@_apply.register
def _published(event: e.Published, state: State) -> None:
    state.published = event
    state.commit = event.commit or state.commit


@_apply.register
def _written_to_the_folder(event: e.Applied | e.Undone, state: State) -> None:
    if event.paths and not state.branch and state.work.in_folder.tree != state.work.start.tree:
        state.commit = ""  # that holds another version than the folder now has


@_apply.register
def _noticed(event: e.Noticed, state: State) -> None:
    if event.text not in state.notices:
        state.notices.append(event.text)


@_apply.register
def _ended(event: e.RunEnded, state: State) -> None:
    state.ended = event
