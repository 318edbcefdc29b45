"""The plugin's files, and the installer's care for what is in its way."""

import json
import re

import pytest
import typer.main
from rig import REPOSITORY, picture

from signoff import __version__
from signoff.core.errors import InputError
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


@pytest.fixture(scope="module")
def command_line():
    return typer.main.get_command(app)


@pytest.mark.parametrize("skill", sorted(COMMANDS))
def test_every_command_and_flag_that_a_skill_names_exists(command_line, skill):
    lines = re.findall(r"(?:`|Bash\()signoff ([^`)]+)", SKILLS[skill])
    assert lines
    every_flag = set()
    for line in lines:
        command, words = command_line, line.split()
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
