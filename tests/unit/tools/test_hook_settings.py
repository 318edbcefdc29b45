"""`signoff hook install` and `uninstall`, on the settings files that people have."""

import codecs
import json
import shlex
import stat
from pathlib import Path

import pytest
from typer.testing import CliRunner

from signoff.core.errors import InputError
from signoff.tools.hook_settings import HOSTS, install, own_command, uninstall
from signoff.ui.cli.main import app

pytestmark = pytest.mark.usefixtures("home")
COMMAND = "'/opt/my tools/signoff' hook"
THEIR_HOOK = {"type": "command", "command": "notify-send done"}
THEIRS = {
    "model": "opus",
    "env": {"GREETING": "grüß dich"},
    "hooks": {"Stop": [{"hooks": [THEIR_HOOK]}], "PreToolUse": [{"matcher": "Bash", "hooks": [THEIR_HOOK]}]},
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "settings.json"


def commands(file, event):
    return [hook["command"] for group in json.loads(file.read_bytes())["hooks"][event] for hook in group["hooks"]]


@pytest.mark.parametrize(
    "original",
    [
        (json.dumps(THEIRS, indent=2, ensure_ascii=False) + "\n").encode(),
        (json.dumps(THEIRS, indent="\t", ensure_ascii=False) + "\n").encode(),
        codecs.BOM_UTF8 + (json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n").replace("\n", "\r\n").encode(),
    ],
    ids=["plain", "tabs", "windows"],
)
def test_an_install_and_an_uninstall_leave_the_file_as_it_was(file, original):
    file.write_bytes(original)
    assert install(file, COMMAND)
    assert commands(file, "Stop") == ["notify-send done", COMMAND]
    assert commands(file, "UserPromptSubmit") == [COMMAND]
    assert uninstall(file)
    assert file.read_bytes() == original


def test_a_second_install_changes_nothing_and_one_from_another_place_replaces_the_first(file):
    install(file, COMMAND)
    assert not install(file, COMMAND)
    assert install(file, "C:/Tools/signoff.exe hook")
    assert commands(file, "Stop") == ["C:/Tools/signoff.exe hook"]


def test_an_uninstall_leaves_hooks_that_only_resemble_ours(file):
    similar = ["make lint && signoff hook", "not-signoff hook", "signoff list", "echo 'unclosed"]
    hooks = [{"type": "command", "command": command} for command in (*similar, "signoff hook")]
    file.write_text(json.dumps({"hooks": {"Stop": [{"hooks": hooks}]}}))
    assert uninstall(file)
    assert commands(file, "Stop") == similar
    assert not uninstall(file)


def test_a_linked_file_stays_a_link_and_keeps_its_mode(file, tmp_path):
    real = tmp_path / "dotfiles.json"
    real.write_text("")
    real.chmod(0o600)
    file.symlink_to(real.name)
    install(file, COMMAND)
    assert file.is_symlink()
    assert (commands(real, "Stop"), stat.S_IMODE(real.stat().st_mode)) == ([COMMAND], 0o600)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"model": "opus",}', "not valid JSON.*line 1"),
        ('{"env": {}, "env": {}}', "is there twice"),
        ("[]", "one JSON object"),
        ('{"hooks": []}', "`hooks` must be an object"),
        ('{"hooks": {"Stop": [{"hooks": "x"}]}}', "`hooks.Stop` must be a list"),
    ],
)
def test_a_broken_file_is_refused_and_left_alone(file, text, complaint):
    file.write_text(text)
    for change in (lambda: install(file, COMMAND), lambda: uninstall(file)):
        with pytest.raises(InputError, match=complaint):
            change()
    assert file.read_text() == text


def test_the_command_names_the_program_by_its_whole_path(tmp_path, monkeypatch):
    program = tmp_path / "it's a $folder/signoff"
    program.parent.mkdir()
    program.touch(0o755)
    monkeypatch.setattr("sys.argv", [str(program)])
    assert shlex.split(own_command()) == [str(program), "hook"]


@pytest.mark.parametrize("agent", HOSTS)
def test_the_agents_own_variable_moves_the_file(agent, tmp_path, monkeypatch):
    monkeypatch.setenv(HOSTS[agent].variable, str(tmp_path / "moved"))
    shown = CliRunner().invoke(app, ["hook", "install", agent], catch_exceptions=False).stdout
    [written] = (tmp_path / "moved").iterdir()
    assert Path(shlex.split(commands(written, "Stop")[0])[0]).is_file()
    assert ("/hooks, and trust" in shown) == (agent == "codex")


def test_the_user_hears_that_hooks_are_switched_off(file, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(file.parent))
    file.write_text('{"disableAllHooks": true}')
    assert "disableAllHooks" in CliRunner().invoke(app, ["hook", "install", "claude"], catch_exceptions=False).stdout
