"""Which engine a run uses, and where its program is found."""

import os
import shutil
from types import SimpleNamespace

from signoff.config.settings import Settings
from signoff.providers.engines.locate import choose
from signoff.providers.scripted.scratch_home import write_files


def test_on_windows_npms_opencode_cmd_is_found(home, tmp_path, monkeypatch):
    """Python's own search is run as if on Windows."""
    (tmp_path / "opencode.cmd").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PATHEXT", os.pathsep.join([".exe", ".cmd"]))
    monkeypatch.setattr(shutil, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(shutil, "_winapi", SimpleNamespace(NeedCurrentDirectoryForExePath=bool), raising=False)
    assert choose(Settings(), home) == ("opencode", str(tmp_path / "opencode.cmd"))


def test_a_copy_of_ours_does_not_displace_the_engine_that_the_user_has(home, tmp_path, monkeypatch):
    for folder, name in ((home.engines / "opencode/node_modules/.bin", "opencode"), (tmp_path / "bin", "codex")):
        write_files(folder, {name: ""})
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert choose(Settings(), home)[0] == "codex"
    (tmp_path / "bin/codex").unlink()
    assert choose(Settings(), home)[0] == "opencode"
