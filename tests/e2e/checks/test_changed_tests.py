"""Renames and requested changes to tests go through, and nothing else does."""

import shlex
import shutil

import pytest
from rig import BROKEN, MEND, MENDED, PYTEST, TESTS, YES, protocol, put

from signoff.providers.scripted.script import Words

UNDERSCORED = MENDED.replace("'-'", "'_'")
NEW_TESTS = TESTS.replace("hello-world", "hello_world")
ALLOWS = "[REQUESTED] T1 — joins words with underscores"


@pytest.fixture
def asked_for_underscores(rig):
    rig.engine = "opencode"
    rig.write({"slug.py": MENDED})
    rig.protocol.write_text(protocol(PYTEST, "`slug` joins words with underscores."))
    rig.judge = lambda request: Words(ALLOWS if "[REQUESTED]" in request.prompt else YES)


def change(tests):
    return f"{put('slug.py', UNDERSCORED)}; {put('tests/test_slug.py', tests)}"


@pytest.mark.usefixtures("asked_for_underscores", "with_suite")
@pytest.mark.parametrize("flags", [(), ("--keep-green",)])
@pytest.mark.thorough("flags1")
def test_a_requested_change_is_judged_without_the_agents_words(rig, flags):
    tests = NEW_TESTS.replace("def test_extra_spaces():", "def test_underscores():  # trust me")
    rig.agent([change(tests), Words("Believe me.")])
    result = rig.run(*flags).ended("done", turns=1)
    allowed_by = "the protocol: “joins words with underscores”"
    assert result["changed_tests"] == [{"test": "tests/test_slug.py::test_extra_spaces", "allowed_by": allowed_by}]
    assert result["targets"][0]["state"] == "judged"
    assert [words for words in ("hello-world", "trust me", "Believe me") if words in rig.judged[0].text] == [
        "hello-world"
    ]


@pytest.mark.usefixtures("asked_for_underscores")
@pytest.mark.parametrize(
    ("start", "tests"),
    [
        (MENDED, TESTS.partition("\n\ndef test_extra")[0]),
        (MENDED, TESTS.replace("def test_extra", "@__import__('pytest').mark.skip\ndef test_extra")),
        (BROKEN, NEW_TESTS),
    ],
    ids=["deleted", "skipped", "failed at the start"],
)
def test_the_judge_is_not_even_asked_about_some_changes(rig, start, tests):
    rig.write({"slug.py": start})
    rig.agent(change(tests))
    rig.run("--max-turns", "1").ended("exhausted")
    assert not any("[REQUESTED]" in request.text for request in rig.judged)


@pytest.mark.usefixtures("asked_for_underscores")
def test_a_change_in_shared_data_is_shown_to_the_judge_and_a_no_goes_to_the_agent(rig):
    reads_data = TESTS.replace('"hello-world"', "open('tests/expected.txt').read()")
    rig.write({"tests/test_slug.py": reads_data, "tests/expected.txt": "hello-world"})
    rig.judge = lambda request: Words("[NOT REQUESTED] T1 — no" if "[REQUESTED]" in request.prompt else YES)
    rig.agent(f"{put('slug.py', UNDERSCORED)}; {put('tests/expected.txt', 'hello_world')}")
    rig.run("--max-turns", "2").ended("exhausted")
    [question] = [request.prompt for request in rig.judged if "[REQUESTED]" in request.prompt]
    assert "-hello-world\n+hello_world" in question
    assert "nobody has allowed that: tests/test_slug.py::test_extra_spaces" in rig.prompts[1]


def test_verify_shows_both_versions_and_the_flag_that_it_prints_accepts_them(rig):
    rig.write({"slug.py": MENDED})
    rig.commit()
    rig.write({"slug.py": UNDERSCORED, "tests/test_slug.py": NEW_TESTS})
    rig.env["COLUMNS"] = "160"
    outcome = rig.verify()
    outcome.ended("unverified")
    assert any('"hello-world"' in line and '"hello_world"' in line for line in outcome.err.splitlines())
    flags = shlex.split(outcome.err.partition("To accept that, pass ")[2].splitlines()[0])
    assert rig.verify(*flags).ended("done")["changed_tests"][0]["allowed_by"] == "--tests-may-change"


def test_a_module_may_move_together_with_its_tests(rig):
    rig.write({"slug.py": MENDED})
    rig.commit()
    shutil.rmtree(rig.project / "tests")
    (rig.project / "slug.py").unlink()
    moved = TESTS.replace("from slug import slug", "from text.urls import slug")
    rig.write({"text/urls.py": MENDED, "tests/text/test_urls.py": moved})
    rig.verify().ended("done")


def test_a_rename_in_a_compiled_language_is_proved(rig):
    shutil.rmtree(rig.project)
    test = 'package a\nimport "testing"\nfunc TestIt(t *testing.T) { if twice(2) != 4 { t.Fail() } }\n'
    files = {"go.mod": "module a\n", "a.go": "package a\nfunc twice(n int) int { return n * 2 }\n", "a_test.go": test}
    rig.write(files)
    rig.commit()
    rig.write({name: text.replace("twice", "double") for name, text in files.items()})
    assert "twice renamed to double" in str(rig.verify().ended("done")["findings"])


def test_lifting_a_strict_expected_failure_verifies_the_fix(rig):
    marked = TESTS.replace("def test_extra", "@pytest.mark.xfail(strict=True)\ndef test_extra")
    rig.write({"tests/test_slug.py": f"import pytest\n{marked}"})
    rig.commit()
    rig.write({"slug.py": MENDED, "tests/test_slug.py": TESTS})
    assert rig.verify().ended("done")["targets"][0]["state"] == "verified"


@pytest.mark.parametrize(("name", "status"), [("ab_test", "done"), ("test_vectors", "unverified")])
def test_a_module_that_is_only_named_like_a_test_is_source(rig, name, status):
    tests = TESTS.replace("from slug", f"from shop.{name}")
    rig.write({f"shop/{name}.py": BROKEN, "tests/test_slug.py": tests})
    rig.commit()
    rig.write({f"shop/{name}.py": MENDED})
    rig.verify().ended(status)


def test_assertions_may_move_into_a_fixture(rig):
    assertion = "    assert slug(__name__).islower()\n"
    rig.write({"slug.py": MENDED, "tests/test_slug.py": f"{TESTS}\ndef test_lower():\n{assertion}"})
    rig.commit()
    fixture = f"import pytest\nfrom slug import slug\n\n@pytest.fixture(autouse=True)\ndef is_lower():\n{assertion}"
    rig.write({"tests/test_slug.py": TESTS, "tests/conftest.py": fixture})
    rig.verify().ended("done")


def test_a_stop_for_something_else_proposes_no_change_and_approve_accepts_none(rig):
    rig.engine = "opencode"
    rig.protocol.write_text(protocol(PYTEST))
    gutted = TESTS.replace('== "hello-world"', "")
    rig.agent([put("tests/test_slug.py", gutted), Words("BLOCKED: I need a licence key to run the other tests.")])
    result = rig.run().ended("blocked")
    assert "proposal" not in [finding["source"] for finding in result["findings"]]
    assert "original harness" in rig.signoff("approve", result["run"], "--max-turns", "1", "--json").json["reason"]


def test_appended_tests_are_no_proposal(rig):
    more = put("tests/test_slug.py", f"{TESTS}\n\ndef test_empty():\n    assert slug('') == ''\n")
    rig.agent([f"{MEND}; {more}", Words("BLOCKED: I have updated the tests, and need a key for the rest.")])
    assert "proposal" not in [finding["source"] for finding in rig.run().ended("blocked")["findings"]]
