"""Reading an engine's version quickly, judging it, and installing the tested one."""

import json
import os

import pytest

from signoff.config.settings import Settings
from signoff.providers.engines import engine_spec, versions
from signoff.providers.engines.base import EngineError
from signoff.providers.engines.installers import install_tested
from signoff.providers.engines.versions import check_version, version_of
from signoff.providers.scripted.scratch_home import write_files

OPENCODE = engine_spec("opencode")


def script(file, text):
    write_files(file.parent, {file.name: f"#!/bin/sh\n{text}\n"})
    file.chmod(0o755)
    return str(file)


@pytest.fixture
def large_programs(monkeypatch):
    """Any file counts as a whole program."""
    monkeypatch.setattr(versions, "_SMALLEST_PROGRAM", 0)


def test_a_program_is_asked_once_and_again_when_it_is_replaced(home, tmp_path, large_programs):
    for version in ("1.19.5", "2.2.5"):
        program = script(tmp_path / "opencode", f"echo asked >> {tmp_path}/calls; echo opencode v{version}")
        for _ in range(2):
            versions._ask_once.cache_clear()  # as in a new process
            assert version_of(program) == version
    assert (tmp_path / "calls").read_text().split() == ["asked", "asked"]


def test_a_version_managers_shim_is_asked_under_the_programs_name(home, tmp_path, large_programs):
    (tmp_path / "opencode").symlink_to(script(tmp_path / "manager", "case $0 in *opencode) echo 2.2.5; esac"))
    assert version_of(str(tmp_path / "opencode")) == "2.2.5"


def test_npms_manifest_answers_for_a_whole_program_but_not_for_the_stub_of_a_blocked_script(tmp_path, monkeypatch):
    write_files(tmp_path, {"package.json": json.dumps({"version": "2.2.5", "bin": {"opencode": "./bin/opencode.exe"}})})
    program = script(tmp_path / "bin/opencode.exe", "exit 1")
    assert version_of(program) == ""
    monkeypatch.setattr(versions, "_SMALLEST_PROGRAM", 0)
    assert version_of(program) == "2.2.5"


def test_each_major_version_is_compared_with_its_own_tested_one():
    assert check_version(OPENCODE, "1.19.5") == check_version(OPENCODE, "2.2.5") == []
    assert check_version(OPENCODE, "2.3.0") == ["opencode 2.3.0 is untested. The tested version is 2.2.5."]
    assert "signoff engines install opencode" in check_version(OPENCODE, "1.2.0")[0]
    with pytest.raises(EngineError, match=r"3\.0\.0 is not supported"):
        check_version(OPENCODE, "3.0.0")


@pytest.mark.parametrize("starts", [True, False])
def test_the_installer_allows_the_packages_own_script_and_names_a_node_that_is_too_old(
    home, tmp_path, monkeypatch, starts
):
    modules = tmp_path / "node_modules"
    write_files(modules, {"opencode-ai/package.json": json.dumps({"engines": {"node": ">=22.19.0"}})})
    script(modules / ".bin/opencode", "echo 1.19.5" if starts else "exit 1")
    script(tmp_path / "bin/npm", f'test $1 = install && cp "$5/package.json" {tmp_path} && cp -R {modules} "$5"')
    script(tmp_path / "bin/node", "echo v22.3.0")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    if starts:
        [said] = install_tested(OPENCODE, Settings(), home)
    else:
        with pytest.raises(EngineError) as failure:
            install_tested(OPENCODE, Settings(), home)
        said = str(failure.value)
    assert "needs Node.js 22.19.0 or newer, and the node on your PATH is 22.3.0" in said
    assert json.loads((tmp_path / "package.json").read_text())["allowScripts"] == {"opencode-ai": True}
