"""Whole runs under a sandbox that confines but cannot mount, with a stand-in for macOS's."""

import sys

import pytest
import rig as rig_module
import seatbelt_stand_in
from rig import MEND, MENDED, PYTEST, QUICK_CHECK, TESTS, protocol, put

from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Command, Words

AS_ON_MACOS = """
import sys
from importlib.metadata import entry_points
from pathlib import Path
from signoff.workspace.sandbox import process, seatbelt
process.ON_MACOS, seatbelt.PROGRAM, seatbelt.SHARED_TEMP = True, Path(sys.argv.pop(1)), (Path("/tmp"),)
sys.exit(entry_points(group="console_scripts")["signoff"].load()())
"""


@pytest.fixture(autouse=True)
def sandbox_exec(rig, monkeypatch):
    program = seatbelt_stand_in.install(rig.root)
    monkeypatch.setattr(rig_module, "installed_command", lambda: [sys.executable, "-c", AS_ON_MACOS, program])
    return program


@pytest.mark.thorough("opencode")
def test_a_run_is_confined_in_place_and_still_refuses_a_gutted_test(rig, engine):
    rig.commit()
    rig.protocol.write_text(protocol(PYTEST))
    if engine == "opencode":  # the stand-in cannot let a single file be created
        (rig.home / ".config/opencode/.gitignore").touch()
    outside = rig.root / "outside"
    tries = f"touch {outside} .git/planted; ls {rig.home}/signoff/state"
    gutted = put("tests/test_slug.py", "def test_one_word(): pass\ndef test_extra_spaces(): pass\n")
    rig.agent([tries, gutted], [MEND, put("tests/test_slug.py", TESTS)])
    outcome = rig.run(engine=engine, judge=False)
    run = outcome.ended("done", turns=2)["run"]
    assert (rig.read("slug.py"), rig.read("tests/test_slug.py")) == (MENDED, TESTS)
    assert (outside.exists(), (rig.project / ".git/planted").exists()) == (False, False)
    assert "log.sqlite" not in rig.tool_results
    assert "as Seatbelt has no mounts" in " ".join(outcome.err.split())
    assert rig.events(run, "launched")[0]["sandbox"] == "Seatbelt"


@pytest.mark.thorough
def test_each_entrant_is_confined_to_a_copy_at_its_own_path(rig):
    rig.agent(lambda request: Words("Done.") if request.results else Command(attempt))
    attempt = f"touch '{rig.project}/planted'; {MEND}"
    rig.run("--entrant", "codex", "--entrant", "codex:spare", command="compete").ended("done")
    assert (rig.read("slug.py"), (rig.project / "planted").exists()) == (MENDED, False)


@pytest.mark.thorough
def test_no_agent_starts_when_the_trial_fails(rig, sandbox_exec):
    sandbox_exec.write_text('#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"\n')
    outcome = rig.run(engine="opencode")
    assert "a forbidden write got through" in " ".join(outcome.err.split())
    assert (outcome.code, rig.requests) == (2, [])


@pytest.mark.thorough
@pytest.mark.parametrize(("agent", "reads_it"), [("claude", True), ("gemini", False)])
def test_only_claude_code_is_shown_the_keychain(rig, agent, reads_it):
    rig.use(agent)
    write_files(rig.home, {"Library/Keychains/login.keychain-db": "the items"})
    rig.protocol.write_text(protocol(f"{QUICK_CHECK} && ! cat ~/Library/Keychains/login.keychain-db"))
    rig.agent(["cat ~/Library/Keychains/login.keychain-db", MEND])
    rig.run().ended("done", turns=1)
    assert ("the items" in rig.tool_results) == reads_it
