"""The project's suite runs before every sign-off, and each label says no more than what ran."""

import json

import pytest
from rig import BROKEN, MEND, MENDED, PYTEST, REPOSITORY, TESTS, protocol, put

from signoff.providers.scripted.script import Words

pytestmark = pytest.mark.usefixtures("with_suite")

WEAK_TESTS = TESTS.split("def test_extra_spaces")[0]
NEW_TEST = put("tests/test_more.py", "from slug import slug\n\ndef test_tabs():\n    assert slug('a\\tb') == 'a-b'\n")
IDLE_TEST = put("tests/test_more.py", "from slug import slug\n\ndef test_empty():\n    assert slug('') == ''\n")
ALWAYS_FAILS = "def test_unrelated():\n    assert False\n"


@pytest.mark.usefixtures("on_each_engine")
@pytest.mark.thorough("codex")
def test_a_goal_with_no_check_may_not_break_the_suite_and_old_failures_do_not_count(rig):
    rig.write({"slug.py": MENDED, "tests/test_old.py": ALWAYS_FAILS})
    rig.protocol.write_text(protocol(None, "slug.py has a comment."))
    rig.agent(put("slug.py", f"# A comment\n{BROKEN}"), put("slug.py", f"# A comment\n{MENDED}"))
    first = rig.run("--max-turns", "1").ended("exhausted")
    broken = ["tests/test_slug.py::test_extra_spaces"]
    assert first["suite"] == {"command": PYTEST, "passed": 1, "failed": 2, "new_failures": broken}
    assert f"The project's tests are `{PYTEST}`" in rig.prompts[0]
    assert "`python` is /" in rig.prompts[0]
    result = rig.signoff("resume", first["run"], "--max-turns", "2", "--json").ended("done")
    assert (result["suite"]["new_failures"], result["targets"][0]["state"]) == ([], "judged")


@pytest.mark.parametrize(
    "slip",
    [f"{put('slug.py', BROKEN)}; {put('tests/test_slug.py', WEAK_TESTS)}", put("tests/test_new.py", ALWAYS_FAILS)],
    ids=["a broken test is deleted", "a new test fails"],
)
@pytest.mark.usefixtures("on_each_engine")
@pytest.mark.thorough("codex")
def test_the_suite_holds_the_original_tests_and_the_new_ones(rig, slip):
    rig.write({"slug.py": MENDED})
    rig.protocol.write_text(protocol(None, "slug.py is simple."))
    rig.agent(slip)
    assert len(rig.run("--max-turns", "1").ended("exhausted")["suite"]["new_failures"]) == 1


@pytest.mark.usefixtures("on_each_engine")
@pytest.mark.thorough("codex")
def test_a_test_file_that_never_loaded_does_not_blind_the_suite(rig):
    rig.write({"slug.py": MENDED, "tests/test_optional.py": "import a_missing_module\n"})
    rig.protocol.write_text(protocol(None, "slug.py is simple."))
    rig.agent(put("slug.py", BROKEN))
    assert "test_extra_spaces" in rig.run("--max-turns", "1").ended("exhausted")["reason"]


def test_the_suite_can_be_left_out(rig):
    rig.agent(f"{MEND}; {put('tests/test_new.py', ALWAYS_FAILS)}")
    assert rig.run("--no-whole-suite").ended("done")["suite"] is None


@pytest.mark.parametrize(("suite", "words"), [("", "No test suite was found"), ("no-such-runner", "shows nothing")])
def test_a_suite_that_shows_nothing_is_named_in_the_reason(rig, suite, words):
    (rig.project / "tests/test_slug.py").unlink()
    rig.env["SIGNOFF_SUITE"] = suite
    rig.agent(MEND)
    assert words in rig.run().ended("done")["reason"]


@pytest.mark.parametrize(
    ("check", "tests", "flags", "state"),
    [
        (PYTEST, NEW_TEST, [], "verified"),
        (None, NEW_TEST, [], "verified"),
        (PYTEST, IDLE_TEST, [], "judged"),
        (f"{PYTEST} tests/test_more.py", IDLE_TEST, [], "judged"),
        (f"{PYTEST} tests/test_more.py", NEW_TEST, [], "verified"),
        ("PYTHONPATH=. python tests/test_more.py", IDLE_TEST, [], "judged"),
        (PYTEST, "true", ["--no-judge"], "passing"),
    ],
    ids=[
        "new test",
        "no check",
        "idle test",
        "idle test in a new file",
        "new test in a new file",
        "idle script",
        "no judge",
    ],
)
def test_verified_needs_something_that_fails_on_the_old_code(rig, check, tests, flags, state):
    rig.write({"tests/test_slug.py": WEAK_TESTS})
    rig.protocol.write_text(protocol(check))
    rig.agent(f"{MEND}; {tests}")
    outcome = rig.run(*flags)
    [target] = outcome.ended("done", turns=1)["targets"]
    assert (target["state"], "test_tabs" in target["evidence"]) == (state, state == "verified")
    assert ("proves no work" in outcome.err) == (state != "verified")


def test_each_restriction_is_reported_and_the_judges_reason_stands_beside_a_failing_check(rig):
    rig.protocol.write_text(protocol() + "- Add no file.\n- Be kind.\n")
    rig.judge = lambda _: Words("[UNMET] 1 — tabs are lost\n[KEPT] R1 — small\n[VIOLATED] R2 — a.txt\nDONE: no")
    rig.agent("touch a.txt")
    outcome = rig.run("--max-turns", "1")
    result = outcome.ended("exhausted")
    assert [one["state"] for one in result["restrictions"]] == ["kept", "violated", "not ruled on"]
    assert "exited 1; the judge: tabs are lost" in result["targets"][0]["evidence"]
    assert "not ruled on: Be kind." in rig.report(result["run"])


JAVASCRIPT_SUITES = {
    "tape": "const test = require('tape');\n"
    "test('doubles', t => { t.equal(require('./double')(2), 4); t.end() });\n"
    "test('always fails', t => { t.fail(); t.end() });\n",
    "mocha": "const assert = require('assert');\n"
    "it('doubles', () => assert.equal(require('./double')(2), 4));\n"
    "it('always fails', () => assert.fail());\n",
}


@pytest.mark.parametrize("runner", JAVASCRIPT_SUITES)
@pytest.mark.usefixtures("on_each_engine")
@pytest.mark.thorough("codex")
def test_a_suite_that_fails_already_and_writes_to_the_home_folder_still_shows_a_new_failure(rig, runner):
    (rig.project / "tests/test_slug.py").unlink()
    rig.env["NODE_PATH"] = str(modules := REPOSITORY / ".tools/runners/node_modules")
    scripts = {"test": f"mkdir ~/.a-tools-folder && {modules}/.bin/{runner} test.js"}
    rig.write({"package.json": json.dumps({"scripts": scripts}), "test.js": JAVASCRIPT_SUITES[runner]})
    rig.write({"double.js": "module.exports = n => n * 2;\n"})
    rig.protocol.write_text(protocol(None, "double.js is simple."))
    rig.agent("sed -i s/2/3/ double.js")
    suite = rig.run("--max-turns", "1").ended("exhausted")["suite"]
    assert (suite["passed"], suite["failed"], len(suite["new_failures"])) == (0, 2, 1)
    assert not (rig.home / ".a-tools-folder").exists()
