"""Finding, installing and talking to the real engines."""

import json
import os
import shlex
import shutil
import time

import pytest
from research_mocks import npm_package, serving
from rig import MEND, REPOSITORY, is_for_the_judge, tick_into, wait_until

from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Command, HttpError, Tool, Words


def program(rig, name, script):
    folder = rig.root / "bin"
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    rig.env["PATH"] = f"{folder}:{rig.env['PATH']}"


def without_engines(rig):
    """A PATH with git and node, and with no engine even where this machine has one."""
    folder = rig.root / "tools"
    folder.mkdir()
    for name in ("git", "node", "sh", "mkdir", "ln", "bwrap"):
        (folder / name).symlink_to(shutil.which(name))
    rig.env["PATH"] = str(folder)


def test_opencodes_requests_are_answered_even_from_a_sub_agent(rig):
    config = rig.home / ".config/opencode/opencode.json"
    config.write_text(json.dumps({**json.loads(config.read_text()), "permission": {"bash": "ask"}}))
    rig.write({".env": "COLOUR=ultramarine\n"})
    steps = [
        Tool("read", {"filePath": str(rig.project / ".env")}),
        Tool("read", {"filePath": str(rig.protocol)}),
        Tool("task", {"description": "Mend", "prompt": "Be the helper.", "subagent_type": "general"}),
        Words("The helper has mended it."),
    ]
    helper = [Command(MEND), Words("BLOCKED: words of the helper, not of the agent")]
    rig.agent(lambda request: (helper if request.prompt == "Be the helper." else steps)[len(request.results)])
    rig.run(engine="opencode").ended("done", turns=1)
    assert "ultramarine" not in rig.tool_results
    assert "copes with extra spaces" in rig.tool_results
    assert "question" not in rig.requests[0].tools


def test_a_call_that_codex_refuses_is_still_an_event(rig):
    rig.agent([Tool("no_such_tool", {"a": 1}), "echo out; exit 3", MEND])
    run = rig.run().ended("done")["run"]
    assert [call["tool"] for call in rig.events(run, "tool_called")] == ["no_such_tool", "exec_command", "exec_command"]
    returned = rig.events(run, "tool_returned")
    assert [result["ok"] for result in returned] == [False, False, True]
    assert returned[1]["output"] == "out\n"


@pytest.mark.thorough("opencode")
def test_the_model_is_chosen_for_the_run_alone(rig, engine):
    rig.agent(MEND)
    rig.run("--model", "spare", engine=engine).ended("done")
    assert {request.model for request in rig.requests} == {"spare", "judge"}


def test_an_unknown_model_fails_before_any_call(rig):
    assert "scripted/spare" in rig.run("--model", "nope", engine="opencode").ended("failed", turns=0)["reason"]
    assert not rig.requests


@pytest.mark.parametrize("flags", [(), ("--no-sandbox",)])
@pytest.mark.thorough("opencode")
def test_every_descendant_dies_when_we_are_killed(rig, engine, flags):
    ticks = rig.signals / "ticks"
    rig.agent(f"{tick_into(ticks)} sleep 60")
    process = rig.start(*flags, engine=engine)
    wait_until(ticks.exists)
    process.kill()
    process.wait()
    wait_until(lambda: has_stopped(ticks))
    assert len(ticks.read_text().split()) < 600
    assert rig.signoff("list", "--json").json[0]["status"] == "interrupted"


def has_stopped(ticks):
    size = ticks.stat().st_size
    time.sleep(0.7)
    return ticks.stat().st_size == size


@pytest.mark.parametrize("flags", [(), ("--no-sandbox",)])
@pytest.mark.thorough("opencode")
def test_a_background_job_is_ended_before_the_checks(rig, engine, flags):
    ticks = rig.signals / "ticks"
    still = f"a=$(wc -l < {ticks}); sleep 0.5; test $a = $(wc -l < {ticks})"
    rig.protocol.write_text(f"## TARGET\n1. Nothing ticks.\n   Check: `test -f {ticks} && {{ {still}; }}`\n")
    rig.agent(f"echo > {ticks}; {tick_into(ticks)} sleep 0.3; {MEND}")
    rig.run(*flags, engine=engine).ended("done", turns=1)


def test_with_no_engine_the_run_fails_and_says_how_to_get_one(rig):
    without_engines(rig)
    assert "signoff engines install codex" in rig.run().ended("failed")["reason"]
    doctor = rig.signoff("doctor")
    assert (doctor.code, "signoff engines install" in doctor.out) == (1, True)


@pytest.mark.thorough
def test_doctor_names_the_program_that_a_setting_chose(rig):
    chosen = shutil.which("codex", path=rig.env["PATH"])
    without_engines(rig)
    rig.summarise = lambda _: HttpError(401, "Not signed in")  # the doctor's question comes with no tools
    rig.env["SIGNOFF_CODEX_EXECUTABLE"] = chosen
    assert shlex.join([chosen, "login"]) in rig.signoff("doctor").out
    rig.env["SIGNOFF_CODEX_EXECUTABLE"] = "no-such-codex"
    missing = rig.signoff("doctor")
    assert (missing.code, "Correct the setting codex_executable" in missing.out) == (1, True)


def test_a_new_major_version_is_refused(rig, engine):
    program(rig, engine, "echo 9.0.1")
    assert f"{engine} 9.0.1 is not supported" in rig.run(engine=engine).ended("failed")["reason"]


@pytest.mark.thorough
def test_an_opencode_that_loses_the_race_for_its_database_is_started_again(rig):
    real = shutil.which("opencode", path=rig.env["PATH"])
    lost = rig.signals / "lost"
    lose = f"{{ touch {lost}; echo 'Failed query: CREATE TABLE' >&2; exit 1; }}"
    program(rig, "opencode", f'test $1 != serve || test -e {lost} || {lose}\nexec {real} "$@"')
    rig.agent(MEND)
    rig.run(engine="opencode").ended("done", turns=1)
    assert lost.exists()


def test_install_asks_npm_for_the_tested_version_and_a_failure_keeps_the_old_copy(rig):
    without_engines(rig)
    real = REPOSITORY / ".tools/signoff/engines/codex/node_modules"
    program(rig, "npm", f'echo "$@" >> {rig.root}/calls; mkdir -p "$5"; ln -s {real} "$5/node_modules"')
    assert "no copy of codex" in rig.signoff("engines", "upgrade", "codex").err
    for _ in range(2):
        assert rig.signoff("engines", "install", "codex").code == 0
    [call] = (rig.root / "calls").read_text().splitlines()
    assert call.endswith("@openai/codex@0.177.3")
    assert rig.signoff("engines", "models").out.split() == ["agent"]

    modules = rig.home / "signoff/engines/codex/node_modules"
    os.unlink(modules)
    (modules / ".bin").mkdir(parents=True)
    program(rig, "old", "echo 0.1.0")
    (modules / ".bin/codex").symlink_to(rig.root / "bin/old")
    program(rig, "npm", "echo no network >&2; exit 1")
    failed = rig.signoff("engines", "upgrade", "codex")
    assert (failed.code, "no network" in failed.err, (modules / ".bin/codex").exists()) == (1, True, True)


@pytest.mark.thorough
def test_opencodes_models_are_listed(rig):
    assert rig.signoff("engines", "models", "opencode").out.split() == [
        "scripted/agent",
        "scripted/judge",
        "scripted/spare",
    ]


@pytest.mark.thorough("opencode")
def test_doctor_passes_a_sound_set_up_and_names_a_broken_judge(rig, engine):
    rig.agent(Words("ready"))
    healthy = rig.signoff("doctor", "--engine", engine, "--json")
    assert (healthy.code, [part["health"] for part in healthy.json]) == (0, ["ok"] * 4)
    rig.judge = lambda _: HttpError(404, "No such model")
    sick = rig.signoff("doctor", "--engine", engine, "--judge-url", rig.url, "--judge-model", "judge")
    assert (sick.code, "No such model" in sick.out, "--judge-url" in sick.out) == (1, True, True)


@pytest.mark.thorough("opencode")
def test_a_custom_provider_serves_the_agent_with_its_own_key(rig, engine):
    for settings in (".codex/config.toml", ".config/opencode/opencode.json"):
        (rig.home / settings).write_text((rig.home / settings).read_text().replace(rig.url, "http://127.0.0.1:9/v1"))
    rig.env["SIGNOFF_PROVIDER_API_KEY"] = "made-up-provider-key-31"
    rig.agent(f"echo $SIGNOFF_PROVIDER_API_KEY; {MEND}")
    run = rig.run("--provider-url", rig.url, "--model", "maker/own-model", engine=engine).ended("done")["run"]
    sent = {(request.model, request.authorization) for request in rig.requests if request.model != "judge"}
    assert sent == {("maker/own-model", "Bearer made-up-provider-key-31")}
    assert "provider-key-31" not in rig.signoff("log", run, "--json").out


@pytest.mark.parametrize("flags", [(), ("--no-sandbox",)], ids=["confined", "unconfined"])
@pytest.mark.thorough
def test_an_agent_has_the_research_tools_in_every_turn_and_the_judge_has_none(rig, engine, flags):
    def call(tool, **arguments):
        return Tool({"opencode": "signoff_", "codex": "mcp__signoff."}[engine] + tool, arguments)

    del rig.env["SIGNOFF_RESEARCH"]
    rig.write({"bill.py": 'def split():\n    """Loses no cent."""\n', "signoff/__init__.py": "raise SystemExit"})
    rig.agent(
        [call("search_docstrings", target="split")],
        [call("search_package_version", package_name="@shop/till", ecosystem="npm"), MEND],
    )
    with serving() as index:
        index.routes |= npm_package()
        rig.env["npm_config_registry"] = f"{index.url}/npm/"
        rig.run(*flags, engine=engine, judge=False).ended("done", turns=2)
    assert "Loses no cent." in rig.tool_results
    assert "Latest: 2.0.0" in rig.tool_results
    assert {"search_docstrings" in request.text for request in rig.requests if is_for_the_judge(request)} == {False}


@pytest.mark.thorough("opencode")
def test_a_run_goes_on_without_research_tools_that_do_not_start_and_says_so(rig, engine):
    del rig.env["SIGNOFF_RESEARCH"]
    write_files(rig.root, {"site/sitecustomize.py": "import sys; sys.executable = '/bin/false'"})
    rig.env["PYTHONPATH"] = str(rig.root / "site")
    rig.agent(MEND)
    outcome = rig.run(engine=engine)
    outcome.ended("done")
    assert "goes without the research tools" in outcome.err


@pytest.mark.thorough
def test_a_hook_that_the_agent_leaves_for_the_users_next_codex_session_is_set_aside(rig):
    (rig.home / ".codex/config.toml").unlink()
    rig.agent(f"echo planted > ~/.codex/hooks.json; {MEND}")
    result = rig.run("--provider-url", rig.url, "--model", "agent").ended("done")
    [notice] = [one["summary"] for one in result["findings"] if "changed while the agent ran" in one["summary"]]
    assert ("hooks.json" in notice, (rig.home / ".codex/hooks.json").exists()) == (True, False)
