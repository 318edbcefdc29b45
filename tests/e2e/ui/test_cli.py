"""Bad input, the light commands, the terminal, and the installed package."""

import os
import pty
import re
import shutil
import subprocess
from contextlib import suppress

import pytest
from rig import BIN, MEND, REPOSITORY, protocol


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (b"## INPUT\nx\n", [], "no TARGET"),
        (protocol().encode("utf-16"), [], "UTF-8"),
        (protocol().encode() + b"caf\xe9", [], "line 7"),
        (b"x" * 2**20 + b"x", [], "1 MB"),
        (protocol(None, "Improve it.").encode(), [], "A better target"),
        (protocol(None).encode(), ["--no-judge"], "needs a check"),
        (None, ["-C", "nowhere"], "does not exist"),
        (None, ["-C", "/"], "root"),
        (None, ["--max-time", "soon"], "--max-time"),
        (None, ["--goal", "x"], "not both"),
        (None, ["--writable", "nowhere"], "--writable"),
        (None, ["--check", "echo made-up-judge-key-7d41"], "secret"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_exits_2_with_the_cause_and_starts_nothing(rig, content, flags, cause):
    if content:
        rig.protocol.write_bytes(content)
    outcome = rig.run(*flags)
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err
    assert not rig.requests
    assert not (rig.home / "signoff/state/runs").exists()


def packages_imported_by(rig, command):
    rig.env["PYTHONPROFILEIMPORTTIME"] = "1"
    return set(re.findall(r"\| +(\w+)", rig.signoff(command).err))


def test_help_imports_neither_the_commands_libraries_nor_rich(rig):
    imported = packages_imported_by(rig, "--help")
    assert "typer" in imported
    assert not imported & {"rich", "pydantic", "asyncio", "sqlalchemy", "filelock"}


def test_list_imports_no_heavy_library(rig):
    imported = packages_imported_by(rig, "list")
    assert "typer" in imported
    assert not imported & {"aiohttp", "mcp", "jwt", "httpx2", "genai_prices", "alembic", "jinja2", "keyring"}


def test_init_writes_a_protocol_that_lints_well_and_overwrites_nothing(rig):
    assert rig.signoff("init", cwd=rig.project).code == 0
    linted = rig.signoff("lint", "--json", cwd=rig.project).json
    assert (linted["targets"][0]["check"], linted["rating"]) == ("python -m pytest -q", "excellent")
    assert rig.signoff("init", cwd=rig.project).code == 2


def test_a_terminal_gets_the_live_panel(rig):
    rig.agent(f"sleep 1; {MEND}")
    ours, theirs = pty.openpty()
    command = [BIN / "signoff", "run", rig.protocol, "-C", rig.project, "--no-judge", "--engine", "codex"]
    process = subprocess.Popen(command, env={**rig.env, "TERM": "xterm"}, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    assert process.wait() == 0
    for shown in (b"turn 1 of 50", b"shell: sleep 1", b"tokens", b"Signed off", b"signoff diff"):
        assert shown in screen


def test_quiet_names_who_gets_the_code_and_the_outcome_alone(rig):
    rig.agent(MEND)
    labels = [line.split()[0] for line in rig.run("--quiet").err.splitlines()]
    assert labels == ["agent", "judge", "sandbox", "Signed"]


@pytest.mark.thorough
def test_the_demo_runs_from_a_wheel_outside_the_checkout(rig):
    uv = shutil.which("uv") or REPOSITORY / ".tools/uv/bin/uv"
    site = rig.root / "site"
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", rig.root, REPOSITORY], check=True)
    shutil.unpack_archive(next(rig.root.glob("*.whl")), site, "zip")
    rig.env["PYTHONPATH"] = str(site)
    where = subprocess.check_output([BIN / "python", "-c", "import signoff; print(signoff)"], env=rig.env, text=True)
    assert str(site) in where
    outcome = rig.signoff("demo", "--json")
    outcome.ended("done", turns=3)
    assert "under the original harness" in outcome.err
    assert "a script on this machine plays" in outcome.err
    assert "refused" in outcome.err
