"""The transport and its compaction, in this process, against a mock provider."""

import asyncio
import copy
import json
import threading
from contextlib import aclosing

import pytest
from issuer import MockIssuer
from upstream import KEY, TRIGGER, Events, Upstream

from signoff.config.settings import OPENAI_URL, Settings
from signoff.core.errors import InputError
from signoff.providers.scripted.script import HttpError, Tool, Words
from signoff.providers.wire import transport, upstream
from signoff.providers.wire.catalogue import Catalogue
from signoff.providers.wire.conversation import WireConversation
from signoff.providers.wire.faults import WireError
from signoff.providers.wire.items import TRIMMED, message
from signoff.providers.wire.login import Key, find_login

TOOL = {"type": "function", "name": "look", "parameters": {"type": "object"}}
CALL = Tool("look", {"b": 1, "a": "é"})
CREATED = {"type": "response.created", "response": {"id": "r"}}
DELTA = {"type": "response.output_text.delta", "delta": "Hel"}
OVERFLOW = HttpError(400, "Too long.", code="context_length_exceeded")


class Client:
    """Keeps its whole history and gives the model's output back in a changed form, as opencode does."""

    def __init__(self, provider, runner, file):
        self.provider, self.run, self.file, self.told = provider, runner.run, file, []
        self.steps, self.fields = [], {"model": "m", "tools": [TOOL]}
        self.history = [{"role": "system", "content": "Today is Monday."}]
        provider.script = lambda _: self.steps.pop(0) if self.steps else CALL
        self.wire = None

    def start(self, login=None, **settings):
        self.stop()
        self.wire = upstream.Upstream(self.provider.url, login or Key(KEY, "a key"), 30, self.told.append)
        self.conversation = WireConversation(self.wire, Catalogue(self.wire), Settings(**settings), self.file)

    def stop(self):
        if self.wire:
            self.conversation.close()
            self.run(self.wire.aclose())

    def events(self):
        return self.conversation.respond({**self.fields, "input": copy.deepcopy(self.history), "stream": True})

    def ask(self, *steps, say=None, result="ok"):
        async def collect():
            async for event in self.events():
                self.seen.append(event)

        self.steps, self.seen = list(steps), []
        self.history += [message("user", say)] if say else []
        self.run(collect())
        for item in self.seen[-1]["response"]["output"]:
            if item["type"] == "message":
                self.history.append({"role": "assistant", "content": item["content"][0]["text"]})
            else:
                call = {"call_id": item["call_id"], "name": item["name"], "arguments": '{"a":"é","b":1}'}
                output = {"type": "function_call_output", "call_id": item["call_id"], "output": result}
                self.history += [{"type": "function_call", **call}, output]
        return self.provider.calls[-1]

    def was_told(self, kind):
        return [event for event in self.told if event.kind == kind]


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setattr(transport, "_FIRST_WAIT", 0.001)
    with Upstream(None) as provider, asyncio.Runner() as runner:
        made = Client(provider, runner, tmp_path / "memo.json")
        made.start()
        yield made
        made.stop()


def test_only_new_items_travel_also_across_turns(client):
    calls = [client.ask(say="Go."), client.ask(Words("Done.")), client.ask(say="More.")]
    assert [len(call.sent["input"]) for call in calls] == [2, 1, 1]
    assert [call.is_incremental for call in calls] == [False, True, True]
    assert (len(calls[2].whole.messages), len(client.provider.upgrades)) == (6, 1)
    assert (calls[2].sent["store"], "stream" in calls[2].sent) == (False, False)
    assert client.provider.upgrades[0]["originator"] == "signoff"


CHANGES = {
    "an input": lambda client: client.history[1].update(message("user", "Stop.")),
    "an output": lambda client: client.history[2].update(arguments="{}"),
    "model": lambda client: client.fields.update(model="other"),
    "tier": lambda client: client.fields.update(service_tier="priority"),
    "tools": lambda client: client.fields.update(tools=[]),
    "account": lambda client: setattr(client.wire, "login", Key("another-account", "a key")),
    "forgotten": lambda client: client.provider.forget(),
    "reconnect": lambda client: setattr(client, "first", Events(["drop"])),
    "socket's age": lambda client: setattr(
        client, "first", HttpError(400, "", code="websocket_connection_limit_reached")
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_whole_request_follows_a_change_and_then_deltas_resume(client, change):
    client.provider.accepts, client.first = bool, CALL
    client.ask(say="Go.")
    CHANGES[change](client)
    before = copy.deepcopy(client.history)
    whole = client.ask(client.first)
    assert (whole.is_incremental, whole.sent["input"]) == (False, before)
    assert client.ask().is_incremental
    assert client.was_told("waiting") == []


def test_a_cancelled_response_ends_its_socket_and_leaks_into_no_other(client):
    async def hang_up():
        async with aclosing(client.events()) as events:
            return [await anext(events), await anext(events)]

    client.ask(say="Go.")
    client.steps = [Events([CREATED, DELTA, go_on := threading.Event(), DELTA])]
    assert client.run(hang_up()) == [CREATED, DELTA]
    go_on.set()
    assert not client.ask().is_incremental
    assert (DELTA in client.seen, len(client.provider.upgrades)) == (False, 2)


@pytest.mark.parametrize(("status", "upgrades", "waits"), [(426, 1, 0), (404, 1, 0), (503, 3, 3)])
def test_http_stands_in_for_the_socket(client, status, upgrades, waits):
    client.provider.upgrade_status = status
    assert [client.ask(say="Go.").over, client.ask().over] == ["http", "http"]
    assert (len(client.provider.upgrades), len(client.was_told("waiting"))) == (upgrades, waits)
    assert "HTTP" in client.was_told("noticed")[0].text


def test_the_socket_and_http_share_one_budget(client):
    with pytest.raises(WireError, match="The connection to"):
        client.ask(*[Events([CREATED, "drop"])] * 20, say="Go.")
    assert [call.over for call in client.provider.calls] == ["socket"] * 3 + ["http"] * 6
    assert client.seen == []


@pytest.mark.parametrize("status", [None, 426])
def test_a_short_retry_after_is_waited_out_and_a_long_one_is_passed_on(client, status):
    client.provider.upgrade_status = status
    client.ask(HttpError(429, "Slow down.", {"retry-after": "0.05"}), say="Go.")
    assert [(wait.seconds, wait.limited) for wait in client.was_told("waiting")] == [(0.05, True)]
    with pytest.raises(WireError, match="Tomorrow") as raised:
        client.ask(HttpError(429, "Tomorrow.", {"retry-after": "3600"}))
    assert (raised.value.status, raised.value.wait, len(client.provider.calls)) == (429, 3600, 3)


@pytest.mark.parametrize("status", [None, 426])
@pytest.mark.parametrize("end", ["drop", {"type": "response.failed", "response": {"error": {"code": "server_error"}}}])
def test_output_is_never_replayed(client, status, end):
    client.provider.upgrade_status = status
    with pytest.raises(WireError):
        client.ask(Events([CREATED, DELTA, end]), say="Go.")
    assert (client.seen, len(client.provider.calls)) == ([CREATED, DELTA], 1)


def test_a_refused_key_fails_at_once_and_is_not_repeated_in_the_error(client):
    client.provider.accepts = lambda _: False
    with pytest.raises(WireError, match="401 Incorrect key") as raised:
        client.ask(say="Go.")
    assert (KEY in str(raised.value), client.was_told("waiting")) == (False, [])


@pytest.mark.parametrize(
    ("model", "settings", "threshold"),
    [
        ({}, {}, 90_000),
        ({}, {"wire_compact_at": 50}, 50_000),
        ({}, {"wire_compact_tokens": 30_000}, 30_000),
        ({"auto_compact_token_limit": 20_000}, {"wire_compact_tokens": 30_000}, 20_000),
    ],
)
def test_compaction_starts_at_the_least_of_the_limits(client, model, settings, threshold):
    client.provider.models = [{"slug": "m", "context_window": 100_000, **model}]
    client.start(**settings)
    client.ask(Words("One.", context=threshold - 100), say="First.")
    client.ask(Words("Two.", context=threshold), say="Second.")
    assert client.provider.compactions == []
    after = client.ask(say="Third.")
    kinds = [item.get("role") or item["type"] for item in after.sent["input"]]
    assert (kinds, after.whole.prompt) == (["system", "user", "user", "compaction", "user"], "Third.")
    assert client.provider.compactions[0].sent["input"] == [TRIGGER]
    assert [event.kind for event in client.told] == ["tokens_used", "compacted"]
    assert client.ask().is_incremental


def test_the_compacted_item_survives_a_restart_and_a_new_prompt_but_not_another_history(client):
    client.ask(Words("One.", context=140_000), say="First.")
    client.ask(say="Second.")
    client.start()
    client.history[0] = {"role": "system", "content": "Today is Tuesday."}
    text = client.ask().whole.text
    assert ("opaque-1" in text, "Tuesday" in text, "One." in text) == (True, True, False)
    client.history[1] = message("user", "Something else.")
    text = client.ask().whole.text
    assert ("opaque-1" in text, "One." in text, len(client.provider.compactions)) == (False, True, 1)


@pytest.mark.parametrize("last", [CALL, Words("One.")])
def test_the_compacted_item_holds_when_the_client_rewrites_what_the_model_said(client, last):
    client.ask(say="First.")
    client.ask(last)
    client.ask(OVERFLOW, Words("Two."), say="Second." * (last != CALL))
    client.history.insert(2, {"role": "assistant", "content": "What was once reasoning."})
    client.fields["model"] = "other"
    sent = client.ask(say="Third.").sent["input"]
    kinds = [item.get("role") or item["type"] for item in sent]
    assert kinds == ["system", "user", "compaction", *["user"] * (last != CALL), "assistant", "user"]


def test_a_refusal_in_a_stream_is_not_tried_again(client):
    failed = {"type": "response.failed", "response": {"error": {"code": "content_policy_violation", "message": "No."}}}
    with pytest.raises(WireError, match="400 No"):
        client.ask(Events([failed]), say="Go.")


def test_an_oversized_request_loses_its_oldest_tool_outputs_first(client):
    client.start(context_window=10_000)
    client.ask(say="Go.", result="old " * 3000)
    client.ask(result="mid " * 3000)
    client.ask(result="new " * 4500)
    after = client.ask()
    results = client.provider.compactions[0].whole.results
    assert results == [TRIMMED, "mid " * 3000, "new " * 4500]
    assert after.sent["input"][-1]["type"] == "compaction"


def test_a_compaction_that_is_still_too_long_is_trimmed_further(client):
    client.start(context_window=10_000)
    client.provider.compact = lambda request: OVERFLOW if "new" in request.results[-1] else Words("")
    client.ask(say="Go.", result="old " * 7000)
    client.ask(result="new " * 3000)
    client.ask()
    assert [call.whole.results.count(TRIMMED) for call in client.provider.compactions] == [1, 2]


def test_an_overflow_that_was_not_foreseen_is_compacted_once(client):
    client.ask(say="Go.")
    assert "opaque-1" in client.ask(OVERFLOW).whole.text
    with pytest.raises(WireError, match="Too long"):
        client.ask(OVERFLOW, OVERFLOW)
    assert len(client.provider.compactions) == 2


@pytest.mark.parametrize(
    "answer",
    [HttpError(400, "Unknown item."), Events([{"type": "response.completed", "response": {"id": "r", "output": []}}])],
)
def test_a_failed_compaction_is_reported_and_nothing_stands_in_for_it(client, answer):
    client.provider.compact = lambda _: answer
    client.ask(Words("One.", context=140_000), say="First.")
    with pytest.raises(WireError, match="could not compact"):
        client.ask(say="Second.")
    assert (len(client.provider.calls), client.was_told("compacted")) == (2, [])


@pytest.mark.parametrize("is_down", [False, True])
def test_a_change_of_comp_hash_is_compacted_by_the_model_before(client, is_down):
    hashes = {"m": "1", "twin": "1", "new": "2"}
    client.provider.models = [{"slug": slug, "comp_hash": value} for slug, value in hashes.items()]
    client.provider.compact = lambda _: HttpError(429, "Later.", {"Retry-After": "50"}) if is_down else Words("")
    for model in hashes:
        client.start()
        client.fields["model"] = model
        last = client.ask(Words(f"I am {model}."), say="Go.")
    assert [call.sent["model"] for call in client.provider.compactions] == ["twin"]
    assert ("opaque" in last.whole.text, "I am m." in last.whole.text) == (not is_down, is_down)
    assert (bool(client.was_told("noticed")), client.was_told("waiting")) == (is_down, [])


@pytest.mark.parametrize("status", [None, 426])
def test_the_catalogue_decides_shape_and_tier_and_holds_for_a_turn(client, status):
    provider = client.provider
    provider.upgrade_status, provider.turn_state = status, "state"
    provider.models = [{"slug": "m", "use_responses_lite": True, "service_tiers": [{"id": "priority"}]}, {"odd": 1}]
    client.start(priority=True)
    client.history.append({"role": "user", "content": [{"type": "input_image", "image_url": "x", "detail": "high"}]})
    first = client.ask()
    tools, prompt, picture = first.sent["input"]
    assert tools["tools"] == [{"type": "namespace", "name": "functions", "description": "", "tools": [TOOL]}]
    assert (prompt["role"], "detail" in picture["content"][0], "tools" in first.sent) == ("developer", False, False)
    assert (first.sent["reasoning"], first.sent["parallel_tool_calls"]) == ({"context": "all_turns"}, False)

    provider.models, provider.etag = [{"slug": "m", "service_tiers": []}], '"2"'
    client.conversation._catalogue.note(provider.etag if status else None)  # over HTTP, this mock does not say
    client.ask()
    third = client.ask(Words("Done."))
    said = json.dumps(third.headers if status else third.sent["client_metadata"])
    assert ("state-1" in said, "lite" in said, third.sent["service_tier"]) == (True, True, "priority")

    fresh = client.ask(say="Again.")
    assert (fresh.sent["tools"], "service_tier" in fresh.sent, "state-" in str(fresh)) == ([TOOL], False, False)
    assert provider.listings == [None, '"1"']


def test_an_expired_sign_in_is_refreshed_once(client, home):
    with MockIssuer() as issuer:
        issuer.sign_in(home, client.provider.url)
        client.provider.accepts = issuer.is_valid
        client.start(find_login(home, client.provider.url, None))
        client.fields |= {"temperature": 1, "max_output_tokens": 9}
        sent = client.ask(say="Go.").sent
        assert (sent["input"][0]["role"], sent["tools"][0]["type"]) == ("developer", "namespace")
        assert not {"temperature", "max_output_tokens"} & sent.keys()

        expired = HttpError(401, "Expired.")
        assert not client.ask(expired).is_incremental
        assert issuer.refreshes == 1
        with pytest.raises(WireError, match="Expired"):
            client.ask(expired, expired, expired)
        assert (issuer.refreshes, len(client.steps)) == (2, 1)
        with pytest.raises(WireError, match="Expired"):
            client.ask(Events([CREATED, DELTA, {"type": "error", "status": 401, "error": "Expired."}]))
        assert issuer.refreshes == 2
        assert find_login(home, "http://127.0.0.1:1/v1", None).name == "no key"


def test_openai_is_not_called_without_a_login(home):
    with pytest.raises(InputError, match="signoff login"):
        find_login(home, OPENAI_URL, None)
