"""Picks a run's next move from its state. Every threshold and budget between moves is applied here."""

from dataclasses import dataclass
from typing import Literal

from signoff.core import endings
from signoff.core.endings import Stop
from signoff.core.events import Phase
from signoff.core.journal import Turn
from signoff.core.outages import ModelRole
from signoff.core.state import State

Push = Literal["nudge", "rethink"]
_LOOPS_BEFORE_RESTART = 2
_MOST_REBASES = 10


@dataclass(frozen=True)
class TakeTurn:
    """Give the agent a turn."""

    phase: Phase
    number: int
    model_role: ModelRole = "main"
    wait: float = 0.0
    first: Literal["compact", "restart"] | None = None
    """A restart is a new session, which knows only the protocol and the journal."""
    push: Push | None = None


@dataclass(frozen=True)
class ReviewPlan:
    """Have the judge criticise the plan that a planning round has made."""


@dataclass(frozen=True)
class Tidy:
    """Run the fixers on the work."""


@dataclass(frozen=True)
class Review:
    """Check the work as it is now."""


@dataclass(frozen=True)
class RollBack:
    """Take a rejected turn back."""


@dataclass(frozen=True)
class Apply:
    """Merge the signed-off work into the user's folder."""


Move = TakeTurn | ReviewPlan | Tidy | Review | RollBack | Apply | Stop


def decide(state: State) -> Move:
    if state.mode == "verify":
        return _verification(state)
    if state.mode == "fix":
        return _tidying(state)
    turn = state.turn
    if turn and turn.counts and not turn.reviewed and state.time_left > 0:
        return _after(turn, state)
    move = out_of_reach(state) or over_budget(state) or _next_turn(state)
    if isinstance(move, TakeTurn) and state.conversation.heard < len(state.conversation.messages):
        return move  # what the user has said may change the outcome
    if state.reviews.signed_off and state.reviews.untested and may_ask_for_tests(state):
        return move
    return _success(state) or _dead_end(state) or move


def out_of_reach(state: State) -> Stop | None:
    if state.protocol.out_of_reach and not state.consent.approvals:
        return endings.out_of_reach(state)
    return None


def over_budget(state: State) -> Stop | None:
    """The ending if time or money has run out. These two budgets also hold in the middle of a move."""
    if state.time_left <= 0:
        return endings.out_of_time(state)
    if state.limits.max_cost is not None and state.usage.cost >= state.limits.max_cost:
        return endings.out_of_money(state)
    return None


def may_ask_for_tests(state: State) -> bool:
    """Whether signed-off work can get one more turn for its missing tests, with no risk of ending over a budget."""
    if not state.has_agent or state.reviews.has_asked_for_tests or state.work.folder.merged:
        return False
    move = _next_turn(state)
    if not isinstance(move, TakeTurn) or move.wait:
        return False
    share_of_two_turns = 2 / max(state.progress.turns, 1)
    if state.time_left <= state.clock.elapsed * share_of_two_turns:
        return False
    budget, cost = state.limits.max_cost, state.usage.cost
    return budget is None or budget - cost > cost * share_of_two_turns


def next_phase(state: State) -> Phase:
    if state.progress.turns or state.child_runs.workers_finished:
        return "plan" if plan_has_failed(state) else "build"
    if state.limits.examine and not state.hidden_tests.examined:
        return "examine"
    if "researcher" in state.protocol.roles and state.planning.research is None:
        return "research"
    return "plan" if state.planning.rounds < state.limits.plan_rounds else "build"


def plan_has_failed(state: State) -> bool:
    """Whether the judge finds the work so far off that it needs a new plan."""
    return bool(state.planning.rounds) and state.planning.work_left >= state.limits.replan_at


def _verification(state: State) -> Move:
    if not state.reviews.ruling:
        return Review()
    if state.reviews.ruling.signed_off:
        return endings.done(state)
    return endings.unsupported(state)


def _tidying(state: State) -> Move:
    if not state.reviews.tidied:
        return Tidy()
    if state.work.folder.obstacle:
        return endings.merge_blocked(state)
    if state.reviews.tidied.ok and state.ends_with_a_merge and not state.work.folder.merged and not state.work.bases:
        return Apply()
    return endings.tidied(state)


def _after(turn: Turn, state: State) -> Move:
    """The steps between the end of a turn and the ruling on it."""
    if turn.phase == "plan":
        return ReviewPlan()
    if turn.rejected:
        return Review() if turn.rolled_back else RollBack()
    if state.settings.get("fix") and turn.changed_files and not turn.tidied:
        return Tidy()
    return Review()


def _success(state: State) -> Apply | Stop | None:
    if not (state.reviews.ruling and state.reviews.ruling.signed_off):
        return None
    if not state.ends_with_a_merge or (state.work.folder.merged and state.applied):
        return endings.done(state)
    if state.work.folder.obstacle:
        return endings.merge_blocked(state)
    if state.progress.streaks.rebases >= _MOST_REBASES:
        return endings.folder_keeps_changing(state)
    return Apply()


def _dead_end(state: State) -> Stop | None:
    turn = state.turn
    streaks = state.progress.streaks
    limits = state.limits
    if not turn or not turn.ending:
        return None
    if not state.conversation.outages.next_try(limits, state.clock.now):
        return endings.no_model(state)
    if turn.blocked:
        return endings.needs_a_person(turn.blocked)
    if streaks.refusals > limits.max_refusals:
        return endings.refused_too_often(state)
    if streaks.unreadable >= limits.max_unreadable_verdicts:
        return endings.unreadable_judge(state)
    if streaks.looped >= limits.max_looped_turns:
        return endings.went_in_circles(state, turn.ending.detail)
    if streaks.unchanged >= limits.stall_after:
        return endings.stalled(state)
    return None


def _next_turn(state: State) -> TakeTurn | Stop:
    limits = state.limits
    if state.progress.turns >= limits.max_turns:
        return endings.out_of_turns(state)
    chosen = state.conversation.outages.next_try(limits, state.clock.now)
    if not chosen:
        return endings.no_model(state)
    model_role, wait = chosen
    outage = state.conversation.outages.of.get(model_role)
    if outage and outage.ending.retry_after and wait >= state.time_left:
        return endings.limit_outlasts_the_budget(outage, wait)
    phase = next_phase(state)
    number = (state.progress.turns if phase == "build" else state.planning.rounds) + 1
    first: Literal["compact", "restart"] | None = None
    if _needs_restart(state):
        first = "restart"
    elif phase == "build" and not outage and state.conversation.context.needs_compaction(limits):
        first = "compact"
    return TakeTurn(phase, number, model_role, wait, first, _push(state))


def _needs_restart(state: State) -> bool:
    turn = state.turn
    streaks = state.progress.streaks
    limits = state.limits
    if not turn or not turn.ending:
        return False
    outage = state.conversation.outages.of.get(turn.model_role)
    if outage and turn.ending.outcome == "failed":
        if turn.ending.cause == "overflow":
            return outage.failures >= 2  # Codex cures a first overflow itself
        return outage.failures >= max(limits.max_retries, 2)  # before we give up, the session's history is a suspect
    is_stuck = streaks.unchanged in limits.restart_after or streaks.looped == _LOOPS_BEFORE_RESTART
    return turn.ending.cause == "overflow" or (turn.reviewed and is_stuck)


def _push(state: State) -> Push | None:
    if state.progress.streaks.unchanged >= state.limits.rethink_after:
        return "rethink"
    if state.progress.streaks.unchanged >= state.limits.nudge_after:
        return "nudge"
    return None
