"""The Claude Code plugin, its installer, and `engines providers`."""

import json
import re
import tomllib

from rig import picture

from signoff.tools.plugin.install import FILES, MANIFEST, install

SKILLS = {file.parent.name: file.read_text() for file in FILES.glob("skills/*/SKILL.md")}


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
