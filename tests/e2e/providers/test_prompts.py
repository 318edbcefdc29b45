"""The prompt library, and what the real engines send with each choice."""

import pytest
from rig import ENGINE_BINS, MEND, finish, wait_until

from signoff.config.layers import load_settings
from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Command, HttpError, Words
from signoff.providers.system_prompts import Library

MINE = 'Be "terse" {env:HOME} {file:/etc/hostname} {{ 6*7 }} \\n $& é'
OWN = {"opencode": "You are opencode", "codex": "running in the Codex CLI"}
CODEX = str(ENGINE_BINS[1] / "codex")


def system_of(request):
    content = request.messages[0]["content"]
    return content if isinstance(content, str) else content[0]["text"]


@pytest.mark.thorough("opencode")
@pytest.mark.thorough
def test_a_choice_survives_a_backup_model_and_a_resume_and_can_be_changed_in_mid_run(rig, engine):
    def agent(request):
        if request.model == "agent":
            return HttpError(429, "No quota.", {"Retry-After": "3600"}, "usage_limit_reached")
        if request.results:
            return Words("Done.")
        turns.append(request)
        wait_until(lambda: len(turns) != 2 or (rig.root / "chosen").exists())
        return Command(MEND if len(turns) == 3 else f"touch {len(turns)}")

    turns = []
    write_files(rig.home / "signoff/prompts", {"My Style.md": f"\ufeff{MINE}\r\n"})
    rig.judge_by_the_copy()
    rig.agent(agent)
    first = rig.run("--system", "my style", "--model-backup", "spare", "--max-turns", 1, engine=engine)
    run = first.ended("exhausted")["run"]
    assert "My Style (your choice)" in first.err
    resumed = rig.spawn("resume", run, "--max-turns", 3, "--json")
    wait_until(lambda: len(turns) == 2)
    assert "next turn" in rig.signoff("prompts", "use", "default", run).out
    (rig.root / "chosen").touch()
    finish(resumed).ended("done", turns=3)
    assert [system_of(turn).startswith(MINE) for turn in turns] == [True, True, False]
    assert [OWN[engine] in turn.text for turn in turns] == [False, False, True]
    assert "System prompt: default (your choice)" in rig.report(run)
    assert all(MINE not in system_of(request) for request in rig.judged)


@pytest.mark.thorough("opencode")
def test_none_removes_the_engines_prompt(rig, engine):
    rig.agent(MEND)
    rig.run("--system", "none", engine=engine).ended("done")
    assert OWN[engine] not in rig.requests[0].text


@pytest.mark.thorough
def test_a_gpt_model_on_opencode_gets_the_prompt_of_the_installed_codex(rig):
    listed = {prompt["name"]: prompt["source"] for prompt in rig.signoff("prompts", "--json").json}
    assert listed.items() >= {"codex_gpt-5.5": "codex", "unattended": "preset", "opencode": "engine"}.items()
    rig.agent(MEND)
    rig.run("--provider-url", rig.url, "--model", "gpt-5.5", engine="opencode").ended("done")
    assert system_of(rig.requests[0]).startswith(rig.signoff("prompts", "show", "codex_gpt-5.5").out.strip())


@pytest.mark.parametrize(
    ("model", "engine", "name"),
    [
        ("acme/gpt-5.5", "opencode", "none"),
        ("other/Qwen3-Coder:30b", "opencode", "stepwise"),
        ("other/qwen2.5", "codex", "minimal"),
        ("openrouter/moonshot/kimi-k2.5", "opencode", "stepwise"),
        ("openai/gpt-5.5-mini", "opencode", "codex_gpt-5.5"),
        ("openai/gpt-5.6", "opencode", "codex_gpt-5.6-sol"),
        ("openai/gpt-5.5", "codex", "unattended"),
        ("openai/gpt-4o", "opencode", "unattended"),
        ("other/qwenish", "opencode", "unattended"),
    ],
)
def test_defaults_go_by_provider_and_model_then_model_then_family(home, model, engine, name):
    table = (
        '"acme/gpt-5.5" = "none"\nqwen = "minimal"\nqwen3 = "stepwise"\nkimi-k2.5 = "stepwise"\ndefault = "unattended"'
    )
    home.settings_file.write_text(f"[system_defaults]\n{table}")
    library = Library(home, load_settings(home, None, {"codex_executable": CODEX})[0])
    assert library.system("auto", engine, model).name == name
    assert library.system("default", engine, model).text is None
