"""What `--help` shows, and how a command is found and started."""

import re
import shlex

import pytest
from typer.testing import CliRunner

from signoff.ui.cli.commands import COMMANDS, EVERYDAY
from signoff.ui.cli.main import app, load_command

pytestmark = pytest.mark.usefixtures("home")


def help_of(*words):
    result = CliRunner().invoke(app, [*words, "--help"], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_the_everyday_commands_come_first():
    first_section = help_of().split("\n\n")[2]
    assert first_section.startswith("Everyday commands:\n")
    assert {"run", "diff", "undo"} <= set(re.findall(r"^  (\w+)", first_section, re.MULTILINE))


@pytest.mark.parametrize("name", COMMANDS)
def test_no_help_shows_a_python_type(name):
    pages = [help_of(name)]
    pages += [help_of(name, subcommand) for subcommand in getattr(load_command(name), "commands", ())]
    assert re.findall(r"<\w+>", "".join(pages)) == []


@pytest.mark.parametrize("name", [entry.name for entry in EVERYDAY])
def test_an_everyday_command_has_an_example_in_both_helps(name):
    assert f"$ signoff {name}" in help_of()
    assert f"$ signoff {name}" in help_of(name)


@pytest.mark.parametrize("example", [example for entry in COMMANDS.values() for example in entry.examples])
def test_each_example_parses(example):
    _, name, *arguments = shlex.split(example)
    assert load_command(name).make_context(name, arguments).args == []


def test_a_misspelt_command_gets_a_suggestion():
    result = CliRunner().invoke(app, ["resum"])
    assert result.exit_code == 2
    assert "Did you mean 'resume'?" in result.stderr


def test_unfinished_merges_are_settled_before_a_command(home, monkeypatch):
    settled = []
    monkeypatch.setattr("signoff.supervisor.folder_writes.settle_all", settled.append)
    home.merges.mkdir()
    (home.merges / "unfinished.json").write_text("{}")
    CliRunner().invoke(app, ["list"], catch_exceptions=False)
    assert settled == [home]
