"""Reading what only a subscription, or bad timing, makes Claude Code send."""

import time

import pytest

from signoff.config.token_shapes import find_tokens
from signoff.core.events import TokensUsed, TurnEnded
from signoff.providers.engines.claude.turn import ClaudeTurnReader

RESULT = {"type": "result", "subtype": "success", "is_error": False}


def read(reader, *messages):
    return [event for message in messages for event in reader.read(message) if event]


def test_a_message_that_comes_too_late_for_one_result_keeps_the_turn_open_for_the_next():
    reader = ClaudeTurnReader()
    reader.unanswered |= {"prompt", "late"}
    assert read(reader, {**RESULT, "user_message_uuids": ["prompt"]}) == []
    assert read(reader, {**RESULT, "user_message_uuids": ["late"]}) == [TurnEnded(outcome="completed")]


def test_a_plans_limit_says_when_it_ends():
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": time.time() + 7200}}
    failure = {**RESULT, "is_error": True, "api_error_status": 429, "result": "You've hit your limit"}
    [ending] = read(ClaudeTurnReader(), limit, failure)
    assert (ending.outcome, ending.retry_after > 3600) == ("limited", True)
    [ending] = read(ClaudeTurnReader(), limit, {**failure, "api_error_status": 400, "result": "Prompt is too long"})
    assert ending.cause == "overflow"


def test_a_model_that_is_newer_than_the_price_list_costs_what_claude_code_says():
    usage = {"input_tokens": 10, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 10, "output_tokens": 1}
    start = {"type": "message_start", "message": {"model": "claude-opus-9-1", "usage": usage}}
    end = {"type": "message_delta", "usage": {"output_tokens": 7}}
    total = {"inputTokens": 10, "cacheReadInputTokens": 80, "cacheCreationInputTokens": 10, "outputTokens": 7}
    by_model = {"claude-opus-9-1[1m]": {**total, "costUSD": 0.25, "costBasis": "list", "contextWindow": 1000}}
    events = read(
        ClaudeTurnReader(),
        *({"type": "stream_event", "event": event} for event in (start, end)),
        {**RESULT, "model_usage_since_last_result": by_model},
    )
    used = [event for event in events if isinstance(event, TokensUsed)]
    assert [sum(getattr(one, name) for one in used) for name in ("input", "output", "cost")] == [100, 7, 0.25]
    assert used[0].cost > 0, "a budget needs an estimate in mid-turn"
    assert (used[-1].context, used[-1].window) == (107, 1000)


@pytest.mark.parametrize("start", ["sk-ant-oat01-", "sk-ant-ort01-", "ya29.", "1//0"])
def test_an_agents_login_is_known_by_its_shape(start):
    token = f"{start}made-up_{'aB3xK9' * 8}"
    assert find_tokens(f'{{"token": "{token}"}}') == [token]
