"""The loop, `decide` and the ruling, against worlds in which anything may happen in a turn."""

import asyncio
import itertools
from dataclasses import dataclass

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from signoff.core import events as e
from signoff.core.decide import Apply, Review, Tidy, decide
from signoff.core.findings import CommandResult, Finding
from signoff.core.limits import Limits
from signoff.core.mutations import Mutations, Untested
from signoff.core.protocol.model import Protocol, Target
from signoff.core.ruling import Observed, rule_on
from signoff.core.state.fold import apply_event, fold
from signoff.core.verdict import parse_verdict
from signoff.store import folds, schema
from signoff.supervisor.loop import run_loop

PROTOCOL = Protocol(targets=(Target(text="It works.", check="check"),))
YES, NO = "[MET] 1 — fine\nDONE: yes", "[UNMET] 1 — no\nDONE: no"
COMPLETED = e.TurnEnded(outcome="completed")
FAILED = e.TurnEnded(outcome="failed", detail="500")
LIMITED = e.TurnEnded(outcome="limited", detail="quota", retry_after=3600)
LOOPED = e.TurnEnded(outcome="cut", detail="it repeated `ls`", cause="loop")
OVERFLOWED = e.TurnEnded(outcome="cut", detail="too long", cause="overflow")
BAD_KEY = e.TurnEnded(outcome="rejected", detail="bad key", cause="key")
NO_MODEL = e.TurnEnded(outcome="rejected", detail="no such model")
GAP = Mutations(lines=1, lines_tried=1, untested=(Untested(path="a.py", line=1, mutation="`1` changed to `2`"),))
ENDINGS = [COMPLETED] * 6 + [FAILED, LIMITED, LOOPED, OVERFLOWED, BAD_KEY, NO_MODEL, e.TurnEnded(outcome="limited")]


@dataclass(frozen=True)
class Fate:
    """What happens in one turn."""

    ending: e.TurnEnded = COMPLETED
    tree: int | None = None
    words: str = "Working on it."
    passes: bool = False
    finding: str | None = None
    reply: str = NO
    cost: float = 0
    context: int = 1000
    message: str | None = None
    killed: bool = False
    mutations: Mutations | None = None
    user_edits: int = 0
    """How often the user's folder has moved on when the work is to be applied."""


class World:
    """Makes the real loop's moves, with no engine and no files."""

    def __init__(self, **limits):
        self.log = [(0.0, e.RunStarted(brief=PROTOCOL, workspace="w", limits=Limits(**limits)))]
        self.state, self.moves, self.spent_before_turns = fold(self.log), [], []
        self.record(e.WorkspaceOpened(snapshot=e.Snapshot(id="0", tree="0"), rules=e.IgnoreRules(), on_copy=True))
        self.upcoming, self.fate, self.reviewed, self.folder = iter(()), None, None, "0"
        self.record(e.Launched(engine="e", model="m", judge="j", sandbox="s"))
        self.record(e.BaselineTaken(results=(self.result(False),)))

    def record(self, event, after=0.0):
        assert len(self.log) < 10_000, "The run does not end."
        self.log.append((self.state.clock.now + after, event))
        apply_event(self.state, event, self.log[-1][0])

    def result(self, passes):
        return CommandResult(command="check", exit_code=int(not passes), output="", seconds=1)

    def play(self, fates):
        """The last fate repeats, with no more messages or kills."""
        calm = Fate(**{**vars(fates[-1]), "message": None, "killed": False})
        self.upcoming = itertools.chain(fates, itertools.repeat(calm))
        return asyncio.run(run_loop(self))

    async def review_plan(self):
        self.record(e.PlanReviewed(critique=""))

    async def apply(self):
        latest = self.state.work.latest
        if self.state.progress.streaks.rebases >= self.fate.user_edits:
            self.folder = latest.tree
            self.record(e.Applied(before=self.state.work.start, after=latest, paths=(), holds=latest, at_sign_off=True))
            return
        base, merged = (e.Snapshot(id=name, tree=name) for name in (f"{len(self.log)}", f"{len(self.log)}+work"))
        changes = {"paths": ("b.py",), "conflicts": (), "now_differ": ("a.py",)}
        self.record(e.Rebased(base=base, snapshot=merged, holds=base, rules=e.IgnoreRules(), **changes))
        self.record(e.BaselineTaken(results=(self.result(False),)))

    async def take_turn(self, go):
        fate = self.fate = next(self.upcoming)
        self.spent_before_turns.append((self.state.usage.cost, self.state.clock.elapsed))
        self.moves.append(go)
        if go.first:
            self.record(e.Compacted() if go.first == "compact" else e.SessionOpened(session="new"))
        backup = self.state.limits.model_backup if go.model_role == "backup" else None
        self.record(e.TurnStarted(phase=go.phase, number=go.number, prompt="", backup=backup), after=go.wait)
        self.record(e.AgentSaid(text=fate.words))
        self.record(e.TokensUsed(model="m", input=1, output=1, cost=fate.cost, context=fate.context))
        if fate.message:
            self.record(e.UserSaid(text=fate.message))
        if fate.killed:
            self.state = fold(self.log)
            self.record(e.RunResumed(limits=self.state.limits), after=500)
        self.record(e.TurnEnded(outcome="interrupted") if fate.killed else fate.ending, after=1)
        tree = self.state.work.latest.tree if fate.tree is None or go.phase != "build" else str(fate.tree)
        difference = {"now_differ" if tree != "0" else "differ_no_more": ("a.py",)}
        touched = ("a.py",) * (tree != self.state.work.latest.tree)
        self.record(e.Checkpointed(snapshot=e.Snapshot(id=tree, tree=tree), touched=touched, **difference))

    async def review(self):
        fate = self.fate
        self.reviewed = (fate, self.state.work.latest.tree)
        verdict = parse_verdict(fate.reply, PROTOCOL)
        self.record(e.CommandRan(result=self.result(fate.passes)))
        self.record(e.Judged(case="", reply=fate.reply, verdict=verdict))
        findings = [Finding(kind=fate.finding, source="exam", summary="found")] if fate.finding else []
        self.record(rule_on(self.state, Observed(self.state.numbered(findings), mutations=fate.mutations), verdict))


fates = st.lists(
    st.builds(
        Fate,
        ending=st.sampled_from(ENDINGS),
        tree=st.none() | st.integers(0, 30),
        words=st.sampled_from(["", "Done.", "Done.", "Done.", "BLOCKED: I need a key."]),
        passes=st.booleans(),
        finding=st.sampled_from([None, None, "proof", "suspicion", "note"]),
        reply=st.sampled_from([YES, YES, NO, "Hmm.", "All targets met."]),
        cost=st.sampled_from([0, 0.4]),
        mutations=st.sampled_from([None, None, GAP]),
        user_edits=st.sampled_from([0, 0, 1, 100]),
        context=st.integers(1, 200_000),
        message=st.sampled_from([None, None, None, "Hurry."]),
        killed=st.sampled_from([False, False, False, True]),
    ),
    min_size=1,
    max_size=12,
)
limits = st.fixed_dictionaries(
    {
        "max_turns": st.integers(1, 12),
        "max_time": st.sampled_from(["5s", "2h", "8h"]),
        "max_cost": st.sampled_from([None, 1]),
        "max_retries": st.integers(0, 3),
        "plan_rounds": st.integers(0, 2),
        "model_backup": st.sampled_from([None, "spare"]),
    }
)


@settings(max_examples=200)
@given(limits, fates)
def test_every_run_ends_and_no_turn_starts_once_a_budget_is_spent(limits, fates):
    world = World(**limits)
    assert world.play(fates).reason
    assert world.state.progress.turns <= limits["max_turns"]
    assert max(seconds for _, seconds in world.spent_before_turns) < world.state.limits.max_time
    if limits["max_cost"]:
        assert max(cost for cost, _ in world.spent_before_turns) < limits["max_cost"]


def test_a_run_stops_at_the_turn_that_spends_its_money():
    world = World(max_cost=1)
    stop = world.play([Fate(tree=number, cost=0.4) for number in range(1, 9)])
    assert (stop.status, world.state.progress.turns) == ("exhausted", 3)


@settings(max_examples=200)
@given(limits, fates)
def test_the_folder_gets_the_reviewed_tree_at_a_sign_off_and_nothing_otherwise(limits, fates):
    world = World(**limits)
    is_done = world.play([*fates, Fate(tree=99, passes=True, reply=YES)]).status == "done"
    assert world.folder == (world.reviewed[1] if is_done else "0")


@settings(max_examples=50)
@given(limits, fates)
def test_a_log_folds_to_the_same_state_again_and_from_its_cache(limits, fates):
    world = World(**limits)
    world.play(fates)
    assert fold(world.log) == world.state
    with sa.create_engine("sqlite://").begin() as connection:
        schema.folds.create(connection)
        folds.save(connection, "run", world.state, 1)
        assert folds.load(connection, "run") == (world.state, 1)


@settings(max_examples=200)
@given(limits, fates)
def test_done_never_stands_beside_a_proof_of_failure(limits, fates):
    world = World(**limits)
    if world.play([*fates, Fate(tree=99, passes=True, reply=YES)]).status == "done":
        fate, tree = world.reviewed
        assert fate.passes
        assert fate.finding in (None, "note")
        assert "BLOCKED" not in fate.words
        assert tree == world.state.work.latest.tree != "0"


def test_going_back_and_forth_is_nudged_rethought_restarted_and_then_stalled():
    world = World()
    stop = world.play([Fate(tree=n % 2, words=f"Try {n}.") for n in range(1, 20)])
    assert [(go.push, go.first) for go in world.moves[2:]] == [
        (None, None),
        ("nudge", None),
        ("rethink", None),
        *[("rethink", "restart"), ("rethink", None)] * 2,
    ]
    assert (stop.status, "“Try 9.”" in stop.reason) == ("stalled", True)


def test_turns_that_only_loop_end_the_run_soon():
    world = World()
    stop = world.play([Fate(LOOPED)])
    assert [go.first for go in world.moves] == [None, None, "restart", None]
    assert (stop.status, "it repeated `ls`" in stop.reason) == ("stalled", True)


def test_failures_wait_longer_each_time_and_are_no_turns():
    world = World()
    assert world.play([Fate(FAILED)]).status == "failed"
    assert ([go.wait for go in world.moves], world.state.progress.turns) == ([0, 1, 4, 16], 0)


@pytest.mark.parametrize(("ending", "turns"), [(FAILED, 9), (e.TurnEnded(outcome="limited"), 1), (LIMITED, 9)])
def test_errors_with_work_between_them_are_not_in_a_row(ending, turns):
    world = World(max_time="9h")
    stop = world.play([*(Fate(ending, tree=n) for n in range(1, 9)), Fate(tree=9, passes=True, reply=YES)])
    assert (stop.status, world.state.progress.turns) == ("done", turns)
    assert len({go.wait for go in world.moves[1:]}) == 1


def test_an_old_error_of_the_backup_is_forgotten_and_a_message_ends_no_wait():
    world = World(model_backup="spare", max_turns=1)
    world.play([Fate(FAILED), Fate(FAILED), Fate(tree=1)])
    assert not world.state.conversation.outages.of
    world.record(e.Waiting(reason="quota"))
    world.record(e.UserSaid(text="Hurry."))
    assert world.state.clock.waiting


def test_a_limit_is_waited_out_unless_it_outlasts_the_time_budget():
    world = World(max_time="150m")
    stop = world.play([Fate(LIMITED)])
    assert [go.wait for go in world.moves] == [0, 3600, 3600]
    assert (stop.status, "limit ends in 1h" in stop.reason) == ("exhausted", True)


def test_the_backup_stands_in_until_the_first_model_is_back():
    world = World(model_backup="spare", max_turns=3)
    world.play([Fate(LIMITED), Fate(tree=1), *[Fate(FAILED)] * 4, Fate(tree=2)])
    assert [(go.model_role, round(go.wait, -2)) for go in world.moves] == [
        ("main", 0),
        *[("backup", 0)] * 5,
        ("main", 3600),
        ("main", 0),
    ]


@pytest.mark.parametrize(("ending", "status"), [(BAD_KEY, "failed"), (NO_MODEL, "done"), (FAILED, "done")])
def test_the_backup_covers_all_but_a_bad_key(ending, status):
    assert World(model_backup="spare").play([Fate(ending), Fate(tree=1, passes=True, reply=YES)]).status == status


def test_a_compaction_comes_at_the_threshold_and_not_again_in_vain():
    world = World(max_turns=6)
    sizes = [89_000, 91_000, 95_000, 99_000, 120_000, 1000]
    world.play([Fate(tree=n, context=size) for n, size in enumerate(sizes, 1)])
    assert [go.first for go in world.moves] == [None, None, "compact", None, None, "compact"]


@pytest.mark.parametrize("first", [Fate(tree=1, passes=True, reply=YES), Fate(words="BLOCKED: which colour?")])
def test_a_message_that_the_agent_has_not_heard_earns_a_turn(first):
    world = World()
    stop = world.play([Fate(**{**vars(first), "message": "Blue."}), Fate(tree=2, passes=True, reply=YES)])
    assert (stop.status, world.state.progress.turns) == ("done", 2)


def test_a_kill_resets_no_count_and_its_pause_costs_no_time():
    world = World()
    stop = world.play([*[Fate(tree=n, reply=YES) for n in (1, 2)], Fate(killed=True), Fate(tree=3, reply=YES)])
    assert (stop.status, world.state.progress.turns, world.state.clock.elapsed) == ("unverified", 3, 4)


def signed_off_and_not_applied():
    """A world that was stopped between the sign-off and the merge."""
    world = World()
    world.upcoming = iter([Fate(tree=1, passes=True, reply=YES)])
    asyncio.run(world.take_turn(decide(world.state)))
    asyncio.run(world.review())
    assert decide(world.state) == Apply()
    return world


@pytest.mark.parametrize("status", ["cancelled", "blocked"])
@pytest.mark.parametrize(("has_changed", "move"), [(False, Apply()), (True, Review())])
def test_a_sign_off_does_not_outlast_the_settings_of_its_review(status, has_changed, move):
    world = signed_off_and_not_applied()
    world.record(e.RunEnded(status=status, reason=""))
    world.record(e.RunResumed(limits=world.state.limits, review_has_changed=has_changed))
    assert decide(world.state) == move


def test_merged_work_is_reviewed_again_although_the_last_turn_failed():
    world = World()
    signed_off = Fate(tree=1, passes=True, reply=YES, message="Hurry.")
    stop = world.play([signed_off, Fate(BAD_KEY, passes=True, reply=YES, user_edits=1)])
    assert (stop.status, world.folder) == ("done", world.reviewed[1])
    assert world.folder.endswith("+work")


def test_a_verification_ends_with_its_first_ruling():
    world = World()
    world.state.mode = "verify"
    world.fate = Fate(passes=False)
    stop = world.play([Fate()])
    assert (stop.status, world.moves) == ("unverified", [])


def test_a_goal_that_is_out_of_reach_gets_no_turn_until_a_person_agrees():
    world = World()
    world.state.protocol = PROTOCOL.model_copy(update={"out_of_reach": "it needs a GPU"})
    assert (world.play([Fate()]).status, world.moves) == ("blocked", [])
    world.record(e.Approved(request="going ahead"))
    assert world.play([Fate(tree=1, passes=True, reply=YES)]).status == "done"


def test_with_fix_a_turn_that_changed_files_is_tidied_before_its_review():
    world = World()
    world.state.settings = {"fix": True}
    world.upcoming = iter([Fate(tree=1)])
    asyncio.run(world.take_turn(decide(world.state)))
    assert decide(world.state) == Tidy()
    world.record(e.Tidied(ok=True, summary=""))
    assert decide(world.state) == Review()


UNTESTED = Fate(tree=1, passes=True, reply=YES, mutations=GAP, cost=0.4)


@pytest.mark.parametrize(
    ("limits", "turns"), [({}, 2), ({"max_turns": 1}, 1), ({"max_time": "2s"}, 1), ({"max_cost": 1}, 1)]
)
def test_untested_lines_cost_one_turn_and_only_if_the_budgets_have_room(limits, turns):
    world = World(**limits)
    assert (world.play([UNTESTED]).status, world.state.progress.turns) == ("done", turns)


@pytest.mark.parametrize("ending", [FAILED, LIMITED, BAD_KEY])
def test_a_sign_off_stands_when_the_turn_for_tests_cannot_be_had(ending):
    world = World()
    assert (world.play([UNTESTED, Fate(ending)]).status, len(world.moves)) == ("done", 2)


def test_a_fix_that_the_fixers_have_made_is_applied_and_then_done():
    world = World()
    world.state.mode = "fix"
    world.fate = Fate()
    assert decide(world.state) == Tidy()
    world.record(e.Tidied(ok=True, summary="Tidied a.py."))
    assert world.play([Fate()]).reason == "Tidied a.py."
