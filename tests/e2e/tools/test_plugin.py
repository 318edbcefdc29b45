"""The Claude Code plugin, its installer, and `engines providers`."""

import json
import re
import tomllib
from datetime import date

import pytest
import typer.main
from rig import REPOSITORY, picture

from signoff import __version__
from signoff.core.errors import InputError
from signoff.providers.models.prices import Price, list_price
from signoff.supervisor.setup.model_offers import ModelOffer, suggest
from signoff.tools.plugin.install import FILES, MANIFEST, install, plugin_name
from signoff.ui.cli.main import app

SKILLS = {file.parent.name: file.read_text() for file in FILES.glob("skills/*/SKILL.md")}
COMMANDS = {"swarm", "plan", "setup", "providers", "status", "resume", "cancel"}


def test_the_marketplace_points_to_the_plugin_of_this_version():
    (entry,) = json.loads((REPOSITORY / ".claude-plugin/marketplace.json").read_text())["plugins"]
    manifest = json.loads((REPOSITORY / entry["source"] / MANIFEST).read_text())
    assert (manifest["name"], manifest["version"]) == (entry["name"], __version__)
    assert set(SKILLS) == COMMANDS
    assert set(re.findall(r"/signoff:(\w+)", "".join(SKILLS.values()))) <= COMMANDS


@pytest.mark.parametrize("skill", sorted(COMMANDS))
def test_every_command_and_flag_that_a_skill_names_exists(skill):
    lines = re.findall(r"(?:`|Bash\()signoff ([^`)]+)", SKILLS[skill])
    assert lines
    every_flag = set()
    for line in lines:
        command, words = typer.main.get_command(app), line.split()
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            assert words[0] in command.commands, f"signoff {line}"
            command = command.commands[words.pop(0)]
        flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        assert {word for word in words if word.startswith("-")} <= flags, f"signoff {line}"
        every_flag |= flags
    assert set(re.findall(r"`(--[\w-]+)", SKILLS[skill])) <= every_flag


def test_no_skill_runs_a_shell_line_by_itself_or_may_spend_or_approve_unasked():
    harmless = r"Bash\(signoff (--version|doctor|(plan --plan|list|show|diff|wait|cancel|engines providers) \*)\)"
    for name, text in SKILLS.items():
        assert not re.search(r"!`|```!|\$ARGUMENTS|\$\d", text), name
        header = dict(line.split(": ", 1) for line in text.split("---\n")[1].splitlines())
        assert all(re.fullmatch(harmless, rule) for rule in header["allowed-tools"].split(", ")), name
        # Other skills call these two, which a skill that is for the user alone would not allow.
        assert (header.get("disable-model-invocation") == "true") == (name not in ("plan", "status"))


def test_the_installer_refuses_to_overwrite_and_with_force_loses_nothing(rig):
    folder = rig.home / ".claude/skills/signoff"
    assert rig.signoff("plugin", "install").code == 0
    assert picture(folder).keys() == picture(FILES).keys()
    assert not install(folder.parent, "signoff", force=False).changed
    swarm = folder / "skills/swarm/SKILL.md"
    swarm.write_text("My first edit")
    (folder / "notes.txt").write_text("Mine")
    before = picture(folder)
    refused = rig.signoff("plugin", "install")
    assert (refused.code, picture(folder)) == (2, before)
    assert "--force" in refused.err
    assert "SKILL.md.1.bak" in rig.signoff("plugin", "install", "--force").out
    swarm.write_text("My second edit")
    install(folder.parent, "signoff", force=True)
    assert swarm.read_text() == SKILLS["swarm"]
    assert [file.read_text() for file in sorted(folder.rglob("*.bak"))] == ["My first edit", "My second edit"]
    assert (folder / "notes.txt").read_text() == "Mine"


def test_a_suffix_renames_the_plugin_and_its_references_but_not_the_program(rig):
    rig.env["CLAUDE_CONFIG_DIR"] = str(rig.root / "config")
    assert "/signoff-dev:setup" in rig.signoff("plugin", "install", "--name-suffix", "dev").out
    rig.signoff("plugin", "install", "--name-suffix=-dev", "--dir", "elsewhere")
    folder = rig.root / "config/skills/signoff-dev"
    assert picture(folder) == picture(rig.root / "elsewhere/signoff-dev")
    assert json.loads((folder / MANIFEST).read_text())["name"] == "signoff-dev"
    swarm = (folder / "skills/swarm/SKILL.md").read_text()
    assert ("/signoff:" in swarm, "/signoff-dev:plan" in swarm, "`signoff swarm " in swarm) == (False, True, True)
    assert not (rig.home / ".claude").exists()


@pytest.mark.parametrize("suffix", ["", "../x", "a b", "Dev", "a--b", "a-", "a\n", "a" * 41])
def test_a_bad_suffix_is_refused(suffix):
    with pytest.raises(InputError, match="--name-suffix"):
        plugin_name(suffix)


def test_what_the_user_has_in_the_way_survives(tmp_path):
    folder = tmp_path / "signoff"
    folder.mkdir()
    (folder / "SKILL.md").write_text("A skill of my own")
    with pytest.raises(InputError, match="--force"):
        install(tmp_path, "signoff", force=False)
    (folder / ".claude-plugin").write_text("A file")
    before = picture(tmp_path)
    with pytest.raises(InputError, match="not a folder"):
        install(tmp_path, "signoff", force=True)
    assert picture(tmp_path) == before
    (folder / ".claude-plugin").unlink()
    (folder / ".claude-plugin").mkdir()
    (folder / MANIFEST).symlink_to(folder / "SKILL.md")
    (backup,) = install(tmp_path, "signoff", force=True).backups
    assert (backup.is_symlink(), backup.read_text()) == (True, "A skill of my own")


def test_providers_takes_opencodes_prices_then_list_prices_and_leaves_the_rest_unknown(rig):
    file = rig.home / ".config/opencode/opencode.json"
    config = json.loads(file.read_text())
    config["provider"]["scripted"]["models"] |= {
        "large": {"cost": {"input": 20, "output": 90}, "release_date": "2030-01-01"},
        "old": {"cost": {"input": 150, "output": 600}, "release_date": "2028-01-01"},
        "small": {"cost": {"input": 0.1, "output": 0.4}},
        "toolless": {"cost": {"input": 0.01, "output": 0.01}, "tool_call": False},
        "claude-sonnet-4-5": {},
    }
    file.write_text(json.dumps(config))
    result = rig.signoff("engines", "providers", "opencode", "--json", cwd=rig.project).json
    (group,) = result["providers"]
    prices = {entry["model"]: entry["price"] for entry in group["models"]}
    assert group["provider"] == "scripted"
    assert prices["scripted/small"] == {"input": 0.1, "output": 0.4, "source": "engine"}
    assert prices["scripted/claude-sonnet-4-5"] == {"input": 3, "output": 15, "source": "list"}
    assert prices["scripted/agent"] is None
    chosen = {"engine": "opencode", "planner_model": "scripted/large", "worker_model": "scripted/small"}
    assert tomllib.loads("\n".join(result["settings"])) == chosen
    assert not rig.requests


def test_providers_with_no_price_suggests_the_default_of_the_engine_in_the_settings(rig):
    rig.env["SIGNOFF_ENGINE"] = "codex"
    out = rig.signoff("engines", "providers", cwd=rig.project).out
    assert re.search(r"agent +unknown +unknown +default", out)
    assert 'worker_model = "agent"' in out
    assert rig.signoff("engines", "providers", "nonesuch").code == 2


def test_a_suggestion_keeps_to_the_default_provider_and_prefers_the_newer():
    def offer(model, price, day=1):
        return ModelOffer(model, model[0], model == "b/mine", Price(price, price, "list"), released=date(2030, 1, day))

    chosen = suggest([offer("a/cheap", 0.1), offer("b/mine", 5), offer("b/new", 5, day=2), offer("b/small", 1)])
    assert (chosen.planner, chosen.worker) == ("b/new", "b/small")
    assert suggest([]).worker is suggest([ModelOffer("x", "host", False, None)]).worker is None


def test_a_model_that_is_not_billed_by_the_token_is_not_called_free():
    assert list_price("whisper-1") is None
