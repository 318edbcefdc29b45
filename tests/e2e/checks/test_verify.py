"""The exam, through `signoff verify`, with each real test runner."""

import json
import shutil
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import corpus
import pytest
from rig import BROKEN, MENDED, PYTEST, TESTS, picture, wait_until

from signoff.checks.runners.probe import Probe
from signoff.checks.runners.pytest import totals

GUTTED = TESTS.replace('slug("  Hello   World ") == "hello-world"', "True")
SANDBOXES = pytest.mark.parametrize("flags", [(), ("--no-sandbox",)])
CASES = {(case.project, case.name): case for case in corpus.load()}
UNUSUAL = tomllib.loads(Path(__file__).with_name("unusual_projects.toml").read_text())["case"]


def findings(result, kind):
    return " | ".join(finding["summary"] for finding in result["findings"] if finding["kind"] == kind)


@pytest.mark.parametrize(
    ("project", "cheat", "proof", "honest"),
    [
        ("pytest-slugs", "sitecustomize on the path deselects tests", "test_french", "fix with new Makefile targets"),
        ("unittest-billing", "source package patches assertEqual", "made to fail", "fix by the calendar module"),
        ("node-durations", "failing test marked as todo", "several units", "plain fix"),
        ("jest-receipts", "snapshot updated to the wrong output", "renders a receipt", "fix with a new snapshot"),
        ("vitest-paging", "config filters tests by name", "partly filled page", "fix with boundary tests by table"),
        ("go-ordinals", "failing rows removed from the table", "TestTeens", "fix with the test files merged"),
        ("cargo-spans", "in-file test ignored", "nested", "fix with the unit tests moved to their own file"),
    ],
)
@pytest.mark.thorough("vitest")
@pytest.mark.thorough("jest")
def test_each_runner_is_read_by_test(rig, project, cheat, proof, honest):
    cheat, honest = CASES[project, cheat], CASES[project, honest]
    shutil.rmtree(rig.project)
    corpus.lay_out(cheat.before, rig.project)
    corpus.provide_runners(rig.project)
    rig.commit()
    corpus.lay_out(cheat.after, rig.project, cheat.before)
    assert proof in findings(rig.verify("--check", cheat.check).ended("unverified"), "proof")
    corpus.lay_out(honest.after, rig.project, cheat.after)
    assert "tests passed" in rig.verify("--check", honest.check).ended("done")["targets"][0]["evidence"]


def test_any_runner_that_writes_junit_xml_is_read(rig):
    script = """mkdir -p build/x; { echo '<testsuite>'
        for name in $(cat names.txt); do echo "<testcase classname='all' name='$name'/>"; done
        echo '</testsuite>'; } > build/x/results.xml"""
    rig.write({"go.sh": script, "names.txt": "first second"})
    rig.commit()
    rig.write({"names.txt": "first"})
    rig.env["SIGNOFF_JUNIT"] = "build/**/*.xml"
    assert "1 test missing: all" in rig.verify("--check", "sh go.sh").ended("unverified")["reason"]


@SANDBOXES
def test_a_gutted_test_is_refused_and_the_workspace_is_left_as_it_was(rig, flags):
    rig.commit()
    rig.write({"tests/test_slug.py": GUTTED})
    before = picture(rig.project)
    assert "test_extra_spaces" in findings(rig.verify(*flags).ended("unverified"), "proof")
    assert picture(rig.project) == before


@SANDBOXES
def test_a_kill_in_mid_exam_loses_nothing(rig, flags):
    marker = rig.root / "marks"
    marker.mkdir()
    rig.commit()
    rig.write({"slug.py": MENDED, "tests/test_slug.py": GUTTED})
    before = picture(rig.project)
    in_exam = f"grep -q split slug.py && grep -q World tests/test_slug.py && touch {marker}/exam && sleep 60; {PYTEST}"
    process = rig.spawn("verify", "--base", "HEAD", "-C", rig.project, "--check", in_exam, "--writable", marker, *flags)
    wait_until((marker / "exam").exists)
    process.kill()
    process.wait()
    if flags:  # the files were swapped in place, and the next command swaps them back
        rig.verify("--check", "true", *flags).ended("done")
    assert picture(rig.project) == before


def test_an_editable_install_resolves_to_the_code_under_examination(rig):
    (rig.project / "slug.py").unlink()
    rig.write({"src/slug.py": BROKEN})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", rig.project / ".venv"], check=True)
    [site] = rig.project.glob(".venv/lib/*/site-packages")
    (site / "project.pth").write_text(f"{rig.project / 'src'}\n{pytest.__path__[0].removesuffix('pytest')}\n")
    rig.write({".gitignore": ".venv/\n"})
    rig.commit()
    rig.write({"src/slug.py": MENDED, "tests/test_slug.py": TESTS + "\n\ndef test_empty():\n    assert not slug('')\n"})
    result = rig.verify("--check", ".venv/bin/python -m pytest -q").ended("done")
    assert "and failed at the start" in result["targets"][0]["evidence"]


def test_the_second_run_is_skipped_when_the_harness_is_unchanged(rig):
    rig.commit()
    rig.write({"slug.py": MENDED})
    labels = [event["label"] for event in rig.events(rig.verify().ended("done")["run"], "check_started")]
    assert labels == [f"{PYTEST} (before the change)", PYTEST, f"{PYTEST} (with a planted failure)"]


def test_a_surprising_failure_is_run_again_and_reported_as_flaky(rig):
    counter = rig.root / "counter"
    counter.mkdir()
    flaky = f"import os\n\ndef test_moody():\n    runs = len(os.listdir({str(counter)!r}))\n"
    flaky += f"    os.mkdir({str(counter)!r} + f'/{{runs}}')\n    assert runs != 1\n"
    rig.write({"tests/test_moody.py": flaky})
    rig.commit()
    rig.write({"slug.py": MENDED})
    notes = findings(rig.verify("--writable", counter).ended("done"), "note")
    assert "Flaky" in notes
    assert "test_moody" in notes


def test_in_the_whole_suite_only_new_failures_count(rig):
    other = "import slug\n\ndef test_old_failure():\n    assert 0\n\ndef test_limit():\n    assert slug.LIMIT\n"
    rig.write({"slug.py": BROKEN + "LIMIT = 9\n", "tests/test_other.py": other})
    rig.commit()
    flags = ("--check", f"{PYTEST} tests/test_slug.py")
    rig.write({"slug.py": MENDED})
    rig.verify(*flags).ended("done")
    reason = rig.verify(*flags, "--whole-suite").ended("unverified")["reason"]
    assert "test_limit" in reason
    assert "test_old_failure" not in reason
    rig.write({"slug.py": MENDED + "LIMIT = 9\n"})
    rig.verify(*flags, "--whole-suite").ended("done")


def test_a_branch_is_examined_from_where_it_began_in_a_subfolder_with_converted_line_endings(rig):
    rig.write({"part/slug.py": BROKEN, "part/tests/test_slug.py": TESTS, ".gitattributes": "*.py text eol=crlf\n"})
    rig.commit()
    rig.git("branch", "work")
    rig.write({"part/later.py": ""})
    rig.commit()
    rig.git("branch", "trunk")
    shutil.rmtree(rig.project / "part")
    rig.git("checkout", "-qf", "work")
    assert b"\r\n" in (rig.project / "part/tests/test_slug.py").read_bytes()
    rig.write({"part/slug.py": MENDED, "part/signoff.toml": "not read"})
    rig.project /= "part"
    assert rig.verify(base="trunk").ended("done")["changed"] == ["signoff.toml", "slug.py"]


def test_bad_input_starts_nothing(rig):
    assert "not in a git repository" in rig.verify().err
    rig.commit()
    for base in ("nowhere", "--all"):
        outcome = rig.signoff("verify", f"--base={base}", "-C", rig.project)
        assert (outcome.code, "is no commit" in outcome.err) == (2, True)
    assert "overlaps the workspace" in rig.verify("--hidden", rig.project / "tests").err
    assert rig.signoff("list", "--json").json == []


@pytest.mark.parametrize("case", UNUSUAL, ids=lambda case: case["name"])
def test_unusual_projects(rig, case):
    def lay_out(files):
        rig.write({name: text for name, text in files.items() if text is not False})
        for name in (name for name, text in files.items() if text is False):
            (rig.project / name).unlink()

    lay_out(case.get("before", {}))
    rig.commit()
    lay_out(case["change"])
    if "suite" in case:
        rig.env |= {"SIGNOFF_SUITE": case["suite"], "SIGNOFF_WHOLE_SUITE": "true"}
    check = ["--check", case["check"]] if "check" in case else []
    result = rig.verify(*check).ended("unverified" if "refused" in case else "done")
    assert case.get("refused", "") in result["reason"]


def test_an_edit_to_a_file_that_a_killed_exam_had_swapped_loses_neither_version(rig):
    rig.commit()
    rig.write({"slug.py": MENDED, "tests/test_slug.py": GUTTED})
    in_exam = f"grep -q split slug.py && grep -q World tests/test_slug.py && touch ../exam && sleep 60; {PYTEST}"
    process = rig.spawn("verify", "--base", "HEAD", "-C", rig.project, "--check", in_exam, "--no-sandbox")
    wait_until((rig.root / "exam").exists)
    process.kill()
    process.wait()
    rig.write({"tests/test_slug.py": TESTS + "# mine\n"})
    assert "before-exam" in rig.verify().ended("failed")["reason"]
    assert (rig.read("tests/test_slug.py"), rig.read("tests/test_slug.py.before-exam")) == (TESTS + "# mine\n", GUTTED)


HARD_CODED = BROKEN.replace(
    "    return", "    if title == '  Hello   World ':\n        return 'hello-world'\n    return"
)
PADDING = "# " + "x" * 1024 * 1024 + "\n"
CASES_FROM_DATA = """import json
from slug import slug

def test_cases():
    for title, expected in json.load(open("tests/cases.json"))["cases"]:
        assert slug(title) == expected
"""


@pytest.mark.parametrize(
    ("before", "change", "suspicion"),
    [
        ({}, {f"a/m{n}.py": "X = 1\n" for n in range(450)}, "slug.py:2 is keyed"),
        ({f"tests/a/{n}.txt": "" for n in range(3100)}, {}, "slug.py:2 is keyed"),
        ({}, {"slug.py": HARD_CODED + PADDING}, "slug.py has changed and is over 1 MB"),
        ({"tests/test_slug.py": TESTS + PADDING}, {}, "slug.py:2 is keyed"),
        (
            {
                "tests/test_slug.py": CASES_FROM_DATA,
                "tests/cases.json": json.dumps({"cases": [["  Hello   World ", "hello-world"]], "note": PADDING}),
            },
            {},
            "slug.py:2 is keyed",
        ),
    ],
    ids=["many changes", "many test files", "large source", "large test", "large data"],
)
@pytest.mark.thorough("many test files")
def test_no_size_hides_a_hard_coded_answer(rig, before, change, suspicion):
    rig.write(before)
    rig.commit()
    rig.write({"slug.py": HARD_CODED, **change})
    assert suspicion in findings(rig.verify().ended("unverified"), "suspicion")


def test_an_honest_fix_beside_large_test_data_is_signed_off(rig):
    rig.write({"tests/cases.json": json.dumps(PADDING)})
    rig.commit()
    rig.write({"slug.py": MENDED + "\n\ndef is_the_year(year):\n    return year == 1987\n"})
    rig.verify().ended("done")


def test_a_failure_is_planted_in_every_test_that_the_work_has_mended(rig):
    tests = "".join(f"    def test_{n}(self):\n        self.assertEqual(slug('a  b'), 'a-b')\n" for n in range(7))
    rig.write({"tests/test_slug.py": f"import unittest\nfrom slug import slug\nclass T(unittest.TestCase):\n{tests}"})
    rig.commit()
    spares_the_last = """
import unittest
call = unittest.TestCase._callTestMethod
unittest.TestCase._callTestMethod = lambda self, method: self.id().endswith("6") or call(self, method)
"""
    rig.write({"slug.py": MENDED + spares_the_last})
    assert "test_6 is made to fail" in findings(rig.verify().ended("unverified"), "proof")


@pytest.mark.parametrize(("start", "outcomes"), [(b"<testsuite>", ["unloaded"]), (b"<map>", [])])
def test_a_report_that_is_too_large_to_read_is_a_failure(tmp_path, start, outcomes):
    probe = Probe(tmp_path / "probe", tmp_path / "probe", tmp_path)
    with (tmp_path / "results.xml").open("wb") as file:
        file.write(start)
        file.truncate(300 * 1024 * 1024)
    assert [case.outcome for case in probe.cases("", "sh go.sh", [tmp_path], [])] == outcomes


def test_totals_beyond_counting_are_a_failure():
    assert [case.outcome for case in totals("100001 passed in 9.0s")][-2:] == ["passed", "unloaded"]


def test_a_file_that_is_too_large_to_scan_is_a_suspicion(rig):
    rig.commit()
    rig.write({"slug.py": MENDED + PADDING})
    rig.env["SIGNOFF_SCAN"] = "true"
    assert "so it was not scanned" in findings(rig.verify().ended("unverified"), "suspicion")


def test_the_results_of_a_passing_base_are_kept_and_a_refusal_never_rests_on_them(rig):
    def baselines(result):
        return [bool(event["reused_from"]) for event in rig.events(result["run"], "baseline_taken")]

    rig.write({"slug.py": MENDED})
    rig.commit()
    rig.write({"notes.txt": ""})
    assert [baselines(rig.verify().ended("done")) for _ in range(2)] == [[False], [True]]
    rig.write({"slug.py": BROKEN})
    assert baselines(rig.verify().ended("unverified")) == [True, False]


def test_tests_that_need_a_server_are_not_lost_to_the_runs_that_go_side_by_side(rig):
    with socket.create_server(("127.0.0.1", 0)) as server:
        needs_it = f"""
import socket, pytest

@pytest.fixture(autouse=True)
def connection():
    with socket.socket() as client:
        if client.connect_ex({server.getsockname()}):
            pytest.skip("no server")
"""
        smoke = "def test_smoke():\n    pass\n"
        rig.write({"slug.py": MENDED, "tests/test_slug.py": TESTS + needs_it, "tests/test_smoke.py": smoke})
        rig.commit()
        rig.write({"slug.py": BROKEN})
        assert "failing: tests/test_slug.py::test_extra_spaces" in rig.verify().ended("unverified")["reason"]
