"""State in, next move out. Every threshold between turns is applied here."""

from dataclasses import dataclass
from typing import Literal

from signoff.core.events import Phase, Status
from signoff.core.outages import ModelRole, Outage
from signoff.core.ruling import NO_CHANGE
from signoff.core.state import State
from signoff.core.text import count, duration, one_line

Push = Literal["nudge", "rethink"]
_LOOPS_BEFORE_RESTART = 2
MOST_REBASES = 10


@dataclass(frozen=True)
class Go:
    """Give the agent a turn."""

    phase: Phase
    number: int
    model_role: ModelRole = "main"
    wait: float = 0.0
    first: Literal["compact", "restart"] | None = None
    """A restart is a new session, which knows only the protocol and the journal."""
    push: Push | None = None


@dataclass(frozen=True)
class Review:
    """Check the turn that has just ended."""

    phase: Phase


@dataclass(frozen=True)
class Apply:
    """Merge the signed-off work into the user's folder."""


@dataclass(frozen=True)
class Stop:
    status: Status
    reason: str


def decide(state: State) -> Go | Review | Apply | Stop:
    if state.mode == "verify":
        return _success(state) or _refusal(state) or Review("build")
    if state.turn and state.turn.counts and not state.turn.reviewed and state.elapsed < state.limits.max_time:
        return Review(state.turn.phase)
    move = out_of_reach(state) or over_budget(state) or _out_of_turns(state) or _next_turn(state)
    if isinstance(move, Go) and state.heard < len(state.messages):
        return move  # what the user has said may change the outcome
    return _success(state) or _dead_end(state) or move


def out_of_reach(state: State) -> Stop | None:
    if not state.protocol.out_of_reach or state.approvals:
        return None
    return Stop(
        "blocked", f"The feasibility file puts the goal out of reach: {state.protocol.out_of_reach.rstrip('.')}."
    )


def over_budget(state: State) -> Stop | None:
    """The budgets that also hold in mid-turn."""
    limits = state.limits
    if state.elapsed >= limits.max_time:
        return out_of_time(state)
    if limits.max_cost is not None and state.usage.cost >= limits.max_cost:
        spent = f"The cost budget of ${limits.max_cost:g} is spent (${state.usage.cost:.2f})."
        return Stop("exhausted", spent + _still_open(state))
    return None


def out_of_time(state: State) -> Stop:
    return Stop("exhausted", f"The time budget of {duration(state.limits.max_time)} is spent.{_still_open(state)}")


def _success(state: State) -> Apply | Stop | None:
    if not (state.review and state.review.signed_off):
        return None
    if not state.ends_with_a_merge or (state.folder.merged and state.applied):
        return Stop("done", _why_done(state))
    if state.streaks.rebases >= MOST_REBASES:
        restless = f"your folder changed again during each of {state.streaks.rebases} reviews"
        return Stop("blocked", f"The work holds, but {restless}. Resume the run when you pause, or apply the work.")
    return Apply()


def _why_done(state: State) -> str:
    """What the sign-off rests on, and what it does not cover."""
    labels = {"verified": "verified by a check", "judged": "judged by a model", "passing": "passing as before"}
    states = [target.state for target in state.targets]
    parts = [f"{states.count(name)} {label}" for name, label in labels.items() if name in states]
    sentences = [f"Every target holds: {', '.join(parts)}."]
    if state.protocol.lacks_a_suite:
        sentences.append("No test suite was found, so nothing looked for what else the change may break.")
    elif state.suite and state.suite.caveat:
        sentences.append(f"The suite, `{one_line(state.suite.command)}`, shows nothing: {state.suite.caveat}.")
    if unruled := [restriction for restriction in state.restrictions if restriction.state == "not ruled on"]:
        sentences.append(f"Not ruled on: {count(len(unruled), 'restriction')}.")
    return " ".join(sentences)


def _refusal(state: State) -> Stop | None:
    return (
        Stop("unverified", f"The evidence does not support this change.{_still_open(state)}") if state.review else None
    )


def _dead_end(state: State) -> Stop | None:
    turn, streaks, limits = state.turn, state.streaks, state.limits
    if not turn or not turn.ending:
        return None
    if not state.outages.next_try(limits, state.now):
        return _no_model(state)
    if turn.blocked:
        return Stop("blocked", f"The agent needs a person: {turn.blocked}")
    if streaks.refusals > limits.max_refusals:
        refused = f"The evidence refused {count(streaks.refusals, 'claim')} of success in a row."
        return Stop("unverified", refused + _still_open(state))
    if streaks.unreadable >= limits.max_unreadable_verdicts:
        unreadable = f"No check fails, but the judge gave no readable verdict in {count(streaks.unreadable, 'turn')}."
        return Stop("blocked", f"{unreadable} Resume with another --judge-model.")
    if streaks.looped >= limits.max_looped_turns:
        looped = f"The last {count(streaks.looped, 'turn')} went in circles. In the last, {turn.ending.detail}."
        return Stop("stalled", looped + _still_open(state) + _last_words(state))
    if streaks.unchanged >= limits.stall_after:
        stalled = f"The last {count(streaks.unchanged, 'turn')} brought nothing new."
        return Stop("stalled", stalled + _still_open(state) + _last_words(state))
    return None


def _last_words(state: State) -> str:
    words = next((entry.words for entry in reversed(state.journal) if entry.words), "")
    return f" The agent's last words: “{words}”" if words else " The agent said nothing."


def _out_of_turns(state: State) -> Stop | None:
    if state.turns < state.limits.max_turns:
        return None
    return Stop("exhausted", f"The budget of {count(state.limits.max_turns, 'turn')} is spent.{_still_open(state)}")


def _still_open(state: State) -> str:
    if not state.review:
        return ""
    objections = state.review.objections or ("the judge has not said that the work is done",)
    hint = ""
    if objections == (NO_CHANGE,):
        hint = " If the goal changes no file, pass --allow-no-change; if only ignored ones, --in-place too."
    return f" Still open: {one_line('; '.join(objections), 600).rstrip('.')}.{hint}"


def next_phase(state: State) -> Phase:
    if state.turns or state.child_runs.workers_finished:
        return "plan" if state.plan_has_failed else "build"
    if state.limits.examine and not state.examined:
        return "examine"
    if "researcher" in state.protocol.roles and state.research is None:
        return "research"
    return "plan" if state.plan_rounds < state.limits.plan_rounds else "build"


def _next_turn(state: State) -> Go | Stop:
    limits, chosen = state.limits, state.outages.next_try(state.limits, state.now)
    if not chosen:
        return _no_model(state)
    model_role, wait = chosen
    outage = state.outages.of.get(model_role)
    if outage and outage.ending.retry_after and wait >= limits.max_time - state.elapsed:
        late = f"The provider's limit ends in {duration(wait)}, after the time budget does: {outage.ending.detail}"
        return Stop("exhausted", late)
    phase = next_phase(state)
    number = (state.turns if phase == "build" else state.plan_rounds) + 1
    if _needs_restart(state):
        return Go(phase, number, model_role, wait, "restart", _push(state))
    compact = phase == "build" and not outage and state.context.needs_compaction(limits)
    return Go(phase, number, model_role, wait, "compact" if compact else None, _push(state))


def _no_model(state: State) -> Stop:
    def account(outage: Outage) -> str:
        if outage.ending.outcome == "rejected":
            return f"was refused by its provider: {outage.ending.detail}"
        return f"failed {count(outage.failures, 'time')} in a row: {outage.ending.detail}"

    main, backup = state.outages.of["main"], state.outages.of.get("backup")
    also = f" — Its backup model {account(backup)}" if backup and main.ending.cause != "key" else ""
    return Stop("failed", f"The agent {account(main)}{also}")


def _needs_restart(state: State) -> bool:
    turn, streaks, limits = state.turn, state.streaks, state.limits
    if not turn or not turn.ending:
        return False
    outage = state.outages.of.get(turn.model_role)
    if outage and turn.ending.outcome == "failed":
        # Codex cures a first overflow itself. And before we give up, the session's own history is a suspect.
        return outage.failures >= (2 if turn.ending.cause == "overflow" else max(limits.max_retries, 2))
    stuck = streaks.unchanged in limits.restart_after or streaks.looped == _LOOPS_BEFORE_RESTART
    return turn.ending.cause == "overflow" or (turn.reviewed and stuck)


def _push(state: State) -> Push | None:
    if state.streaks.unchanged >= state.limits.rethink_after:
        return "rethink"
    return "nudge" if state.streaks.unchanged >= state.limits.nudge_after else None
