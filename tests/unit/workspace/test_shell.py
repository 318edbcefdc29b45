import os
import shlex
import subprocess
import sys

import pytest

from signoff.workspace.sandbox.shell import in_shell

PYTHON = shlex.quote(sys.executable)
PYTEST = f"{PYTHON} -m pytest -v -p no:cacheprovider"
COMPLAINS = "sh -c 'echo no such user >&2; exit 3'"
FAILS = "sh -c 'echo one; exit 3'"


def run(script, folder):
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(in_shell(script), capture_output=True, text=True, cwd=folder, env=env, timeout=30)


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("false && true\ntrue", 1),
        ("! true\ntrue", 1),
        ("# a comment\nx=1\n\nif false; then\n  exit 4\nfi\ntest $x \\\n = 1", 0),
        ("grep -q b <<END\na\nb\nEND\nfalse ||\ntrue", 0),
        *(
            (f"{FAILS} | {reader}", 3)
            for reader in (
                "head -1",
                "tail -1",
                "grep one",
                "grep -q one",
                "sed 1q",
                "sort",
                "tee log",
                "wc -l",
                "awk 1",
            )
        ),
        (f"{FAILS} 2>&1 | grep -v two | head > log", 3),
        (f"{FAILS} |& head", 3),
        (f"true && {FAILS} 2>&1 | head && true", 3),
        (f"(true) && ({FAILS} | grep one)", 3),
        (f"{FAILS} |\n  head # the start\ntrue", 3),
        (f"for n in 1; do {FAILS} | head; done", 3),
        (f"out=$({FAILS} | head)", 3),
        (f"IFS=,; echo é | {FAILS} | head", 3),
        (f"yes | {FAILS} | head", 3),
        ("sh <<END | head\nexit 3\nEND", 3),
        ("false | cat <<END\na\nEND", 1),
        ("sh -c 'seq 100000; exit 3' | head -1", 3),
        ("echo one | grep two", 1),
        ("grep three words | head", 1),
        ("diff words /dev/null | head", 1),
    ],
)
def test_no_failure_in_a_check_goes_unnoticed(tmp_path, script, status):
    (tmp_path / "words").write_text("one\ntwo\n")
    assert run(script, tmp_path).returncode == status


@pytest.mark.parametrize(
    "script",
    [
        "yes | head -1",
        "yes | sh -c 'read answer'",
        "seq 500000 > big; cat big | grep -q 1",
        "seq 500000 | sort -n | head -1 | grep -qx 1",
        "tr -dc a-z < /dev/urandom | fold -w 8 | head -1",
        "while true; do echo a; sleep 0.05; done | grep -m1 a",
        f"{PYTHON} -c 'while True: print(\"a\" * 9999)' | head -1",
        f"{PYTHON} -c 'for n in range(99999): print(n)' | head -1",
        "set -eo pipefail; seq 500000 | head -1",
        "grep three words | wc -l | grep -qx ' *0'",
        "cat words | grep three | head",
        "diff words /dev/null | grep -q two",
        "ls *.orig 2>/dev/null | wc -l | grep -qx ' *0'",
        "! grep three words | grep -v allowed",
        "! grep one words | grep -q two",
        "! grep three words | head",
        f"{COMPLAINS} 2>&1 | grep -q 'no such user'",
        f"! {COMPLAINS} 2>&1 | grep -q Traceback",
        f"{{ {FAILS} || true; }} | grep one",
        f"{FAILS} | head || true",
        f"set +o pipefail; {FAILS} | head",
        f"{FAILS} | head; test ${{PIPESTATUS[0]}} = 3",
        "case a in a|b) test 'x | y' = \"x | y\";; esac",
        "cat <<END | grep -qx 'a | b'\na | b\nEND",
        "echo a | cat > out && test $(cat out | wc -l) = 1",
    ],
)
def test_a_pipe_fails_no_sound_check(tmp_path, script):
    (tmp_path / "words").write_text("one\ntwo\n")
    result = run(script, tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "script",
    [
        "! grep one words | grep -q one",
        "! grep one words | head",
        "! grep one missing | grep -q one",
        "! seq 500000 | grep -q 1",
        f"! {FAILS} | grep -q one",
        f"! ({FAILS} | grep -q one)",
        f"{FAILS} | grep -q one && exit 1 || exit 0",
        f"if {FAILS} | grep -q one; then exit 1; fi",
        f"{COMPLAINS} 2>&1 | grep -q 'another message'",
        "sh -c 'echo 2 passed; exit 1' 2>&1 | grep -q passed",
    ],
)
def test_a_failure_is_never_turned_into_a_pass(tmp_path, script):
    (tmp_path / "words").write_text("one\ntwo\n")
    assert run(script, tmp_path).returncode != 0


@pytest.mark.parametrize("reader", ["| head -3", "2>&1 | grep -q test_early"])
@pytest.mark.parametrize("holds", [True, False])
def test_pytest_runs_to_its_end_when_its_reader_leaves(tmp_path, reader, holds):
    tests = f"import time\ndef test_early(): time.sleep(0.1)\ndef test_late(): assert {holds}\n"
    (tmp_path / "test_a.py").write_text(tests)
    result = run(f"{PYTEST} {reader}", tmp_path)
    assert (result.returncode, "exited 1" in result.stderr) == (0 if holds else 1, not holds)
