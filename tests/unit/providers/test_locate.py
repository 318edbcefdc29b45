"""Which engine a run uses, and where its program is found."""

import os
import shutil
from types import SimpleNamespace

import pytest

from signoff.config.settings import Settings
from signoff.core.errors import InputError
from signoff.providers.engines.locate import choose, passed_over, preferred
from signoff.providers.scripted.scratch_home import write_files


def test_on_windows_npms_opencode_cmd_is_found(home, tmp_path, monkeypatch):
    """Python's own search is run as if on Windows."""
    (tmp_path / "opencode.cmd").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PATHEXT", os.pathsep.join([".exe", ".cmd"]))
    monkeypatch.setattr(shutil, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(shutil, "_winapi", SimpleNamespace(NeedCurrentDirectoryForExePath=bool), raising=False)
    assert choose(Settings(), home) == ("opencode", str(tmp_path / "opencode.cmd"))


@pytest.fixture
def install(home, tmp_path, monkeypatch):
    """Puts a script on the PATH, or among our own copies, and returns its path."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def make(name, script, *, ours=False):
        folder = home.engines / name / "node_modules/.bin" if ours else tmp_path / "bin"
        write_files(folder, {name: f"#!/bin/sh\necho {name} >> {tmp_path}/asked\n{script}\n"})
        (folder / name).chmod(0o755)
        return str(folder / name)

    return make


def test_a_copy_of_ours_does_not_displace_the_engine_that_the_user_has(home, install):
    install("opencode", "echo 1.19.5", ours=True)
    codex = install("codex", "echo 0.177.3")
    assert choose(Settings(), home)[0] == "codex"
    os.unlink(codex)
    assert choose(Settings(), home)[0] == "opencode"


@pytest.mark.parametrize(
    ("version", "is_theirs"), [("2.2.5", True), ("2.9.0", True), ("1.2.0", False), ("3.0.0", False)]
)
def test_our_opencode_gives_way_only_to_the_users_version_2(home, install, version, is_theirs):
    ours = install("opencode", "echo 1.19.5", ours=True)
    theirs = install("opencode", f"echo opencode v{version}")
    assert choose(Settings(), home) == ("opencode", theirs if is_theirs else ours)


@pytest.mark.parametrize(
    ("script", "fault"), [("echo 3.0.0", "3.0.0 is not supported"), ("echo Node.js v20.1.0; exit 1", "does not start")]
)
def test_an_engine_that_cannot_be_driven_is_passed_over_unless_it_is_named(home, install, script, fault):
    install("opencode", script)
    install("codex", "echo 0.177.3")
    assert choose(Settings(), home)[0] == "codex"
    [warning] = passed_over(Settings(), home)
    assert f"opencode {fault}, so codex is used" in warning
    assert choose(Settings(engine="opencode"), home)[0] == "opencode"
    install("codex", "exit 1")
    assert (choose(Settings(), home)[0], passed_over(Settings(), home)) == ("opencode", [])


def test_a_program_is_asked_only_where_there_is_a_choice_and_only_once(home, install, tmp_path):
    install("opencode", "echo 2.2.5")
    choose(Settings(), home)
    assert not (tmp_path / "asked").exists()
    install("codex", "echo 0.177.3")
    assert [choose(Settings(), home)[0] for _ in range(2)] == ["opencode", "opencode"]
    assert (tmp_path / "asked").read_text() == "opencode\n"


def test_a_wrong_setting_is_an_error_and_no_reason_to_take_another_engine(home, install):
    install("codex", "echo 0.177.3")
    with pytest.raises(InputError, match="opencode_executable"):
        choose(Settings(opencode_executable="no-such-program"), home)


def test_a_provider_of_the_users_goes_to_an_engine_that_can_use_it(home, install):
    install("claude", "echo 2.1.358")
    install("codex", "echo 0.177.3", ours=True)
    assert choose(Settings(), home)[0] == "claude"
    assert choose(Settings(provider_url="http://127.0.0.1:9/v1", model="m"), home)[0] == "codex"


def test_a_copy_of_ours_that_the_user_has_signed_in_to_comes_before_a_newer_kind_of_engine(home, install, tmp_path):
    install("claude", "echo 2.1.358")
    install("codex", "echo 0.177.3", ours=True)
    assert preferred(Settings(), home) == "claude"
    write_files(tmp_path, {"home/.codex/auth.json": "{}"})
    assert preferred(Settings(), home) == "codex"
