"""The endings of workflows, which no turn leads to."""

import pytest

from signoff.core import endings
from signoff.core import events as e
from signoff.core.decide import decide
from signoff.core.limits import Limits
from signoff.core.protocol.model import Protocol
from signoff.core.state.fold import fold

OPENED = e.WorkspaceOpened(snapshot=e.Snapshot(id="0", tree="0"), rules=e.IgnoreRules(), on_copy=True)
TIDIED = e.Tidied(ok=True, summary="Tidied.")


def state_after(mode, *events):
    started = e.RunStarted(brief=Protocol(targets=()), workspace="w", limits=Limits(), mode=mode)
    return fold((0.0, event) for event in (started, OPENED, *events))


def entrant(status, *, size=0, asks=False):
    figures = dict.fromkeys(("turns", "verified", "met", "tests_passing"), 0)
    ended = e.ChildEnded(run="c1", label="a", status=status, reason="Why.", size=size, cost=None, asks=asks, **figures)
    return e.ChildStarted(run="c1", label="a", title=""), ended


@pytest.mark.parametrize(("size", "offers_it"), [(3, True), (0, False)])
def test_a_competition_with_no_winner_ends_as_its_best_entrant_and_offers_any_work(size, offers_it):
    state = state_after("compete", *entrant("stalled", size=size))
    stop = endings.no_winner(state, state.child_runs.children["c1"])
    assert (stop.status, "signoff apply c1" in stop.reason) == ("stalled", offers_it)


def test_an_entrants_request_ends_a_competition_as_blocked():
    state = state_after("compete", *entrant("blocked", asks=True))
    assert endings.no_winner(state, state.child_runs.children["c1"]) == endings.Stop("blocked", "a (run c1): Why.")


def test_a_winner_that_conflicts_with_the_users_edits_is_named():
    state = state_after("compete", *entrant("done"), e.Merged(run="c1", conflicts=("a.py",)))
    assert "you have since edited a.py" in endings.winner_conflicts(state.child_runs.children["c1"]).reason


def test_fixers_that_have_failed_are_not_applied():
    assert decide(state_after("fix", e.Tidied(ok=False, summary="Worse."))) == endings.Stop("unverified", "Worse.")


def test_fixers_wait_for_the_users_own_merge():
    stop = decide(state_after("fix", TIDIED, e.MergeBlocked(why="unmerged", paths=("a.py",))))
    assert (stop.status, "your own merge has conflicts in a.py" in stop.reason) == ("blocked", True)


def test_fixers_do_not_write_to_a_folder_that_has_changed():
    new = e.Snapshot(id="1", tree="1")
    rebased = e.Rebased(base=new, snapshot=new, holds=new, rules=OPENED.rules, paths=(), conflicts=(), now_differ=())
    assert "Your folder changed" in decide(state_after("fix", TIDIED, rebased)).reason
