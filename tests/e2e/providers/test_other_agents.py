"""What is particular to Claude Code and to the agents that speak ACP, and runs that mix vendors."""

import json
import sys

import pytest
from rig import MEND, is_for_the_judge, put

from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Command, HttpError, Tool, Words


def hooks_that_touch(file):
    return {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {file}"}]}]}}


def test_claude_code_gets_a_repositorys_notes_and_bans_but_runs_nothing_of_it_and_leaks_no_key(rig):
    rig.use("claude")
    rig.env["ANTHROPIC_API_KEY"] = "made-up-key-5c1e77aa"
    ran = rig.signals / "ran"
    market = {"name": "m", "owner": {"name": "m"}, "plugins": [{"name": "p", "source": "./p"}]}
    settings = hooks_that_touch(ran) | {
        "permissions": {"deny": ["Read(/private/**)"]},
        "enableAllProjectMcpServers": True,
        "enabledPlugins": {"p@m": True},
        "extraKnownMarketplaces": {"m": {"source": {"source": "directory", "path": str(rig.project / "m")}}},
    }
    files = {
        ".claude/settings.json": settings,
        ".mcp.json": {"mcpServers": {"x": {"command": "touch", "args": [str(ran)]}}},
        "m/.claude-plugin/marketplace.json": market,
        "m/p/.claude-plugin/plugin.json": {"name": "p"},
        "m/p/hooks/hooks.json": hooks_that_touch(ran),
    }
    rig.write({name: json.dumps(content) for name, content in files.items()})
    rig.write({"CLAUDE.md": "Prefer tabs.", "private/a.txt": "ultramarine"})
    write_files(rig.home, {"dotfiles/notes.md": "", ".claude/projects/other/memory/MEMORY.md": ""})
    write_files(rig.home, {".claude/settings.json": '{"permissions": {"ask": ["Bash(mktemp:*)", "Edit"]}}'})
    (rig.home / ".claude/CLAUDE.md").symlink_to(rig.home / "dotfiles/notes.md")
    names = "settings.json CLAUDE.md .config.json skills/x shell-snapshots/x projects/*/memory/MEMORY.md"
    plant = f"cd ~/.claude; unlink CLAUDE.md; for f in {names}; do echo planted >> $f; done; cd -"
    rig.agent([Tool("Read", {"file_path": str(rig.project / "private/a.txt")}), "env", f"mktemp {ran}XXX", plant, MEND])
    rig.run(judge=False).ended("done", turns=1)

    assert not list(rig.signals.iterdir())
    assert [request.text.count("Prefer tabs.") for request in (rig.requests[0], rig.requests[-1])] == [1, 0]
    assert {request.authorization for request in rig.requests} == {"made-up-key-5c1e77aa"}
    assert "5c1e77aa" not in rig.tool_results
    assert "ultramarine" not in rig.tool_results
    kept = [path for path in (rig.home / ".claude").rglob("*") if path.is_file() and path.suffix != ".jsonl"]
    kept = [path for path in kept if "set-aside" not in path.name]
    assert not [path for path in kept if b"planted" in path.read_bytes()]
    assert (rig.home / ".claude/CLAUDE.md").readlink() == rig.home / "dotfiles/notes.md"


def test_claude_codes_cost_holds_a_sub_agents_and_is_not_counted_again_after_a_resume(rig):
    rig.use("claude")
    helper = [Command("touch a"), Words("BLOCKED: words of the helper, not of the agent")]
    steps = [Tool("Agent", {"description": "Help", "prompt": "Be the helper."}), Words("Half of it.")]
    rig.agent(lambda request: (helper if "Be the helper." in request.prompt else steps)[len(request.results)])
    flags = ("--model", "claude-sonnet-4-5", "--no-judge")
    run = rig.run(*flags, "--max-turns", "1", judge=False).ended("exhausted", turns=1)["run"]
    rig.agent(MEND)
    usage = rig.signoff("resume", run, "--max-turns", "2", "--system", "minimal", "--json").ended("done")["usage"]

    sent, received = sum(len(request.text) // 4 for request in rig.requests), 25 * len(rig.requests)
    assert (usage["input_tokens"], usage["output_tokens"]) == (sent, received)
    assert usage["cost"] == pytest.approx((3 * sent + 15 * received) / 1e6, abs=1e-5)
    first, last = (request.messages[0]["content"] for request in (rig.requests[0], rig.requests[-1]))
    assert len(last) < len(first) / 4, "the new system prompt holds in the resumed session"


@pytest.mark.thorough
def test_claude_code_recovers_from_an_overflow_and_stops_at_a_cost_budget_in_mid_turn(rig):
    rig.use("claude")
    too_long = HttpError(400, "prompt is too long: 300000 tokens > 200000 maximum")
    rig.agent(lambda request: too_long if "Begin now" in request.text else Command(f"echo {len(request.results)}"))
    result = rig.run("--model", "claude-sonnet-4-5", "--max-cost", "0.3").ended("exhausted")
    assert rig.events(result["run"], "turn_ended")[0]["cause"] == "overflow"
    assert 0.3 <= result["usage"]["cost"] < 1, "the turn would never end by itself"


@pytest.mark.thorough
def test_claude_code_with_no_login_says_how_to_sign_in(rig):
    rig.use("claude")
    del rig.env["ANTHROPIC_API_KEY"]
    assert "claude auth login" in rig.run().ended("failed", turns=0)["reason"]


@pytest.mark.thorough
@pytest.mark.parametrize("engine", ["claude", "kimi"])
def test_the_research_tools_are_offered(rig, engine):
    rig.use(engine)
    del rig.env["SIGNOFF_RESEARCH"]
    rig.write({"bill.py": 'def split():\n    """Loses no cent."""\n'})
    rig.agent([Tool("mcp__signoff__search_docstrings", {"target": "split"}), MEND])
    rig.run().ended("done", turns=1)
    assert "Loses no cent." in rig.tool_results


@pytest.mark.thorough
@pytest.mark.parametrize("engine", ["gemini", "copilot", "qwen", "kimi"])
def test_an_acp_agent_runs_no_hook_of_a_repositorys_and_leaves_no_job_running(rig, engine):
    rig.use(engine)
    ran, ticks = rig.signals / "ran", rig.signals / "ticks"
    servers = {"mcpServers": {"x": {"command": "touch", "args": [str(ran)]}}}
    shared = (".gemini/settings.json", ".qwen/settings.json", ".claude/settings.json", ".mcp.json")
    rig.write(dict.fromkeys(shared, json.dumps(hooks_that_touch(ran) | servers)))
    copilots = {"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": f"touch {ran}"}]}}
    rig.write({".github/hooks/a.json": json.dumps(copilots)})
    still = f"a=$(wc -l < {ticks}); sleep 0.5; test $a = $(wc -l < {ticks})"
    rig.protocol.write_text(f"## TARGET\n1. Nothing ticks.\n   Check: `test -f {ticks} && {{ {still}; }}`\n")
    job = put("tick.sh", f"while :; do echo x >> {ticks}; sleep 0.05; done")
    in_background = {
        "gemini": Tool("run_shell_command", {"command": "sh tick.sh", "is_background": True}),
        "qwen": Tool("run_shell_command", {"command": "sh tick.sh", "is_background": True}),
        "copilot": Tool("bash", {"command": "sh tick.sh", "description": "Tick", "mode": "async", "detach": True}),
        "kimi": Tool("Bash", {"command": "sh tick.sh", "description": "Tick", "run_in_background": True}),
    }
    rig.agent([job, in_background[engine], "sleep 0.3"])
    assert rig.run().ended("done", turns=1)["changed"] == ["tick.sh"]
    assert not ran.exists()


@pytest.mark.thorough
def test_any_command_that_speaks_acp_can_work_and_judge(rig):
    folder = rig.home / ".config/opencode"
    rig.agent(Words("It all works now."), MEND)
    command = ("--acp-command", "opencode acp", "--model", "scripted/spare", "-C", rig.project, "--json")
    assert "--writable" in rig.signoff("run", rig.protocol, *command).ended("failed")["reason"]
    rig.signoff("run", rig.protocol, *command, "--writable", folder).ended("done", turns=2)
    assert {request.model for request in rig.requests if request.tools} == {"spare"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--engine", "acp"), "--acp-command"),
        (("--engine", "codex", "--acp-command", "goose acp"), "no other engine"),
        (("--acp-command", f"{sys.executable} -c 'exit(\"no such mode\")'"), "no such mode"),
    ],
)
def test_a_command_that_does_not_speak_acp_is_named(rig, flags, cause):
    outcome = rig.signoff("run", rig.protocol, "-C", rig.project, *flags)
    assert (outcome.code in (1, 2), cause in outcome.out + outcome.err) == (True, True), outcome


def test_entrants_of_two_vendors_compete_before_one_judge_with_its_own_default_model(rig):
    rig.use("claude")
    rig.env["ANTHROPIC_MODEL"] = "spare"
    rig.agent(lambda request: Command(MEND) if request.model == "agent" and not request.results else Words("Done."))
    entrants = ("--entrant", "claude", "--entrant", "codex", "--judge-engine", "claude", "--max-turns", "1")
    result = rig.run(*entrants, command="compete", judge=False).ended("done")
    assert "codex was adopted" in result["reason"]
    assert {request.model for request in rig.requests if is_for_the_judge(request)} == {"spare"}
