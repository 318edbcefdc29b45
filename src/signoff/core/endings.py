"""Every way in which a run can end, with its status and its words. A `Stop` is made nowhere else.

`decide` picks among them between moves. The last few are for a run that is cut off in the middle of one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from signoff.core.child_runs import ChildRun
from signoff.core.events import Status
from signoff.core.mutations import NONE_EXECUTED
from signoff.core.outages import Outage
from signoff.core.ruling import NO_CHANGE
from signoff.core.state import State
from signoff.core.text import count, duration, one_line, some

STOPPED_ON_REQUEST = "Stopped on request."
_HOW_IT_HOLDS = {"verified": "verified by a check", "judged": "judged by a model", "passing": "passing as before"}


@dataclass(frozen=True)
class Stop:
    status: Status
    reason: str

    def with_remark(self, sentence: str) -> "Stop":
        """The same ending, with one more sentence in its reason."""
        return Stop(self.status, f"{self.reason} {sentence}".strip())


def done(state: State) -> Stop:
    """Say what the sign-off rests on, and what it does not cover."""
    states = [target.state for target in state.targets]
    labels = dict(_HOW_IT_HOLDS)
    if not all(map(state.reviews.passed_at_start, state.protocol.commands)):
        labels["passing"] = "passing"
    parts = [f"{states.count(name)} {label}" for name, label in labels.items() if name in states]
    stop = Stop("done", f"Every target holds: {', '.join(parts)}.")
    for remark in _about_the_tests(state):
        stop = stop.with_remark(remark)
    if state.protocol.lacks_a_suite:
        stop = stop.with_remark("No test suite was found, so nothing looked for what else the change may break.")
    elif state.reviews.suite and state.reviews.suite.caveat:
        stop = stop.with_remark(
            f"The suite, `{one_line(state.reviews.suite.command)}`, shows nothing: {state.reviews.suite.caveat}."
        )
    if unruled := [restriction for restriction in state.restrictions if restriction.state == "not ruled on"]:
        stop = stop.with_remark(f"Not ruled on: {count(len(unruled), 'restriction')}.")
    return stop


def _about_the_tests(state: State) -> Iterator[str]:
    ruling = state.reviews.ruling
    assert ruling
    for command in filter(state.protocol.may_fail_as_before, state.protocol.commands):
        if not (result := state.reviews.results[command]).passed:
            failing = result.tally.get("failed", 0) + result.tally.get("unloaded", 0)
            yield f"The suite still has {count(failing, 'failure')} from before the change."
    if changed := ruling.changed_tests:
        yield f"The work changes {count(len(changed), 'original test')}."
    if ruling.mutations and ruling.mutations.none_executed:
        yield f"{NONE_EXECUTED.capitalize()}."
    elif untested := state.reviews.untested:
        yield f"No test notices a fault in {count(len(untested), 'changed line')}."


def tidied(state: State) -> Stop:
    """The ending of `signoff scan --fix`."""
    assert state.reviews.tidied
    if not state.reviews.tidied.ok:
        return Stop("unverified", state.reviews.tidied.summary)
    if state.ends_with_a_merge and not state.work.folder.merged:
        return Stop("unverified", "Your folder changed while the fixers ran, so it was left as it is. Run them again.")
    return Stop("done", state.reviews.tidied.summary or "The fixers found nothing to tidy.")


def unsupported(state: State) -> Stop:
    """The ending of a `signoff verify` that found something."""
    return Stop("unverified", f"The evidence does not support this change.{_still_open(state)}")


def refused_too_often(state: State) -> Stop:
    refused = f"The evidence refused {count(state.progress.streaks.refusals, 'claim')} of success in a row."
    return Stop("unverified", refused + _still_open(state))


def out_of_reach(state: State) -> Stop:
    why = state.protocol.out_of_reach.rstrip(".")
    return Stop("blocked", f"The feasibility file puts the goal out of reach: {why}.")


def needs_a_person(request: str) -> Stop:
    return Stop("blocked", f"The agent needs a person: {request}")


def unreadable_judge(state: State) -> Stop:
    turns = count(state.progress.streaks.unreadable, "turn")
    unreadable = f"No check fails, but the judge gave no readable verdict in {turns}."
    return Stop("blocked", f"{unreadable} Resume with another --judge-model.")


def merge_blocked(state: State) -> Stop:
    assert state.work.folder.obstacle
    paths = some(state.work.folder.obstacle.paths)
    if state.work.folder.obstacle.why == "unmerged":
        obstacle = f"your own merge has conflicts in {paths}. Finish that"
    else:
        obstacle = f"in your folder, files that no snapshot holds stand in the way of {paths}. Move them"
    return Stop("blocked", f"The work holds, but {obstacle}, and resume the run.")


def folder_keeps_changing(state: State) -> Stop:
    changed = f"your folder changed again during each of {state.progress.streaks.rebases} reviews"
    return Stop("blocked", f"The work holds, but {changed}. Resume the run when you pause, or apply the work.")


def went_in_circles(state: State, detail: str) -> Stop:
    looped = f"The last {count(state.progress.streaks.looped, 'turn')} went in circles. In the last, {detail}."
    return Stop("stalled", looped + _still_open(state) + _last_words(state))


def stalled(state: State) -> Stop:
    idle = f"The last {count(state.progress.streaks.unchanged, 'turn')} brought nothing new."
    return Stop("stalled", idle + _still_open(state) + _last_words(state))


def out_of_turns(state: State) -> Stop:
    return Stop("exhausted", f"The budget of {count(state.limits.max_turns, 'turn')} is spent.{_still_open(state)}")


def out_of_time(state: State) -> Stop:
    return Stop("exhausted", f"The time budget of {duration(state.limits.max_time)} is spent.{_still_open(state)}")


def out_of_money(state: State) -> Stop:
    assert state.limits.max_cost
    return money_spent(state.limits.max_cost, state.usage.cost).with_remark(_still_open(state).strip())


def money_spent(budget: float, cost: float) -> Stop:
    return Stop("exhausted", f"The cost budget of ${budget:g} is spent (${cost:.2f}).")


def limit_outlasts_the_budget(outage: Outage, wait: float) -> Stop:
    late = f"The provider's limit ends in {duration(wait)}, after the time budget does"
    return Stop("exhausted", f"{late}: {outage.ending.detail}")


def no_model(state: State) -> Stop:
    main = state.conversation.outages.of["main"]
    backup = state.conversation.outages.of.get("backup")
    stop = Stop("failed", f"The agent {_account_of(main)}")
    if backup and main.ending.cause != "key":
        return stop.with_remark(f"— Its backup model {_account_of(backup)}")
    return stop


def tasks_wait_for_a_person(state: State) -> Stop:
    """The ending of a swarm whose tasks need approval."""
    return Stop("blocked", " ".join(_requests_of_tasks(state)))


def no_winner(state: State, best: ChildRun) -> Stop:
    """The ending of a competition in which no entrant is done."""
    assert best.ended
    asking = filter(None, map(state.child_runs.current, state.child_runs.waiting))
    if requests := [f"{child.label} (run {child.run}): {child.ended.reason}" for child in asking if child.ended]:
        return Stop("blocked", " ".join(requests))
    stop = Stop(best.ended.status, f"No entrant is done, so none was adopted. The best, {best.label}:")
    stop = stop.with_remark(best.ended.reason)
    if best.ended.size:
        return stop.with_remark(f"To take its work: `signoff apply {best.run}`")
    return stop


def winner_conflicts(best: ChildRun) -> Stop:
    edited = f"you have since edited {some(best.conflicts)}"
    return Stop("blocked", f"{best.label} has won, but {edited}. Its run is {best.run}.")


def as_recorded(state: State) -> Stop:
    """The ending that a finished run has stored."""
    assert state.ended
    return Stop(state.ended.status, state.ended.reason)


def cancelled(reason: str = STOPPED_ON_REQUEST) -> Stop:
    return Stop("cancelled", reason)


def over_budget_in_a_move(reason: str) -> Stop:
    return Stop("exhausted", reason)


def failed(reason: str) -> Stop:
    return Stop("failed", reason)


def _still_open(state: State) -> str:
    if not state.reviews.ruling:
        return ""
    objections = state.reviews.ruling.objections or ("the judge has not said that the work is done",)
    sentence = f" Still open: {one_line('; '.join(objections), 600).rstrip('.')}."
    if objections == (NO_CHANGE,):
        sentence += " If the goal changes no file, pass --allow-no-change; if only ignored ones, --in-place too."
    return sentence


def _last_words(state: State) -> str:
    words = next((entry.words for entry in reversed(state.progress.journal) if entry.words), "")
    if not words:
        return " The agent said nothing."
    return f" The agent's last words: “{words}”"


def _account_of(outage: Outage) -> str:
    if outage.ending.cause == "credit":
        return f"has no credit left at its provider: {outage.ending.detail}"
    if outage.ending.outcome == "rejected":
        return f"was refused by its provider: {outage.ending.detail}"
    return f"failed {count(outage.failures, 'time')} in a row: {outage.ending.detail}"


def _requests_of_tasks(state: State) -> Iterator[str]:
    for label in state.child_runs.waiting:
        child = state.child_runs.current(label)
        if risks := state.child_runs.held.get(label):
            yield f"Task {label} needs your approval: {some(risks)}."
        elif child and child.ended:
            yield f"Task {label}: {one_line(child.ended.reason, 600).rstrip('.')}."
        if child and child.ended and child.ended.size:
            yield f"`signoff diff {child.run}` shows its work but for ignored files, and `signoff apply` takes it."
