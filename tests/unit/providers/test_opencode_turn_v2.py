"""When a turn of opencode 2 is over, and how it has ended."""

import pytest

from signoff.providers.engines.base import ModelDetails
from signoff.providers.engines.opencode.catalogue import OfferedModel
from signoff.providers.engines.opencode.turn_v2 import TurnReaderV2

TOKENS = {"input": 10, "output": 2, "reasoning": 3, "cache": {"read": 100, "write": 5}}


def tell(turn, kind, session="own", **data):
    return [event for event in turn.read(f"session.{kind}", {"sessionID": session, **data}) if event]


def waiting_turn(price=0):
    turn = TurnReaderV2("own", OfferedModel("acme/m", ModelDetails("acme", input_price=price), 1000))
    turn.expect("prompt")
    return turn


def running_turn(price=0):
    turn = waiting_turn(price)
    tell(turn, "execution.started")
    tell(turn, "inbox.delivered", inboxID="prompt")
    return turn


def test_a_message_that_comes_as_the_agent_goes_idle_keeps_the_turn_open():
    turn = running_turn()
    turn.expect("late")
    tell(turn, "execution.succeeded")
    assert turn.ending is None
    tell(turn, "execution.started")
    tell(turn, "inbox.delivered", inboxID="late")
    assert turn.ending is None
    tell(turn, "execution.succeeded")
    assert turn.ending.outcome == "completed"


def test_the_end_of_earlier_work_does_not_end_the_turn():
    turn = waiting_turn()
    tell(turn, "execution.interrupted", reason="user")
    tell(turn, "execution.succeeded")
    assert turn.ending is None


def test_an_interruption_that_is_not_ours_is_no_finished_turn():
    turn = running_turn()
    tell(turn, "execution.interrupted", reason="shutdown")
    assert turn.ending.outcome == "failed"


def test_a_sub_agent_in_the_background_is_awaited_unless_we_interrupt():
    turn = running_turn()
    result = {"sessionID": "child", "status": "running"}
    tell(turn, "tool.success", assistantMessageID="m", id="c", content=[], metadata=result)
    tell(turn, "execution.succeeded")
    tell(turn, "execution.failed", session="child", error={"type": "unknown", "message": "Oops"})
    assert turn.ending is None
    turn.is_interrupted = True
    assert turn.ending


@pytest.mark.parametrize(
    ("error", "outcome", "cause"),
    [
        ({"type": "provider.auth", "message": "Renewal failed"}, "rejected", "key"),
        ({"type": "provider.quota", "message": "Later"}, "limited", None),
        ({"type": "provider.quota", "message": "Your credit balance is too low"}, "rejected", "credit"),
        ({"type": "provider.invalid-request", "message": "prompt is too long", "status": 400}, "failed", "overflow"),
        ({"type": "unknown", "message": ""}, "failed", None),
    ],
)
def test_a_failure_ends_the_turn_even_with_a_message_unread(error, outcome, cause):
    turn = waiting_turn()
    tell(turn, "execution.failed", error=error)
    assert (turn.ending.outcome, turn.ending.cause) == (outcome, cause)


def test_a_compaction_that_fails_is_paid_for_and_fails_although_opencode_reports_success():
    turn = running_turn(price=1)
    error = {"type": "compaction.failed", "message": "No summary"}
    [usage] = tell(turn, "compaction.failed", reason="manual", error=error, tokens=TOKENS, cost=0.5)
    tell(turn, "execution.succeeded")
    assert (usage.cost, usage.context) == (0.5, None)
    assert (turn.ending.outcome, turn.ending.detail) == ("failed", "No summary")


def test_usage_holds_cached_and_thinking_tokens_and_an_unknown_price_is_not_free():
    turn = running_turn()
    [own] = tell(turn, "step.ended", finish="stop", tokens=TOKENS, cost=0)
    [helpers] = tell(turn, "step.ended", session="child", finish="stop", tokens=TOKENS, cost=0)
    assert (own.input, own.cached, own.output, own.context, own.cost) == (115, 100, 5, 120, None)
    assert (helpers.input, helpers.context) == (115, None)
