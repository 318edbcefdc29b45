"""Small faults in the changed source show what the tests leave open."""

import shutil

import corpus
import pytest
from rig import MEND, MENDED, NO, PYTEST, TESTS, YES, protocol, put

from signoff.providers.scripted.script import Words

LIMITED = MENDED.replace("    return", "    if len(title) > 80:\n        raise ValueError(title)\n    return")
TEST_OF_THE_LIMIT = """\
import pytest
from slug import slug

def test_limit():
    assert slug("a" * 80)
    with pytest.raises(ValueError):
        slug("a" * 81)
"""
NODE_TEST = "const { test } = require('node:test');\nconst { size } = require('./a');\n"
PROJECTS = {
    "javascript": (
        "node --test",
        {"a.test.js": NODE_TEST + "test('size', () => require('assert').equal(size(-2), 2));\n"},
        "a.js",
        "exports.size = (n) => {\n  if (n === 0) {\n    return 1;\n  }\n  return n * -1;\n};\n",
        3,
    ),
    "typescript": (
        "npx vitest run",
        {
            "package.json": '{"type": "module", "devDependencies": {"vitest": "3"}}',
            "a.test.ts": "import { expect, test } from 'vitest';\nimport { size } from './a';\n"
            "test('size', () => expect(size(-2)).toBe(2));\n",
        },
        "a.ts",
        "export function size(n: number): number {\n  if (n === 0) {\n    return 1;\n  }\n  return n * -1;\n}\n",
        3,
    ),
    "go": (
        "go test ./...",
        {
            "go.mod": "module a\n",
            "a_test.go": 'package a\nimport "testing"\nfunc TestSize(t *testing.T) { if size(-2) != 2 { t.Fail() } }\n',
        },
        "a.go",
        "package a\nfunc size(n int) int {\n\tif n == 0 {\n\t\treturn 1\n\t}\n\treturn n * -1\n}\n",
        4,
    ),
    "rust": (
        "cargo test --offline --tests",
        {
            "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n[lib]\ntest = false\n',
            ".gitignore": "target/\nCargo.lock\n",
            "tests/a.rs": "#[test]\nfn size() { assert_eq!(a::size(-2), 2); }\n",
        },
        "src/lib.rs",
        "pub fn size(n: i32) -> i32 {\n    if n == 0 {\n        return 1;\n    }\n    n * -1\n}\n",
        3,
    ),
}


@pytest.fixture(autouse=True)
def with_faults(rig):
    del rig.env["SIGNOFF_MUTATION_TIME"]
    rig.protocol.write_text(protocol(PYTEST))


def lines(result):
    return {(one["path"], one["line"]) for one in result["untested"]}


@pytest.mark.parametrize("language", PROJECTS)
@pytest.mark.thorough("typescript")
@pytest.mark.thorough("[go")
def test_a_line_that_no_test_holds_is_named_in_each_language(rig, language):
    check, files, path, code, line = PROJECTS[language]
    shutil.rmtree(rig.project)
    old_code = "".join(row for number, row in enumerate(code.splitlines(True), 1) if abs(number - line) > 1)
    rig.write({**files, path: old_code})
    corpus.provide_runners(rig.project)
    rig.commit()
    rig.write({path: code})
    result = rig.verify("--check", check, "--mutation-time", "2m").ended("done")
    assert lines(result) == {(path, line - 1), (path, line)}


def test_the_agent_is_asked_for_tests_and_they_close_the_gap(rig):
    rig.engine = "opencode"
    rig.agent(put("slug.py", LIMITED), put("tests/test_limit.py", TEST_OF_THE_LIMIT))
    result = rig.run().ended("done", turns=2)
    assert "slug.py:3: `raise ValueError(title)` dropped" in rig.prompts[1]
    assert result["untested"] == []


def test_on_the_last_turn_the_judge_is_shown_the_gap_and_may_refuse_the_line(rig):
    rig.judge = lambda request: Words(NO if "`>` changed to `>=`" in request.prompt else YES)
    rig.agent(put("slug.py", LIMITED))
    assert lines(rig.run("--max-turns", "1").ended("exhausted")) == {("slug.py", 2), ("slug.py", 3)}


def test_code_with_no_caller_is_not_signed_off_without_a_judge(rig):
    rig.engine = "opencode"
    rig.write({"slug.py": MENDED})
    rig.agent(put("slug.py", f"{MENDED}\n\ndef short(title):\n    return slug(title)[:8]\n"))
    result = rig.run("--no-judge", "--max-turns", "1").ended("exhausted")
    assert "the tests execute none of the changed source" in result["reason"]


def test_a_test_that_only_reads_the_source_verifies_nothing(rig):
    rig.write({"tests/test_slug.py": "def test_it_splits():\n    assert 'split' in open('slug.py').read()\n"})
    rig.agent(MEND)
    [target] = rig.run("--max-turns", "1").ended("done")["targets"]
    assert (target["state"], "execute none" in target["evidence"]) == ("judged", True)


@pytest.mark.thorough
def test_a_slow_suite_is_narrowed_and_what_only_its_other_tests_notice_is_not_reported(rig):
    swallows = "def test_refusal():\n    with __import__('pytest').raises(BaseException):\n        slug('a' * 81)\n"
    rig.write({"tests/test_slug.py": f"{TESTS}\n{swallows}\ndef test_slow():\n    __import__('time').sleep(1.5)\n"})
    rig.commit()
    rig.write({"slug.py": LIMITED})
    assert lines(rig.verify("--mutation-time", "2m").ended("done")) == {("slug.py", 2)}


@pytest.mark.parametrize(
    ("flags", "why"), [(["--mutation-time", "0.01s"], "ran out"), (["--no-sandbox"], "without a sandbox")]
)
def test_the_result_says_when_no_fault_was_tried(rig, flags, why):
    rig.commit()
    rig.write({"slug.py": LIMITED})
    result = rig.verify(*flags).ended("done")
    [note] = [finding["summary"] for finding in result["findings"] if finding["source"] == "mutation"]
    assert ("no fault was tried in 3 changed lines" in note, why in note, result["untested"]) == (True, True, [])


def test_a_tested_fix_counts_as_executed_wherever_it_is(rig):
    rig.write(
        {"scripts/slug.py": rig.read("slug.py"), "tests/test_slug.py": TESTS.replace("from slug", "from scripts.slug")}
    )
    rig.commit()
    rig.write({"scripts/slug.py": MENDED, "slug.py": MENDED})
    result = rig.verify().ended("done")
    assert (result["targets"][0]["state"], lines(result)) == ("verified", {("slug.py", 2)})
