"""Providers as they really answer: their refusals, their counts and their addresses."""

import asyncio
import json
from functools import partial

import httpx2
import pytest
from pydantic import ValidationError

from signoff.config.settings import Settings
from signoff.core.cut_prompts import CutPrompts
from signoff.core.events import Noticed, TokensUsed
from signoff.core.limits import Limits
from signoff.core.reasoning import without_reasoning
from signoff.core.watch import TurnWatch
from signoff.providers.failures import ending_for, waiting_after
from signoff.providers.models.backup import ModelWithBackup
from signoff.providers.models.base import Message, ModelError
from signoff.providers.models.chat import ChatModel
from signoff.providers.models.retrying import RetryingModel
from signoff.providers.wire.faults import refusal

OVER_QUOTA = "You exceeded your current quota, please check your plan and billing details."
AZURE = "https://mine.openai.azure.com"
DEPLOYMENT = f"{AZURE}/openai/deployments/judge/chat/completions?api-version=2024-10-21"


@pytest.mark.parametrize(
    ("status", "message", "outcome", "cause"),
    [
        (403, "This plan's weekly usage limit is reached.", "limited", None),
        (403, "This model is not available in your region.", "rejected", "key"),
        (400, "API key not valid. Please pass a valid API key.", "rejected", "key"),
        (402, "Pay up.", "rejected", "credit"),
        (429, OVER_QUOTA, "rejected", "credit"),
        (429, f"{OVER_QUOTA} Head to https://ai.google.dev/gemini-api/docs/rate-limits.", "limited", None),
        (429, "insufficient_quota: Allocated quota exceeded, please increase your quota limit.", "limited", None),
        (400, "Your credit balance is too low to access the Anthropic API.", "rejected", "credit"),
        (429, "Too many tokens, please wait before trying again.", "limited", None),
        (429, "Request too large for gpt-5.5 in organization o on tokens per min (TPM).", "failed", "overflow"),
        (404, "No such model.", "rejected", None),
        (500, "Oops.", "failed", None),
        (None, "[API Error: 401 Who are you?]", "rejected", "key"),
        (None, "unexpected status 402: pay up", "rejected", "credit"),
        (None, '{"error": {"code": 429, "message": "Wait."}}', "limited", None),
        (None, "Invalid API key", "rejected", "key"),
        (None, "Stream error: 4010 bytes were lost after 404 ms", "failed", None),
    ],
)
def test_a_refusal_is_read_by_its_status_and_its_words(status, message, outcome, cause):
    ending = ending_for(status, message)
    assert (ending.outcome, ending.cause, ending.detail) == (outcome, cause, message)


@pytest.mark.parametrize(
    "message",
    [
        "prompt is too long: 213462 tokens > 200000 maximum",
        "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
        "Please reduce the length of the messages or completion.",
        "prompt token count of 140000 exceeds the limit of 128000",
        "Invalid request: Your request exceeded model token limit: 262144",
        "the request exceeds the available context size, try increasing it",
        "Range of input length should be [1, 98304]",
    ],
)
def test_each_providers_words_for_an_overflow_are_known(message):
    assert ending_for(400, message).cause == ending_for(None, message).cause == "overflow"


@pytest.mark.parametrize(
    ("words", "seconds"),
    [("Please retry in 34.5s.", 34.5), ("try again in 1m30s", 90), ("Try again in 250ms", 0.25), ("Later.", None)],
)
def test_a_delay_is_read_from_the_words(words, seconds):
    assert ending_for(429, words).retry_after == seconds
    assert ending_for(429, words, wait=7).retry_after == 7


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (OVER_QUOTA, ("rejected", None)),
        (
            f'Too Many Requests: [{{"status": "RESOURCE_EXHAUSTED", "retryDelay": "3000s"}}] {OVER_QUOTA}',
            ("limited", 3000),
        ),
    ],
)
def test_an_engine_is_kept_from_a_retry_that_cannot_work(words, expected):
    ending = TurnWatch(Limits(), 0).see(waiting_after(ending_for(None, words), 2.0), 1)
    assert (ending.outcome, ending.retry_after) == expected


def test_the_wire_does_not_retry_an_empty_balance():
    error = refusal(429, {"Retry-After": "1"}, json.dumps({"error": {"message": "No.", "code": "insufficient_quota"}}))
    assert (error.is_transient, error.ending.cause) == (False, "credit")


class Endpoint:
    """Gives each request the next answer, in place of the network."""

    def __init__(self):
        self.answers, self.requests, self.events = [], [], []

    def answer(self, request):
        self.requests.append(request)
        status, body = self.answers.pop(0)
        return httpx2.Response(status, json=body)

    def model(self, url="http://127.0.0.1/v1"):
        return ChatModel(url, "judge", "made-up", 10, self.events.append)


@pytest.fixture
def endpoint(monkeypatch):
    made = Endpoint()
    monkeypatch.setattr(httpx2, "AsyncClient", partial(httpx2.AsyncClient, transport=httpx2.MockTransport(made.answer)))
    return made


def completion(**usage):
    return 200, {"choices": [{"message": {"content": "DONE: yes"}}], "usage": usage}


def ask(model, text="Is it done?"):
    return asyncio.run(model.reply([Message("user", text)]))


def failure(model, text="Is it done?"):
    with pytest.raises(ModelError) as caught:
        ask(model, text)
    return caught.value


def test_geminis_error_in_an_array_gives_its_words_and_its_delay(endpoint):
    error = {"code": 429, "message": OVER_QUOTA, "status": "RESOURCE_EXHAUSTED", "details": [{"retryDelay": "41s"}]}
    endpoint.answers = [(429, [{"error": error}])]
    ending = failure(endpoint.model()).ending
    assert (ending.outcome, ending.retry_after, ending.detail) == ("limited", 41, f"429 {OVER_QUOTA}")


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (400, {"error": {"message": "No.", "code": "context_length_exceeded"}}, "overflow"),
        (400, {"code": "Invalid argument", "error": "This model's maximum prompt length is 9."}, "overflow"),
        (400, {"object": "error", "message": "Too large for model with 9 maximum context length"}, "overflow"),
        (200, {"error": {"code": 402, "message": "No."}}, "credit"),
        (400, {"error": {"message": "A field is wrong.", "input": "raise Error('insufficient funds')"}}, None),
        (500, [], None),
    ],
)
def test_each_shape_of_error_is_read(endpoint, status, body, cause):
    endpoint.answers = [(status, body)]
    assert failure(endpoint.model()).ending.cause == cause


def test_a_judge_with_no_credit_is_asked_once(endpoint):
    endpoint.answers = [(429, {"error": {"message": "No.", "code": "insufficient_quota"}})]
    judge = RetryingModel(endpoint.model(), 0.01, 900, endpoint.events.append, None)
    assert "has no credit left" in str(failure(judge))
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(("status", "words"), [(402, "No."), (403, "Your weekly usage limit is reached.")])
def test_the_judges_backup_takes_over(endpoint, status, words):
    endpoint.answers = [(status, {"error": {"message": words}}), completion()]
    assert ask(ModelWithBackup(endpoint.model(), endpoint.model(), 60, endpoint.events.append)) == "DONE: yes"


@pytest.mark.parametrize(("total", "output"), [(910, 810), (110, 10), (None, 10)])
def test_thinking_that_is_only_in_the_total_counts_as_output(endpoint, total, output):
    endpoint.answers = [completion(prompt_tokens=100, completion_tokens=10, total_tokens=total)]
    ask(endpoint.model())
    assert endpoint.events[0].output == output


def test_an_answer_to_a_prompt_that_was_cut_is_paid_for_and_not_used(endpoint):
    endpoint.answers = [completion(prompt_tokens=2050)]
    error = failure(endpoint.model(), "+    return total(bill)\n" * 1000)
    assert (error.ending.cause, "OLLAMA_CONTEXT_LENGTH" in str(error)) == ("overflow", True)
    assert [type(event) for event in endpoint.events] == [TokensUsed, Noticed]


@pytest.mark.parametrize(
    ("prompt", "usage"),
    [
        (("=" * 80 + "\n") * 1000, {"prompt_tokens": 2000}),
        ("word " * 9000, {"prompt_tokens": 1}),
        ("word " * 9000, {"prompt_tokens": 2000, "cache_read_input_tokens": 7000}),
    ],
    ids=["long tokens", "no real count", "a cache"],
)
def test_a_low_count_is_not_always_a_cut(endpoint, prompt, usage):
    endpoint.answers = [completion(**usage)]
    assert ask(endpoint.model(), prompt) == "DONE: yes"


@pytest.mark.parametrize(
    ("counts", "is_cut"),
    [([4096] * 3, True), ([2050] * 3, True), ([4096, 4096, 4100], False), ([1500] * 3, False), ([0] * 3, False)],
)
def test_an_agents_count_that_stands_still_at_a_window_is_a_cut(counts, is_cut):
    watch = CutPrompts()
    endings = [watch.see(TokensUsed(model="m", input=count, output=9, context=count + 9)) for count in counts]
    assert [bool(ending) for ending in endings] == [False, False, is_cut]


@pytest.mark.parametrize(
    "thinking", ["DONE: yes\n</think>", "<thought>DONE: yes</thought>", "[THINK]\nDONE: yes\n[/THINK]"]
)
def test_each_kind_of_thinking_is_left_out(thinking):
    assert without_reasoning(f"{thinking}DONE: no").strip() == "DONE: no"


@pytest.mark.parametrize(
    "given", [AZURE, f"{AZURE}/openai/v1/", f"{AZURE}/openai/responses?api-version=2025-04-01-preview", DEPLOYMENT]
)
def test_an_agent_gets_the_address_at_azure_that_needs_no_version(given):
    assert Settings(provider_url=given).provider_url == f"{AZURE}/openai/v1"


def test_a_judge_keeps_azures_older_address_and_sends_the_key_in_its_header(endpoint):
    endpoint.answers = [completion()]
    ask(endpoint.model(Settings(judge_url=Settings(judge_url=DEPLOYMENT).judge_url).judge_url))
    [request] = endpoint.requests
    assert (str(request.url), request.headers["api-key"]) == (DEPLOYMENT, "made-up")


def test_any_other_query_is_still_refused():
    with pytest.raises(ValidationError, match="no query but"):
        Settings(judge_url=f"{DEPLOYMENT}&api-key=made-up")
