"""Reading the turns of ACP agents, in the forms that the real ones send."""

import pytest
from acp import RequestError

from signoff.core.events import AgentSaid, TokensUsed, ToolCalled, ToolReturned, Waiting
from signoff.providers.engines.acp.session import AcpSession
from signoff.providers.engines.acp.turn import AcpTurnReader
from signoff.providers.engines.acp.usage import Meter
from signoff.providers.engines.base import EngineError
from signoff.providers.models.prices import priced

CALL = {"sessionUpdate": "tool_call", "toolCallId": "1", "kind": "execute", "status": "completed", "title": "ls"}


def says(text):
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}


def turn(*updates, meter=None, **reply):
    reader = AcpTurnReader(meter or Meter(counts_for_the_process=False), "gpt-4o")
    events = [event for update in updates for event in reader.read(update) if event]
    return [*events, *reader.answered({"stopReason": "end_turn", **reply})]


def of_kind(kind, events):
    return [event for event in events if isinstance(event, kind)]


@pytest.mark.parametrize(
    ("updates", "outcome"),
    [
        ([], "failed"),
        ([says("\n")], "failed"),
        ([says("Retrying (attempt 2/3, waiting 4s)...")], "failed"),
        ([says("Error: Authentication failed with provider (HTTP 401).")], "rejected"),
        ([CALL, says("Half way."), says("Error: Failed to get a response. Last error: 429 Slow down")], "limited"),
        ([says("exceeded retry limit, last status: 429 Too Many Requests")], "limited"),
        ([says("Error: "), says("429 Too Many Requests")], "limited"),
        ([says("The server now answers "), says("401"), says(" Unauthorized.")], "completed"),
        ([says("Error"), says(": 401 is what it raises now.")], "completed"),
        ([CALL], "completed"),
    ],
)
def test_an_outage_that_ends_a_turn_in_the_ordinary_way_is_not_work(updates, outcome):
    events = turn(*updates)
    assert events[-1].outcome == outcome
    if outcome != "completed":
        assert [said.text for said in of_kind(AgentSaid, events)] in ([], ["Half way."])


def test_words_that_the_model_was_paid_for_are_its_own():
    assert (
        turn(says("Error: 401 is raised now."), usage={"inputTokens": 9, "outputTokens": 7})[-1].outcome == "completed"
    )


def test_a_notice_of_a_retry_is_a_wait_and_no_part_of_the_reply():
    events = turn(says("Info: Request failed. Retrying..."), says("Done."))
    assert (len(of_kind(Waiting, events)), of_kind(AgentSaid, events)) == (1, [AgentSaid(text="Done.")])


def test_tokens_that_are_not_reported_have_no_price_even_for_a_known_model():
    [used] = of_kind(TokensUsed, turn(says("Done.")))
    assert priced(used).cost is None


def test_many_short_requests_do_not_get_the_rate_of_one_long_prompt():
    context = {"sessionUpdate": "usage_update", "used": 30_000, "size": 1_000_000}
    reader = AcpTurnReader(Meter(counts_for_the_process=False), "gemini-2.5-pro")
    list(reader.read(context))
    [used] = of_kind(TokensUsed, reader.answered({"usage": {"inputTokens": 600_000, "outputTokens": 0}}))
    assert used.cost == pytest.approx(20 * priced(TokensUsed(model="gemini-2.5-pro", input=30_000, output=0)).cost)


def test_a_turn_that_the_agent_cancels_by_itself_is_not_work():
    assert turn(CALL, stopReason="cancelled")[-1].outcome == "failed"


def test_running_totals_are_counted_once():
    meter = Meter(counts_for_the_process=True)
    used = []
    for sent, cost in ((100, 0.5), (250, 0.75)):
        update = {"sessionUpdate": "usage_update", "used": 9, "size": 99, "cost": {"amount": cost, "currency": "USD"}}
        used += of_kind(TokensUsed, turn(update, meter=meter, usage={"inputTokens": sent, "outputTokens": sent // 10}))
    assert [(one.input, one.output, one.cost) for one in used] == [(100, 10, 0.5), (150, 15, 0.25)]


@pytest.mark.parametrize(
    "usage",
    [
        {"inputTokens": 100, "cachedReadTokens": 60, "outputTokens": 30, "totalTokens": 130},
        {"inputTokens": 40, "cachedReadTokens": 60, "outputTokens": 30, "totalTokens": 130},
        {"inputTokens": 100, "cachedReadTokens": 60, "outputTokens": 10, "thoughtTokens": 20, "totalTokens": 130},
    ],
)
def test_cached_and_thinking_tokens_count_once_however_they_are_split(usage):
    [used] = of_kind(TokensUsed, turn(usage=usage))
    assert (used.input, used.cached, used.output) == (100, 60, 30)


def test_a_command_that_comes_in_a_later_update_is_the_calls_input():
    first = {**CALL, "status": "pending", "title": "Shell", "rawInput": {}}
    later = {"sessionUpdate": "tool_call_update", "toolCallId": "1"}
    events = turn(first, {**later, "rawInput": {"command": "make"}}, {**later, "status": "failed", "rawOutput": "no"})
    [call], [result] = of_kind(ToolCalled, events), of_kind(ToolReturned, events)
    assert (call.input, call.is_a_command, result.ok) == ("make", True, False)


@pytest.mark.parametrize(
    ("error", "outcome", "detail"),
    [
        (RequestError(401, '{"error": {"message": "Revoked"}}'), "rejected", "Revoked"),
        (RequestError(-32603, "Internal error", {"details": "401 Revoked"}), "rejected", "401 Revoked"),
        (RequestError(-32603, "Later", {"errorKind": "rate_limit"}), "limited", "Later"),
        (RequestError(-32000, "Sign in"), "rejected", "Sign in"),
        (RequestError(-32603, "Oops"), "failed", "Oops"),
    ],
)
def test_an_error_is_read_by_its_code_and_its_words(error, outcome, detail):
    [ending] = AcpTurnReader(Meter(counts_for_the_process=False), "a").refused(error)
    assert (ending.outcome, ending.detail) == (outcome, detail)


def test_a_model_is_chosen_by_the_name_that_a_user_would_type():
    choices = [{"name": "Group", "options": [{"value": "$runtime|a(b)", "name": "a"}, {"value": "x/b", "name": "B"}]}]
    option = {"id": "m", "category": "model", "currentValue": "x/b", "options": choices}
    session = AcpSession("s", {"configOptions": [option]})
    assert (session.model, session.request_for_model("a")[1]["value"]) == ("x/b", "$runtime|a(b)")
    with pytest.raises(EngineError, match=r"no model c\. It offers a.*x/b"):
        session.request_for_model("c")
