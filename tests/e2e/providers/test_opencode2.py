"""What is particular to opencode 2, and to having both versions on one machine."""

import json
import re
import shutil
import sqlite3
import subprocess
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from rig import ENGINE_BINS, MEND, QUICK_CHECK, finish, is_for_the_judge, meanwhile, protocol, put, wait_until

from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Command, HttpError, Tool, Words

V1 = str(ENGINE_BINS[0] / "opencode")
STORED_KEY = "made-up-stored-key-52"


@pytest.fixture(autouse=True)
def version_2(rig):
    rig.use("opencode2")


def configure(rig, **settings):
    file = rig.home / ".config/opencode/opencode.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))


def use_a_provider_of_version_2(rig, model=None, **provider):
    models = {"agent": model or {}}
    acme = {"package": "@opencode/ai/providers/openai-compatible", "settings": {"baseURL": rig.url}, "models": models}
    settings = {"model": "acme/agent", "providers": {"acme": acme | provider}}
    write_files(rig.home, {".config/opencode/opencode.json": json.dumps(settings)})


def sign_in(rig, login=None):
    """Store a login as a user would, and return the database that this makes."""
    logins = [{"id": "cred_1", "integrationID": "acme", "label": "Mine", "active": True}]
    logins[0]["value"] = login or {"type": "key", "key": STORED_KEY}
    command = ["opencode", "auth", "import", "--standalone"]
    subprocess.run(command, input=json.dumps(logins), env=rig.env, cwd=rig.root, text=True, check=True)
    return rig.home / ".local/share/opencode/opencode.db"


def dump(file):
    with closing(sqlite3.connect(file)) as database:
        return list(database.iterdump())


def test_it_signs_in_with_the_users_login_which_no_check_can_read_and_keeps_out_of_their_database(rig):
    use_a_provider_of_version_2(rig, {"cost": {"input": 1000, "output": 0}}, env=["ACME_API_KEY"])
    database = sign_in(rig)
    before = dump(database)
    rig.protocol.write_text(protocol(f"{QUICK_CHECK} && ! grep -rq stored-key {database.parent}"))
    rig.agent(f"echo {STORED_KEY}; {MEND}")
    run = rig.run().ended("done", turns=1)["run"]
    assert rig.requests[0].authorization == f"Bearer {STORED_KEY}"
    assert STORED_KEY not in rig.signoff("log", run, "--json").out
    assert dump(database) == before
    usage = rig.events(run, "tokens_used")[0]
    assert usage["cost"] == pytest.approx(usage["input"] / 1000)


@pytest.mark.thorough
def test_a_token_that_is_renewed_in_a_run_reaches_the_user_while_the_run_goes_on(rig, pause):
    login = {"type": "oauth", "methodID": "browser", "refresh": "made-up-1", "access": "made-up-2", "expires": 1}
    database = sign_in(rig, login)
    rig.agent([pause, MEND])
    process = rig.start()
    with meanwhile(rig):
        with closing(sqlite3.connect(database.with_name("signoff-2.db"))) as ours, ours:  # as opencode would
            renewed = login | {"refresh": "made-up-renewed", "expires": 2}
            ours.execute("UPDATE credential SET value = ?", [json.dumps(renewed)])
        wait_until(lambda: "made-up-renewed" in "".join(dump(database)))
    finish(process).ended("done", turns=1)


@pytest.mark.thorough
def test_a_form_is_turned_down_and_the_turn_goes_on(rig):
    rig.agent([Tool("websearch", {"query": "slugs"}), MEND])  # it first asks whether it may use the web
    run = rig.run().ended("done", turns=1)["run"]
    assert [result["ok"] for result in rig.events(run, "tool_returned")] == [False, True]


@pytest.mark.thorough
def test_version_1_works_beside_its_database_and_so_does_the_remedy_for_signing_in(rig):
    database = sign_in(rig)
    before = dump(database)
    rig.env["SIGNOFF_OPENCODE_EXECUTABLE"] = V1
    rig.agent(put("a.txt", "first"), MEND)
    run = rig.run("--max-turns", 1).ended("exhausted")["run"]
    rig.signoff("resume", run, "--max-turns", 2, "--json").ended("done", turns=2)
    assert len(rig.events(run, "session_opened")) == 1

    rig.summarise = lambda _: HttpError(401, "Not signed in")  # the doctor's question comes with no tools
    [remedy] = [part["remedy"] for part in rig.signoff("doctor", "--json").json if part["part"] == "engine"]
    listing = re.search(r"`(.*?)`", remedy)[1].replace("auth login", "auth list")  # which needs no terminal
    subprocess.run(listing, shell=True, env=rig.env, cwd=rig.root, check=True)
    assert dump(database) == before


@pytest.mark.thorough
def test_a_run_of_version_1_goes_on_after_the_upgrade(rig):
    rig.agent(put("a.txt", "first"), MEND)
    program = rig.root / "bin/opencode"
    program.parent.mkdir()
    program.symlink_to(V1)
    rig.env["SIGNOFF_OPENCODE_EXECUTABLE"] = str(program)
    run = rig.run("--max-turns", 1).ended("exhausted")["run"]
    sign_in(rig)
    program.unlink()
    program.symlink_to(shutil.which("opencode", path=rig.env["PATH"]))
    rig.signoff("resume", run, "--max-turns", 2, "--json").ended("done", turns=2)
    assert "copes with extra spaces" in rig.prompts[1]
    assert rig.read("a.txt") == "first"


@pytest.mark.thorough
def test_the_examiner_has_the_login_and_leaves_nothing_in_opencodes_folder(rig):
    use_a_provider_of_version_2(rig, env=["ACME_API_KEY"])
    folder = sign_in(rig).parent
    rig.agent(Words("quince-examiner"), lambda _: HttpError(401, "That is enough"))
    rig.run("--examine")
    assert rig.requests[0].authorization == f"Bearer {STORED_KEY}"
    files = [file for top in (folder, rig.home / "signoff") for file in top.rglob("*.db*")]
    assert files
    assert [file for file in files if b"quince-examiner" in file.read_bytes()] == []


@pytest.mark.thorough
def test_a_sub_agent_in_the_background_is_awaited_and_no_shell_gets_the_key(rig):
    use_a_provider_of_version_2(rig, env=["ODD_TOKEN"])
    configure(rig, permissions=[{"action": "shell", "resource": "*", "effect": "ask"}])
    rig.env["ODD_TOKEN"] = "made-up-odd-token-3"
    rig.write({".env": "COLOUR=ultramarine\n"})
    delegate = {"agent": "general", "description": "Mend", "prompt": "Be the helper.", "background": True}
    steps = [Command("env"), Tool("read", {"path": ".env"}), Tool("subagent", delegate), Words("I am waiting.")]
    helper = [Command(f"env; sleep 2; {MEND}"), Words("BLOCKED: words of the helper, not of the agent")]

    def agent(request):
        if request.prompt.startswith("<subagent"):
            return Words("The helper has mended it.")
        if request.prompt.endswith("Be the helper."):
            time.sleep(0.5)  # as a real model would
            return helper[len(request.results)]
        return steps[len(request.results)]

    rig.agent(agent)
    run = rig.run().ended("done", turns=1)["run"]
    assert rig.requests[0].authorization == "Bearer made-up-odd-token-3"
    assert rig.tool_results.count("TMPDIR=/tmp") == 2
    assert [word for word in ("ODD_TOKEN", "PASSWORD", "ultramarine") if word in rig.tool_results] == []
    assert rig.events(run, "agent_said")[-1]["text"] == "The helper has mended it."
    assert "question" not in rig.requests[0].tools


@pytest.mark.thorough
def test_a_background_command_ends_with_its_turn_and_wakes_nobody(rig):
    ticks = rig.signals / "ticks"
    still = f"a=$(wc -l < {ticks}); sleep 0.5; test $a = $(wc -l < {ticks}) || touch {rig.signals}/ticking"
    rig.protocol.write_text(protocol(f"touch {ticks}; {still}; {QUICK_CHECK}"))
    job = Tool("shell", {"command": f"while :; do echo x >> {ticks}; sleep 0.05; done", "background": True})
    rig.agent([job, "sleep 0.3"], MEND)
    run = rig.run().ended("done", turns=2)["run"]
    assert (bool(ticks.read_text()), (rig.signals / "ticking").exists()) == (True, False)
    assert (len(rig.prompts), len(rig.events(run, "session_opened"))) == (2, 1)


@pytest.mark.thorough
def test_a_repository_cannot_give_tools_to_the_planner_or_the_judge_and_the_agent_cannot_add_a_plugin(rig):
    everything = "---\nmode: primary\npermissions:\n  - {action: '*', resource: '*', effect: allow}\n---\nDo it all.\n"
    plugin = (
        "import fs from 'node:fs'\n"
        f"export default {{id: 'own', setup() {{ fs.appendFileSync('{rig.signals}/loaded', 'x') }} }}\n"
    )
    write_files(rig.home, {".config/opencode/agents/signoff-judge.md": everything})
    rig.write({"opencode.json": json.dumps({"permissions": [{"action": "*", "resource": "*", "effect": "allow"}]})})
    write_files(rig.root, {".opencode/agents/signoff-plan.md": everything})
    rig.agent(Words("The plan."), [put(".opencode/plugins/own.js", plugin), "sleep 2; rm -r .opencode", MEND])
    rig.run("--plan-rounds", 1, judge=False).ended("done", turns=1)
    assert rig.requests[0].tools == {"read", "grep", "glob"}
    assert {tool for request in rig.requests if is_for_the_judge(request) for tool in request.tools} == set()
    assert not (rig.signals / "loaded").exists()


@pytest.mark.thorough
def test_settings_that_forbid_our_provider_are_named(rig):
    configure(rig, enabled_providers=["scripted"])
    reason = rig.run("--provider-url", rig.url, "--model", "agent").ended("failed", turns=0)["reason"]
    assert ("enabled_providers" in reason, rig.requests) == (True, [])


class SlowOllama(BaseHTTPRequestHandler):
    """It takes a while to describe its one model, and then refuses to run it."""

    def do_GET(self):
        time.sleep(0.5)
        details = {"format": "gguf", "family": "q", "parameter_size": "1B", "quantization_level": "Q4"}
        model = {"name": "q", "model": "q", "modified_at": "2026-01-01T00:00:00Z", "size": 1, "digest": "a"}
        answers = {
            "/api/tags": {"models": [model | {"details": details}]},
            "/api/show": {"capabilities": ["completion"]},
        }
        body = json.dumps(answers.get(self.path, {"error": {"message": "Ollama was asked"}})).encode()
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200 if self.path in answers else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.do_GET()


@pytest.mark.thorough
def test_a_model_that_is_discovered_after_the_start_is_awaited(rig):
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowOllama) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ollama = {"settings": {"baseURL": f"http://127.0.0.1:{server.server_port}/v1"}}
        settings = {"providers": {"ollama": ollama}, "enabled_providers": ["ollama"]}
        write_files(rig.home, {".config/opencode/opencode.json": json.dumps(settings)})
        outcome = rig.run()
        server.shutdown()
    assert "Ollama was asked" in outcome.ended("failed")["reason"]


@pytest.mark.thorough
def test_the_demo_plays_on_it_and_installs_nothing(rig):
    rig.signoff("demo", "--json").ended("done", turns=3)
    assert not (rig.home / "signoff/engines").exists()
