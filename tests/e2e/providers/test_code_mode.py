"""The real Codex with a model that calls its tools from JavaScript, as nearly all of OpenAI's do."""

import json
import re

import pytest
from rig import ENGINE_BINS, MEND, is_for_the_judge

from signoff.providers.engines.codex.catalogue import bundled_models
from signoff.providers.scripted.script import Tool, Words


@pytest.fixture
def model():
    [codex] = [folder / "codex" for folder in ENGINE_BINS if (folder / "codex").exists()]
    return next(known["slug"] for known in bundled_models(str(codex)) if known.get("tool_mode") == "code_mode_only")


def add_to_config(rig, above="", below=""):
    file = rig.home / ".codex/config.toml"
    file.write_text(f"{above}\n{file.read_text()}\n{below}\n")


def run_command(line, **options):
    return f"await tools.exec_command({json.dumps({'cmd': line, **options})})"


def until_signalled(rig):
    return f"until [ -e {rig.signals}/go ]; do sleep 0.05; done; {MEND}"


def commands_of(rig, run):
    return [call["input"] for call in rig.events(run, "tool_called") if call["tool"] == "commandExecution"]


def test_a_loop_is_cut_and_a_command_that_is_waited_for_is_not(rig, model):
    slow = until_signalled(rig)

    def wait(request):
        if not request.results:
            return Tool("exec", f'// @exec: {{"yield_time_ms": 50}}\ntext({run_command(slow, yield_time_ms=30_000)})')
        if not (cell := re.search(r"running with cell ID (\w+)", request.results[-1])):
            return Words("Mended.")
        if len(request.results) == 10:
            (rig.signals / "go").touch()
        return Tool("wait", {"cell_id": cell[1], "yield_time_ms": 50})

    rig.agent(["cat 'slug.py'"] * 4, wait)
    rig.judge_by_the_copy()
    run = rig.run("--model", model).ended("done", turns=2)["run"]
    assert [turn["outcome"] for turn in rig.events(run, "turn_ended")] == ["cut", "completed"]
    assert "cat 'slug.py'` 4 times" in rig.prompts[1]
    assert commands_of(rig, run) == [*["cat 'slug.py'"] * 4, slow]
    assert {call["tool"] for call in rig.events(run, "tool_called")} == {"commandExecution", "wait"}


def test_the_judge_has_no_tools_and_starts_no_mcp_server_of_the_users(rig, model):
    starts = rig.home / ".codex/starts"
    add_to_config(rig, below=f'[mcp_servers.mine]\ncommand = "sh"\nargs = ["-c", "pwd >> {starts}"]')
    rig.agent(MEND)
    rig.run("--model", model, judge=False).ended("done", turns=1)
    assert "exec" in rig.requests[0].tools
    assert [request.tools for request in rig.requests if is_for_the_judge(request)] == [set()]
    assert set(starts.read_text().splitlines()) == {str(rig.project)}


@pytest.mark.thorough
def test_the_judge_has_no_tools_with_a_model_that_codex_does_not_know(rig):
    rig.agent(MEND)
    rig.run(judge=False).ended("done", turns=1)
    assert [request.tools for request in rig.requests if is_for_the_judge(request)] == [set()]


@pytest.mark.thorough
def test_polls_of_a_command_that_outlives_its_script_are_no_loop(rig, model):
    def poll(request):
        if not request.results:
            return Tool("exec", f"store('id', ({run_command(until_signalled(rig), yield_time_ms=250)}).session_id)")
        if len(request.results) == 6:
            (rig.signals / "go").touch()
        if len(request.results) == 7:
            return Words("Mended.")
        return Tool("exec", "text((await tools.write_stdin({session_id: load('id'), chars: ''})).output)")

    rig.agent(poll)
    run = rig.run("--model", model).ended("done", turns=1)["run"]
    assert [turn["outcome"] for turn in rig.events(run, "turn_ended")] == ["completed"]
    assert len(commands_of(rig, run)) == 1


@pytest.mark.thorough
def test_a_script_may_repeat_a_command_and_a_script_that_keeps_failing_is_cut(rig, model):
    polls = Tool("exec", f"for (let i = 0; i < 6; i++) {run_command('cat slug.py')}")
    pauses = [Tool("clock.sleep", {"duration_ms": 10})] * 5
    rig.agent([polls, *pauses], lambda _: Tool("exec", "await tools.apply_patch('no patch')"), MEND)
    rig.judge_by_the_copy()
    run = rig.run("--model", model).ended("done", turns=3)["run"]
    assert [turn["outcome"] for turn in rig.events(run, "turn_ended")] == ["completed", "cut", "completed"]
    assert "apply_patch('no patch')` 4 times" in rig.prompts[2]


@pytest.mark.thorough
def test_a_slow_command_that_is_repeated_is_a_loop(rig, model):
    def repeat(request):
        if cell := re.search(r"running with cell ID (\w+)", "".join(request.results[-1:])):
            return Tool("wait", {"cell_id": cell[1]})
        slow = run_command("timeout 0.5 tail -f slug.py")
        return Tool("exec", f'// @exec: {{"yield_time_ms": 50}}\ntext({slow})')

    rig.agent(repeat, MEND)
    rig.judge_by_the_copy()
    rig.run("--model", model).ended("done", turns=2)
    assert "tail -f slug.py` 4 times" in rig.prompts[1]


@pytest.mark.thorough
@pytest.mark.parametrize("store", ["keyring", "auto"])
def test_a_login_in_the_hidden_keyring_is_named_with_its_remedy(rig, store):
    add_to_config(rig, f'cli_auth_credentials_store = "{store}"', "requires_openai_auth = true")
    outcome = rig.run()
    assert 'Set cli_auth_credentials_store = "file"' in outcome.err
    assert (outcome.code != 0, rig.requests) == (True, [])
