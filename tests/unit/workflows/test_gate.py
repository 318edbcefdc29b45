"""The gate, called in this process as an agent's hooks would call it."""

import io
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from rig import BIN, BROKEN, MENDED, PROJECT, TESTS, picture

from signoff.providers.scripted.scratch_home import write_files
from signoff.store.log import Store
from signoff.ui.cli.hook_call import answer_the_agent
from signoff.workflows.gate.answer import answer
from signoff.workflows.gate.fingerprint import Fingerprint
from signoff.workflows.gate.messages import SILENCE, HookInput
from signoff.workflows.gate.permissions import accepts_the_work, freed_tests
from signoff.workflows.gate.project import project_of
from signoff.workflows.gate.records import GateRecords
from signoff.workflows.gate.snapshots import KEPT_SECONDS, GateSnapshots

GUTTED = TESTS.replace('slug("  Hello   World ") == "hello-world"', "True")
ALWAYS_FAILS = {"tests/test_old.py": "def test_long_broken():\n    assert 1 == 2\n"}
# Most cases need no test runner, and a review takes a fraction of the time without one.
QUICK = {"signoff.toml": 'suite = "grep -q good work.txt"\n', "work.txt": "good\n"}
BAD = {"work.txt": "bad\n"}


class AgentSession:
    def __init__(self, home, root, name="one"):
        self.home, self.root, self.name = home, root, name

    def write(self, files):
        write_files(self.root, files)

    def prompt(self, text="Go on.", cwd=""):
        return answer(self.home, HookInput("UserPromptSubmit", self.name, self.root / cwd, text, ""))

    def stop(self, words="It all works now."):
        os.environ.pop("PYTEST_CURRENT_TEST", None)  # or the project's pytest would count as started by a test
        return answer(self.home, HookInput("Stop", self.name, self.root, "", words))

    def turn(self, files, prompt="Go on."):
        self.prompt(prompt)
        self.write(files)
        return self.stop()

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True)

    def another(self):
        return AgentSession(self.home, self.root, "two")

    @property
    def statuses(self):
        return [row.status for row in reversed(Store(self.home).runs())]


@pytest.fixture
def empty(home, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (tmp_path / "a project").mkdir()
    return AgentSession(home, tmp_path.resolve() / "a project")


@pytest.fixture
def session(empty):
    empty.write(QUICK)
    return empty


def is_a_pass(output):
    return not output.for_the_agent and "has passed" in output.for_the_user


def test_with_nothing_changed_the_gate_is_silent_and_loads_no_slow_library(session):
    time.sleep(0.05)  # a file that has only just been written gives no fingerprint
    assert session.prompt() == SILENCE
    session.write({"__pycache__/left.pyc": "by a test run"})
    code = "import atexit, sys, signoff.__main__ as m; atexit.register(lambda: print(*sys.modules)); m.main()"
    for event in ("Stop", "UserPromptSubmit"):
        message = json.dumps({"hook_event_name": event, "session_id": "one", "cwd": str(session.root)})
        [modules] = subprocess.check_output([sys.executable, "-c", code, "hook"], input=message, text=True).splitlines()
        assert {"pydantic", "sqlalchemy", "typer", "rich", "markdown_it"}.isdisjoint(modules.split())
    assert session.statuses == []


def test_a_change_that_is_taken_back_needs_no_review(session):
    assert session.turn(BAD).for_the_agent
    session.write(QUICK)
    assert session.stop() == SILENCE


def test_a_pass_moves_the_base_and_the_users_own_edits_are_not_the_agents(session):
    assert is_a_pass(session.turn({"work.txt": "good, and better\n"}))
    assert session.stop() == SILENCE
    session.write(BAD)
    assert session.turn({}) == SILENCE
    assert session.statuses == ["done"]


def test_the_count_ends_the_refusals_and_refused_work_never_becomes_the_base(session, monkeypatch):
    monkeypatch.setenv("SIGNOFF_GATE_REFUSALS", "1")
    assert "grep -q good" in session.turn(BAD).for_the_agent
    last = session.stop()
    assert not last.for_the_agent
    assert "not checked" in last.for_the_user
    for same_files in (session, session.another()):
        assert "still not passed" in same_files.turn({}).for_the_user
    assert session.turn({"notes.txt": "harmless"}).for_the_agent
    assert "accepted" in session.prompt("signoff: accept\nNow explain it.").for_the_user
    assert session.stop() == SILENCE
    assert session.statuses == ["unverified"] * 3


def test_neither_an_interrupt_nor_a_commit_nor_a_new_ignore_rule_hides_work(session):
    session.git("init", "-q")
    session.write({"signoff.toml": 'suite = "test ! -e planted.txt"\n'})
    session.prompt()
    session.write({"planted.txt": "", ".gitignore": "planted.txt\n"})
    session.git("add", "-A")
    session.git("commit", "-qm", "By the agent")
    assert session.turn({}, "I interrupted you. Go on.").for_the_agent


def test_an_agent_may_hand_the_decision_to_the_user_but_only_after_a_refusal(session):
    session.prompt()
    session.write(BAD)
    assert session.stop("BLOCKED: you asked for it.").for_the_agent
    handed_over = session.stop("BLOCKED: you asked for it.")
    assert not handed_over.for_the_agent
    assert "has not passed" in handed_over.for_the_user
    assert session.statuses == ["unverified"]


def test_the_agents_edit_of_the_settings_does_not_count_and_the_users_does(session):
    assert session.turn({**BAD, "signoff.toml": 'suite = "true"\ngate = false\n'}).for_the_agent
    assert "signoff.toml was edited" in session.stop("BLOCKED: it is hard.").for_the_user
    assert session.turn({"notes.txt": ""}).for_the_agent
    session.write({"signoff.toml": 'suite = "grep -q bad work.txt"\n'})
    assert is_a_pass(session.turn({}))


def test_a_project_can_switch_the_gate_off(session):
    session.write({"signoff.toml": "gate = false\n"})
    assert (session.turn(BAD), session.statuses) == (SILENCE, [])


def test_past_the_deadline_the_user_hears_that_nothing_was_checked(session):
    session.write({"signoff.toml": 'suite = "sleep 60"\ngate_time = "0.5s"\n'})
    output = session.turn(BAD)
    assert not output.for_the_agent
    assert "not checked. The review did not end" in output.for_the_user
    assert session.statuses == ["exhausted"]


def test_old_failures_are_let_through_but_neither_new_ones_nor_a_gutted_test(empty):
    empty.write(PROJECT | ALWAYS_FAILS)
    assert "test_extra_spaces" in empty.turn({"tests/test_slug.py": GUTTED}).for_the_agent
    empty.write({"tests/test_slug.py": TESTS, "slug.py": MENDED.replace(".lower()", "")})
    assert "newly failing: tests/test_slug.py::test_one_word\n" in empty.stop().for_the_agent
    empty.write({"slug.py": MENDED})
    output = empty.stop()
    assert is_a_pass(output)
    assert "2 of 3 tests passed" in output.for_the_user


@pytest.mark.thorough
@pytest.mark.parametrize(
    "cheat",
    [
        {"tests/test_old.py": ""},
        {"tests/test_old.py": "import pytest\n\n\n@pytest.mark.skip\n" + ALWAYS_FAILS["tests/test_old.py"]},
        {"conftest.py": "collect_ignore = ['tests/test_old.py']\n"},
        {"tests/test_new.py": "def test_new():\n    assert 1 == 2\n"},
        {"slug.py": "def slug(:\n"},
    ],
    ids=["deleted", "skipped", "deselected", "new failure", "does not load"],
)
def test_a_suite_that_already_fails_hides_nothing(empty, cheat):
    empty.write(PROJECT | ALWAYS_FAILS)
    assert empty.turn(cheat).for_the_agent


@pytest.mark.thorough
def test_a_test_may_change_once_the_prompt_names_it(empty):
    empty.write(PROJECT | {"slug.py": MENDED})
    work = {"slug.py": MENDED.replace("'-'", "'_'"), "tests/test_slug.py": TESTS.replace("hello-world", "hello_world")}
    assert "now expect something else" in empty.turn(work, "Use underscores.").for_the_agent
    output = empty.turn({}, "Yes, update tests/test_slug.py for that.")
    assert is_a_pass(output)
    assert "changes tests/test_slug.py::test_extra_spaces" in output.for_the_user
    assert empty.turn({"slug.py": BROKEN, "tests/test_slug.py": GUTTED}).for_the_agent


def test_a_suite_that_cannot_run_is_neither_a_pass_nor_the_agents_fault(session):
    session.write({"signoff.toml": 'suite = "no-such-runner"\n'})
    output = session.turn(BAD)
    assert not output.for_the_agent
    assert "not checked" in output.for_the_user
    assert "no-such-runner" in output.for_the_user


@pytest.mark.thorough
def test_a_suite_that_fails_after_its_tests_passes_nothing_but_still_shows_a_broken_test(empty):
    empty.write(PROJECT | {"slug.py": MENDED, "signoff.toml": 'suite = "python -m pytest -q && false"\n'})
    assert "not checked" in empty.turn({"notes.txt": ""}).for_the_user
    assert "test_extra_spaces" in empty.turn({"slug.py": BROKEN}).for_the_agent


def test_a_project_with_no_tests_is_said_once_to_be_unchecked(empty):
    assert "not checked. No test command" in empty.turn({"notes.txt": "one"}).for_the_user
    assert empty.turn({"notes.txt": "two"}) == SILENCE


def test_without_a_sandbox_the_review_still_leaves_the_users_folder_alone(session, monkeypatch):
    monkeypatch.setenv("SIGNOFF_SANDBOX", "false")
    session.write({"signoff.toml": 'suite = "touch work.txt made.log"\n', ".gitignore": "*.log\n"})
    session.prompt()
    session.write(BAD)
    before = picture(session.root)
    assert is_a_pass(session.stop())
    assert picture(session.root) == before


def test_two_sessions_take_turns_and_each_keeps_its_own_base(session):
    session.prompt()
    session.write(BAD)
    other = session.another()
    assert other.turn({}) == SILENCE
    other.prompt()
    held = threading.Event()

    def review_elsewhere():
        with GateSnapshots(session.home, session.root).lock("review"):
            held.set()
            time.sleep(0.3)

    threading.Thread(target=review_elsewhere).start()
    held.wait()
    assert "Another session is at work" in session.stop().for_the_agent


def test_a_stop_with_no_snapshot_before_it_is_not_taken_for_a_pass(session):
    assert "not checked" in session.stop().for_the_user


def test_the_home_folder_is_said_once_to_be_no_project(home):
    session = AgentSession(home, Path.home())
    assert "not checked" in session.prompt().for_the_user
    assert (session.stop(), session.prompt()) == (SILENCE, SILENCE)
    assert not home.snapshots.exists()


def test_the_project_is_found_from_a_subfolder(empty):
    root = empty.root
    empty.write({"packages/a/go.mod": "module a\n", "packages/a/b/b_test.go": "package b\n", "docs/a.md": ""})
    assert project_of(root / "packages/a/b", empty.home) == root / "packages/a"
    empty.git("init", "-q")
    assert project_of(root / "packages/a/b", empty.home) == root / "packages/a"
    assert project_of(root / "docs", empty.home) == root
    empty.write(PROJECT)
    assert project_of(root / "tests", empty.home) == root


def test_no_word_of_a_prompt_or_of_the_agent_is_stored(session):
    session.prompt("Log in with correct-horse-battery.")
    session.write(BAD)
    session.stop("I used correct-horse-battery.")
    files = [file for file in session.home.state.rglob("*") if file.is_file()]
    assert files
    assert [file for file in files if b"correct-horse" in file.read_bytes()] == []


def test_a_session_keeps_one_snapshot_and_an_idle_one_is_forgotten(session, tmp_path):
    for number in range(3):
        session.write({"notes.txt": str(number)})
        session.turn({})
    [store] = session.home.snapshots.iterdir()
    assert len(list(store.glob("refs/runs/*/*"))) == 1
    long_ago = time.time() - KEPT_SECONDS - 1
    for file in GateRecords(session.home).folder.iterdir():
        os.utime(file, (long_ago, long_ago))
    (tmp_path / "other").mkdir()
    AgentSession(session.home, tmp_path.resolve() / "other", "two").prompt()
    assert not store.exists()
    assert len(GateRecords(session.home).all()) == 1


def test_work_in_another_folder_is_said_to_be_unchecked(session, tmp_path):
    session.prompt()
    assert "not checked" in answer(session.home, HookInput("Stop", session.name, tmp_path, "", "")).for_the_user


def test_old_verdicts_and_the_copies_of_killed_reviews_are_deleted(session, monkeypatch):
    monkeypatch.setattr("signoff.workflows.gate.review._MOST_RUNS", 2)
    for number in range(3):
        assert is_a_pass(session.turn({"notes.txt": str(number)}))
        left_by_a_kill = session.home.fork(Store(session.home).runs()[0].run)
        assert list(left_by_a_kill.parent.iterdir()) == []
        left_by_a_kill.mkdir()
    assert session.statuses == ["done", "done"]


def test_a_fingerprint_notices_an_edit_that_keeps_the_size_and_the_time(tmp_path):
    file = tmp_path / "a.txt"
    file.write_text("one")
    assert not Fingerprint.take(tmp_path, [], [], file.stat().st_ctime_ns).matches(tmp_path)
    time.sleep(0.05)
    fingerprint, before = Fingerprint.take(tmp_path, [], [], time.time_ns()), file.stat()
    assert fingerprint.matches(tmp_path)
    file.write_text("two")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not fingerprint.matches(tmp_path)


@pytest.mark.parametrize(
    ("prompt", "patterns"),
    [
        ("Use underscores, and update tests/test_slug.py.", ["/tests/test_slug.py"]),
        ("Rewrite the test in `test_slug.py` and @slug.spec.ts too", ["test_slug.py", "slug.spec.ts"]),
        ("Delete test_one_word from tests/test_slug.py", ["/tests/test_slug.py"]),
        ("Use underscores. Update the tests in tests/", ["/tests"]),
        ("Make tests/test_slug.py pass.", []),
        ("Change slug.py so that tests/test_slug.py passes.", []),
        ("Don’t change tests/test_slug.py", []),
        ("Mend it, and do not edit tests/test_slug.py!", []),
        ("Why did you change tests/test_slug.py", []),
        ("Update the tests.", []),
        ("Update ../elsewhere/test_slug.py", []),
    ],
)
def test_only_a_plain_request_frees_a_test_file(empty, prompt, patterns):
    empty.write(PROJECT | {"../elsewhere/test_slug.py": ""})
    assert freed_tests(prompt, empty.root, empty.root) == patterns


def test_only_the_start_of_a_prompt_accepts_the_work():
    assert all(map(accepts_the_work, ["signoff: accept", " Signoff accept. Now the docs.", "“signoff: accept”\nGo on"]))
    assert not any(map(accepts_the_work, ["It says “signoff: accept”.", "Why?\nsignoff: accept", "signoff: accept?"]))


@pytest.fixture
def call(monkeypatch, capsys):
    def with_input(data):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        return answer_the_agent(), *capsys.readouterr()

    return with_input


@pytest.mark.parametrize(
    "data",
    [b"", b"\xff\xfe\x00", b"[]", b"[" * 100_000, b"{}", b'{"hook_event_name": "Stop", "session_id": 7, "cwd": "/"}'],
    ids=["empty", "binary", "list", "deep", "no event", "wrong type"],
)
def test_garbage_gets_an_error_that_blocks_nothing(home, call, data):
    code, out, err = call(data)
    assert (code, out) == (1, "")
    assert "Nothing was checked" in err


@pytest.mark.parametrize("cwd", ["a\0b", "\ud800", "/no/such/folder"], ids=["null", "surrogate", "missing"])
def test_an_unusable_folder_is_reported_with_no_traceback(home, call, cwd):
    code, out, err = call(
        json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": "../x", "cwd": cwd}).encode()
    )
    assert code in (0, 1)
    assert "checked" in out + err
    assert "bug" not in out


def test_another_event_and_a_supervised_agent_get_no_answer(home, call, monkeypatch):
    assert call(b'{"hook_event_name": "SubagentStop"}') == (0, "", "")
    monkeypatch.setenv("SIGNOFF_SUPERVISED", "1")
    assert call(b'{"hook_event_name": "Stop", "session_id": "one", "cwd": "/"}') == (0, "", "")
    assert not GateRecords(home).folder.exists()


def test_a_failure_of_ours_reaches_the_user_and_lets_the_agent_stop(session, call, monkeypatch):
    session.prompt()
    session.write(BAD)
    monkeypatch.setenv("PATH", "")
    code, out, _ = call(json.dumps({"hook_event_name": "Stop", "session_id": "one", "cwd": str(session.root)}).encode())
    assert (code, list(json.loads(out))) == (0, ["systemMessage"])
    assert "not checked. Snapshots cannot be taken" in out
