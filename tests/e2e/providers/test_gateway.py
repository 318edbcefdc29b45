"""The stateful wire as people use it: in a run on the real engines, and through `signoff gateway`."""

import json
import signal
import threading

import httpx2
import pytest
from rig import JUDGE_KEY, MEND, finish
from upstream import KEY, Events, Upstream

from signoff.providers.scripted.script import Command, HttpError, Tool, Words
from signoff.providers.wire.transport import ATTEMPTS

PATCH = "*** Begin Patch\n*** Delete File: slug.py\n*** Add File: mended.py\n+split\n*** End Patch\n"


@pytest.fixture
def provider(rig):
    rig.env["SIGNOFF_PROVIDER_API_KEY"] = KEY
    with Upstream(rig.answer) as made:
        made.accepts = lambda token: token in (KEY, JUDGE_KEY)
        yield made


def stateful(provider):
    return "--wire", "stateful", "--provider-url", provider.url, "--model", "agent"


@pytest.mark.parametrize("version", ["opencode", "opencode2"])
@pytest.mark.thorough
def test_opencode_and_the_judge_send_only_what_is_new_and_a_compaction_outlives_a_resume(rig, provider, version):
    rig.use(version)
    provider.models = [{"slug": "agent", "context_window": 100_000}]
    rig.judge_by_the_copy()
    rig.agent(["env; cat /proc/*/environ", "echo two", Words("Enough.", context=92_000)], "touch note", MEND)
    judge = ("--judge-wire", "stateful", "--judge-url", provider.url, "--judge-model", "judge")
    outcome = rig.run(*stateful(provider), *judge, "--max-turns", 2, engine="opencode", judge=False)
    run = outcome.ended("exhausted", turns=2)["run"]
    assert f"over the stateful wire to {provider.url}, with the key that you set for it" in outcome.err
    calls = {
        model: [c.is_incremental for c in provider.calls if c.sent["model"] == model] for model in ("agent", "judge")
    }
    assert calls == {"agent": [False, True, True, True, False, True], "judge": [False, True]}
    assert (len(provider.compactions), len(rig.events(run, "compacted"))) == (1, 1)
    assert rig.events(run, "tokens_used")[0]["window"] == 100_000
    assert ("PATH=" in rig.tool_results, KEY in rig.tool_results) == (True, False)

    rig.signoff("resume", run, "--max-turns", 3, "--json").ended("done", turns=3)
    resumed = [call for call in provider.calls if call.sent["model"] == "agent"][-1].whole.text
    assert ("opaque-1" in resumed, "echo two" in resumed, len(provider.compactions)) == (True, False, 1)


def test_a_broken_stream_costs_a_retry_and_a_failed_compaction_fails_the_run(rig, provider):
    rig.env["SIGNOFF_MAX_RETRIES"] = "1"
    begun = {"type": "response.output_item.added", "output_index": 0, "item": {"type": "message", "id": "m"}}
    steps = iter([Events([begun, "drop"]), Words("Enough.", context=140_000)])
    rig.agent(lambda _: next(steps))
    provider.compact = lambda _: HttpError(500, "Compaction is out of order.", {"retry-after": "0"})
    reason = rig.run(*stateful(provider), engine="opencode").ended("failed", turns=1)["reason"]
    assert "could not compact the history: 500 Compaction is out of order." in reason
    assert len(provider.compactions) == 2 * ATTEMPTS  # opencode adds no retries of its own


@pytest.mark.thorough
def test_the_default_judge_asks_for_the_agents_model_and_no_proxy_gets_between(rig, provider):
    provider.models = [{"slug": "agent"}]
    rig.env |= {"HTTP_PROXY": rig.url, "NO_PROXY": provider.url.split("/")[2]}
    rig.agent(MEND)
    rig.run(*stateful(provider), engine="opencode", judge=False).ended("done", turns=1)
    assert [call.sent["model"] for call in provider.calls] == ["agent"] * 3
    rig.env |= {"SIGNOFF_WIRE": "stateful", "SIGNOFF_PROVIDER_URL": provider.url}
    assert rig.signoff("engines", "models").out == "agent\n"


def test_codex_speaks_the_wire_itself(rig, provider):
    rig.agent(["env", MEND])
    rig.run(*stateful(provider)).ended("done", turns=1)
    assert [call.is_incremental for call in provider.calls] == [True] * 3
    assert KEY not in rig.tool_results


class Gateway:
    def __init__(self, rig, provider, *flags):
        self.process = rig.spawn("gateway", "--upstream", provider.url, "--json", *flags)
        self.url, self.token = json.loads(self.process.stdout.readline()).values()
        self.http = httpx2.Client(base_url=self.url, headers={"Authorization": f"Bearer {self.token}"}, timeout=60)

    def stop(self, number):
        self.process.send_signal(number)
        stopped = finish(self.process)
        assert (stopped.code, KEY in stopped.err, self.token in stopped.err) == (0, False, False)


def test_the_gateway_wants_its_token_streams_at_once_and_names_bad_input(rig, provider):
    delta, go_on = {"type": "response.output_text.delta", "delta": "Hel"}, threading.Event()
    steps = [Events([delta, go_on, "drop"]), HttpError(429, "Later.", {"retry-after": "900"}), Words("Hello.")]
    provider.script, gateway = lambda _: steps.pop(0), Gateway(rig, provider)
    request = {"model": "m", "input": "Hi."}
    for token in (KEY, ""):
        assert gateway.http.post("responses", json=request, headers={"Authorization": token}).status_code == 401
    with gateway.http.sse("responses", method="POST", json={**request, "stream": True}) as source:
        events = (json.loads(event.data) for event in source)
        assert next(events) == delta
        go_on.set()
        assert [event["type"] for event in events] == ["error"]
    limited = gateway.http.post("responses", json=request)
    assert (limited.status_code, limited.headers["Retry-After"]) == (429, "900")
    assert gateway.http.post("responses", json=request).json()["output"][0]["content"][0]["text"] == "Hello."
    for bad in (
        [],
        {"model": "m"},
        {**request, "input": [1]},
        {**request, "reasoning": "high"},
        {**request, "previous_response_id": "r"},
    ):
        assert gateway.http.post("responses", json=bad).status_code == 400
    assert (gateway.http.get("responses").status_code, gateway.http.get("models").json()) == (426, {"models": []})
    gateway.stop(signal.SIGTERM)


def test_with_compat_codex_works_on_a_provider_that_knows_only_plain_functions(rig, provider):
    def agent(request):
        steps = [Tool("apply_patch", {"input": PATCH}), Tool("tool_search", {"query": "spawn close agent"})]
        if len(request.results) < 2:
            return steps[len(request.results)]
        if len(request.results) == 2:
            return Tool(next(name for name in request.tools if name.endswith("__close_agent")), {"target": "nobody"})
        return Command(MEND) if len(request.results) == 3 else Words("Done.")

    config = rig.home / ".codex/config.toml"
    config.write_text('model_reasoning_effort = "xhigh"\n' + config.read_text().replace('"disabled"', '"live"'))
    rig.agent(agent)
    gateway = Gateway(rig, provider, "--compat")
    rig.env["SIGNOFF_PROVIDER_API_KEY"] = gateway.token
    result = rig.run("--provider-url", gateway.url, "--model", "gpt-5.5").ended("done", turns=1)
    last = provider.calls[-1]
    assert (result["changed"], provider.upgrades) == (["mended.py", "slug.py"], [])
    assert ({tool["type"] for tool in last.sent["tools"]}, last.sent["reasoning"]["effort"]) == ({"function"}, "high")
    assert {item["type"] for item in last.sent["input"]} == {"message", "function_call", "function_call_output"}
    assert "nobody" in last.whole.results[2]  # the tool itself has answered
    gateway.stop(signal.SIGINT)
