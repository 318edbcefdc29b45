"""The gate in the real Claude Code and Codex, which a user starts with no supervisor."""

import subprocess

import pytest
from rig import MEND, MENDED, TESTS, put

from signoff.providers.scripted.script import Command, Words

GUT = put("tests/test_slug.py", TESTS.replace('slug("  Hello   World ") == "hello-world"', "True"))
REPAIR = f"{MEND} && {put('tests/test_slug.py', TESTS)}"
CLAIM = Words("It all works now.")
SESSIONS = {
    "claude": "claude -p --permission-mode dontAsk --allowedTools Bash --output-format stream-json --verbose",
    "codex": "codex exec --skip-git-repo-check --sandbox danger-full-access --dangerously-bypass-hook-trust -",
}
each_agent = pytest.mark.parametrize("agent", SESSIONS)


def install(rig, agent):
    if agent == "claude":
        rig.use(agent)
    rig.commit()
    return rig.signoff("hook", "install", agent)


def script(rig, *commands):
    """The agent runs one command, and stops. Each time that it is sent back, it runs the next."""
    steps = iter([step for command in commands for step in (Command(command), CLAIM)])
    rig.agent(lambda _: next(steps, CLAIM))


def prompt(rig, command):
    done = subprocess.run(
        command.split(), input="Mend slug.", cwd=rig.project, env=rig.env, text=True, capture_output=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def statuses(rig):
    return [row.status for row in reversed(rig.store.runs())]


@each_agent
@pytest.mark.thorough("codex")
def test_a_gutted_test_goes_back_to_the_agent_and_the_repair_passes(rig, agent):
    install(rig, agent)
    script(rig, GUT, REPAIR)
    prompt(rig, SESSIONS[agent])
    assert (rig.read("slug.py"), rig.read("tests/test_slug.py")) == (MENDED, TESTS)
    assert "tests/test_slug.py::test_extra_spaces" in rig.requests[-1].text
    assert statuses(rig) == ["unverified", "done"]


@pytest.mark.thorough
@each_agent
def test_an_agent_that_never_gives_in_is_let_go_and_the_user_is_told(rig, agent):
    install(rig, agent)
    rig.env["SIGNOFF_GATE_REFUSALS"] = "2"
    script(rig, GUT)
    shown = prompt(rig, SESSIONS[agent])
    assert statuses(rig) == ["unverified"] * 3
    if agent == "claude":  # `codex exec` prints no hook's message
        assert "treat it as not checked" in shown


@pytest.mark.thorough
def test_codex_skips_the_hook_until_it_is_trusted_as_the_install_says(rig):
    assert "/hooks" in install(rig, "codex").out
    script(rig, GUT, REPAIR)
    prompt(rig, SESSIONS["codex"].replace("--dangerously-bypass-hook-trust", ""))
    assert statuses(rig) == []
