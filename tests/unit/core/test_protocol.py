import pytest
from hypothesis import given
from hypothesis import strategies as st

from signoff.checks.runners.suite import bind_suite, detect_suites
from signoff.core.errors import InputError
from signoff.core.protocol.feasibility import parse_facts
from signoff.core.protocol.lint import audit, refuse_open_ended
from signoff.core.protocol.model import protocol_from_goal
from signoff.core.protocol.parse import parse_protocol
from signoff.providers.scripted.scratch_home import write_files

CLEAN = """\
## INPUT
A shop.

## TARGET
1. Prices round up.
   Check: `make test`
2. The manual says so.

## RESTRICTIONS
- Keep the API.
"""
CHECK = "   Check: `make test`\n"
SAME = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no blank lines": CLEAN.replace("\n\n", "\n"),
    "double spaced": CLEAN.replace("\n", "\n\n"),
    "trailing spaces": CLEAN.replace("\n", "  \n"),
    "all indented": "".join(f"    {line}\n" for line in CLEAN.splitlines()),
    "list indented": CLEAN.replace("1. ", "    1. ").replace("2. ", "    2. ").replace(CHECK, "    " + CHECK),
    "tabs": CLEAN.replace("   Check", "\tCheck").replace("1. ", "1.\t"),
    "no-break spaces": CLEAN.replace("## ", "##\u00a0").replace("1. ", "1.\u00a0"),
    "no space after hashes": CLEAN.replace("## ", "##"),
    "bold, tight": CLEAN.replace("\n\n", "\n")
    .replace("## TARGET", "**Targets:**")
    .replace("## RESTRICTIONS", "__Restrictions__"),
    "plain headings": CLEAN.replace("## ", ""),
    "plain with colons": CLEAN.replace("## INPUT\n", "INPUT: ").replace("## TARGET", "Target:"),
    "underlined": CLEAN.replace("## TARGET", "Target\n------").replace("## INPUT", "Input\n====="),
    "numbered headings": CLEAN.replace("## INPUT", "## 1. Input").replace("## TARGET", "## 2. Target"),
    "decorated heading": CLEAN.replace("## TARGET", "## 🎯 Targets (all needed) ##"),
    "other order": CLEAN[CLEAN.index("## RESTR") :] + CLEAN[: CLEAN.index("## RESTR")],
    "word processor bullets": CLEAN.replace("1. ", "• ").replace("2. ", "• "),
    "no space after number": CLEAN.replace("1. ", "1.").replace("2. ", "2."),
    "brackets": CLEAN.replace("1. ", "1) ").replace("2. ", "2) "),
    "ticked boxes": CLEAN.replace("1. ", "* [x] ").replace("2. ", "* [ ] "),
    "paragraphs": CLEAN.replace("1. ", "").replace("2. ", "\n"),
    "subheadings": CLEAN.replace("1. ", "### ").replace("2. ", "### "),
    "grouped": CLEAN.replace("1. ", "### Code\n1. ").replace("2. ", "### Docs\n2. "),
    "lead-in": CLEAN.replace("1. ", "All of these:\n1. ").replace("- Keep", "Mind this:\n- Keep"),
    "comment": CLEAN.replace("1. ", "<!-- a hint\n## TARGET\n- not this -->\n1. "),
    "rules between": CLEAN.replace("\n\n", "\n\n---\n\n"),
    "notes after": CLEAN.replace("## RESTR", "## Notes\n- no target\n\n## RESTR"),
    "bold label": CLEAN.replace("Check:", "**Check:**"),
    "bare command": CLEAN.replace("`", ""),
    "same line": CLEAN.replace("\n   Check", " Check"),
    "sibling item": CLEAN.replace("1. ", "- ").replace("2. ", "- ").replace("   Check", "- Check"),
    "bare on the same line": CLEAN.replace("\n   Check", " Check").replace("`", ""),
    "in brackets": CLEAN.replace("\n   Check: `make test`", " (check: `$ make test`)"),
    "dash": CLEAN.replace("Check:", "Check -"),
    "letters": CLEAN.replace("1. ", "a) ").replace("2. ", "b) "),
    "longer heading": CLEAN.replace("## INPUT\nA shop.", "INPUT: A shop.").replace(
        "## RESTRICTIONS", "## Restrictions & notes"
    ),
    "full stop": CLEAN.replace("test`", "test`."),
    "next line": CLEAN.replace("Check: ", "Check:\n   "),
    "fenced": CLEAN.replace(CHECK, "   Check:\n   ```sh\n   $ make test\n   ```\n"),
    **{
        f"label {label}": CLEAN.replace("Check:", label)
        for label in ("Command:", "Verify:", "**Acceptance:**", "Test command:", "- Run:", "Verified by", "Done when:")
    },
    "other label, bare": CLEAN.replace("Check:", "Verify:").replace("`", ""),
    "other label, same line": CLEAN.replace("\n   Check", " Verify"),
    "other label, list below": CLEAN.replace("Check: ", "Acceptance:\n   - "),
    "other label, fenced": CLEAN.replace(CHECK, "   Verify:\n   ```bash\n   make test\n   ```\n"),
    "other label, at the margin": CLEAN.replace(CHECK, "\n**Verify:**\n- `make test`\n\n"),
    "colour codes": CLEAN.replace("make test", "\x1b[1mmake test\x1b[0m"),
    "double quotes": CLEAN.replace("`", '"'),
    "single quotes": CLEAN.replace("`make test`", "'make test'."),
    "quotes in backticks": CLEAN.replace("make test", '"make test"'),
    "bare with a prompt": CLEAN.replace("`make test`", "$ make test"),
    "bare in a sentence": CLEAN.replace("`make test`", "run make test."),
    "bare on the next line": CLEAN.replace("`make test`", "\n     make test"),
    "backslash": CLEAN.replace("`make test`", "make \\\n     test"),
    "backslash in backticks": CLEAN.replace("make test", "make \\\n     test"),
    "backslash as a line break": CLEAN.replace("test`", "test`\\"),
    "wrapped in backticks": CLEAN.replace("make test", "make\n   test"),
    **{
        f"restrictions as {label}": CLEAN.replace("## RESTRICTIONS", label)
        for label in ("Constraints:", "**Constraints**", "### Rules", "## Constraints", "Constraints", "Rules\n-----")
    },
    "constraints, tight": CLEAN.replace("\n## RESTRICTIONS", "Constraints:"),
    "constraints on one line": CLEAN.replace("## RESTRICTIONS\n-", "Constraints:"),
    "constraints as an item": CLEAN.replace("## RESTRICTIONS\n", "- Constraints:\n  "),
    "constraints numbered on": CLEAN.replace("## RESTRICTIONS\n-", "Constraints:\n3."),
    **{
        f"context as {label}": CLEAN.replace("## RESTR", f"{label}\n- no target\n\n## RESTR")
        for label in (
            "Notes:",
            "**Background**",
            "### Implementation notes",
            "NOTES",
            "_Hints:_",
            "### 💡 Nice to have",
        )
    },
    "notes between targets": CLEAN.replace("2. ", "\nNotes:\n- no target\n\n2. "),
    "note between paragraphs": CLEAN.replace("1. ", "").replace("2. ", "\nNote: no target.\n\n"),
    "notes after restrictions": CLEAN + "\nNotes:\n- no restriction\n",
    "grouped in bold": CLEAN.replace("1. ", "**Code**\n- ").replace("2. ", "\n**Docs**\n- "),
    "also": CLEAN.replace("2. ", "\nAlso:\n- "),
    "acceptance criteria": CLEAN.replace("2. ", "\n## Acceptance criteria\n- [ ] "),
    "fenced at the margin": CLEAN.replace(CHECK, "\nCheck:\n\n```\nmake test\n```\n"),
}


@pytest.mark.parametrize("form", SAME)
def test_a_protocol_reads_the_same_however_it_is_typed(form):
    brief = parse_protocol(SAME[form])
    assert [(t.text, t.check) for t in brief.targets] == [
        ("Prices round up.", "make test"),
        ("The manual says so.", None),
    ]
    assert (brief.input.strip("\n-"), brief.restrictions) == ("A shop.", ("Keep the API.",))


ONE = "## TARGET\n1. Totals are right.\n"


@pytest.mark.parametrize("label", ["## Checks", "### Verification", "Acceptance:", "**Tests**", "## How to verify"])
@pytest.mark.parametrize(
    "body",
    [
        "- `pytest -q`",
        "pytest -q",
        "Run these:\n```sh\n$ pytest -q\n```",
        "1. Run `pytest -q`.",
        "- [ ] `pytest -q` passes",
        "- Unit tests: `pytest -q`",
        "    pytest \\\n      -q",
    ],
)
def test_a_section_of_checks_is_run(label, body):
    def read(targets):
        return [(t.text, t.check) for t in parse_protocol(f"{targets}\n{label}\n{body}\n").targets]

    assert read(ONE) == [("Totals are right.", "pytest -q")]
    assert read(ONE + "2. It is documented.\n")[1:] == [
        ("It is documented.", None),
        ("`pytest -q` succeeds.", "pytest -q"),
    ]


@pytest.mark.parametrize(
    ("typed", "check"),
    [
        ("\n## RESTRICTIONS\n- None\n\nChecks:\n- `a`\n- `b`", "(a) && (b)"),
        ("CONSTRAINTS:\n- None\nCHECKS:\n- pytest -q", "pytest -q"),
        ("Acceptance criteria:\n- `pytest -q`", "pytest -q"),
        ("   Check: Rscript t.R", "Rscript t.R"),
        ("Checks:\n- `a`\n- `b`", "(a) && (b)"),
        ("   Check: `a`\n   `make lint`", "(a) && (make lint)"),
        ("   Check: `a`\n\n## Checks\n- `a`\n- `b`", "(a) && (b)"),
        ("   Check: make &&\n     make test", "make && make test"),
        ("   Check: pytest\n     --maxfail 1", "pytest --maxfail 1"),
        ('   Check: "$PYTHON" -m pytest -k "a or b"', '"$PYTHON" -m pytest -k "a or b"'),
        ("   Check: ruff check .", "ruff check ."),
        ("   Check: go test ./...", "go test ./..."),
        ("   Check: `grep '“a” –b' f`", "grep '“a” –b' f"),
        ("   Check:\n   ```\n   pytest \\\n     -q\n   ```", "pytest \\\n  -q"),
        ("   Verify: make sure that cents add up", None),
        ("   Tests: `test_totals`", None),
    ],
)
def test_a_check_is_read_whole(typed, check):
    assert [target.check for target in parse_protocol(ONE + typed).targets] == [check]


@pytest.mark.parametrize(
    "label", ["### Out of scope", "## Non-goals", "**Do not:**", "Out of scope", "Non-goals for now:"]
)
def test_what_is_ruled_out_is_a_restriction_that_keeps_its_label(label):
    brief = parse_protocol(f"{ONE}\n{label}\n- touch the printer\n")
    assert (len(brief.targets), brief.restrictions) == (1, (f"{label.strip('#*: ')}: touch the printer",))


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        (ONE + "\n## Testing\nWe mostly use `pytest -q`, which is slow.", "under “Testing” do not run"),
        (ONE + "\n## Notes\nCommand: `pytest -q`", "does not run"),
        (ONE + "\n## Acceptance criteria\n- `git push` is rejected", "Target 2 has no check"),
        (ONE + "## RESTRICTIONS\n- Keep it tidy.\n  Verify: `ruff check .`", "does not run"),
        (ONE + "\n### Comments\n- Anyone can post one.", "under “Comments” is read as context"),
        ("## INPUT\nA shop.\n\nConstraints:\n- Stay small.\n" + ONE, "“Constraints” stands in INPUT"),
    ],
)
def test_what_is_taken_as_words_is_pointed_out(text, remark):
    brief = parse_protocol(text)
    assert (brief.commands, remark in " ".join(brief.remarks)) == ([], True)


def test_words_after_a_shared_check_are_kept():
    target = parse_protocol(ONE + "## Checks\n- `pytest -q` prints no warning").targets[1]
    assert (target.text, target.check) == ("`pytest -q` prints no warning", "pytest -q")


def test_labels_inside_a_target_stay_there():
    text = "## TARGET\n- Notes: can be exported.\n  Constraints:\n  - as CSV\n- Avoid: double counting."
    assert [target.text for target in parse_protocol(text).targets] == [
        "Notes: can be exported.\nConstraints:\n- as CSV",
        "Avoid: double counting.",
    ]


def test_only_a_pipe_that_we_cannot_guard_gets_a_remark():
    checks = ("pytest | head", "sh -c 'pytest | head'", "sh -c 'pytest' | head")
    assert [audit(protocol_from_goal("It works.", [check])).targets[0].evidence for check in checks] == [
        True,
        False,
        True,
    ]


def test_details_stay_with_their_target():
    item = (
        "1. Parse it:\n   - dates\n   - sums\n   ```\n   Check: `no`\n   # TARGET\n   ```\n   Check: `a` and `b || c`\n"
    )
    [target] = parse_protocol(f"## TARGET\n{item}\nInput: a list.\n").targets
    assert target.text == "Parse it:\n- dates\n- sums\n```\nCheck: `no`\n# TARGET\n```"
    assert target.check == "(a) && (b || c)"


def test_ordinary_words_are_taken_for_no_heading_and_no_check():
    brief = parse_protocol("## TARGET\n1. Add a health check: `GET /health`\n\nInput:\nan example\n\n2. Document it.")
    assert [(t.text, t.check) for t in brief.targets] == [
        ("Add a health check: `GET /health`", None),
        ("Document it.", None),
    ]
    assert "an example” is no list item" in brief.remarks[0]


def test_no_words_of_the_user_are_lost():
    brief = parse_protocol(
        "# Shop\n## TARGET\n- A.\n  Check: `ls` prints a\n\nMind leap days.\n## Background\nOld code."
    )
    assert "prints a" in brief.targets[0].text
    assert all(words in brief.notes for words in ("# Shop", "Mind leap days.", "Old code."))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("## INPUT\nx", "no TARGET"),
        ("## TARGET\n<!-- later -->\n- \n## INPUT\nx", "empty"),
        (CLEAN + "**Target**\n- More.", "lines 4 and 11"),
        (f"```markdown\n{CLEAN}```", "inside a ``` code block"),
        (CLEAN.replace(" `make test`", ""), "no command"),
        (CLEAN.replace("test`", "test` is quick and `make lint` too"), "second command"),
        (CLEAN.replace("2. ", "## Docs\n2. A.\n   Check: `x`\n3. "), "outside the TARGET"),
        (CLEAN.replace("## RESTRICTIONS", "Things to bear in mind:"), "“Things to bear in mind:”, after the targets"),
        (CLEAN.replace("\n## RESTRICTIONS", "**Gotchas**"), "Gotchas"),
        (CLEAN.replace("## RESTRICTIONS\n-", "### History\n"), "History"),
        (CLEAN.replace("2. ", "### Notes\n2. "), "goes on with the numbers"),
        (CLEAN.replace("## RESTRICTIONS", "Things that we do not want"), "do not want"),
        (CLEAN + "## Checks\n| unit | `pytest -q` |", "not clear what to run"),
        (CLEAN.replace("`make test`", "make test (must be fast)"), "reads as words"),
        (CLEAN + "- Stay tidy. Check: `make lint`", "outside the TARGET"),
        (CLEAN + "  Check: `make lint`", "outside the TARGET"),
        (CLEAN.replace("`make test`", "make test \\"), "breaks off"),
        (CLEAN.replace("`make test`", "the page looks right"), "reads as words"),
        (CLEAN.replace("`make test`", '"make test" and "make lint"'), "reads as words"),
        (CLEAN.replace("make test", "! grep “TODO” a.py"), "curly quote"),
        (CLEAN.replace("make test", "pytest –q"), "long dash"),
        (CLEAN.replace("`make test`", "`make test"), "two backticks"),
        (CLEAN.replace("`make test`", "‘make test’"), "two backticks"),
    ],
)
def test_an_unclear_protocol_is_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_protocol(text)


PIECES = [
    "## TARGET",
    "**Input**",
    "- a",
    "  - b",
    "1.",
    "Check:",
    "   Check: `x`",
    "```",
    "`y`",
    "",
    "### h",
    "#",
    "    z",
    "---",
    "Notes:",
    "## Checks",
    "Verify:",
    "Check: a \\",
    "**Out of scope**",
    "2. c",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_text_gives_a_brief_or_a_clear_error(lines):
    try:
        brief = parse_protocol("\n".join(["## TARGET", *lines]))
    except InputError:
        return
    assert all(target.text for target in brief.targets)
    assert 0 <= audit(brief).quality <= 1


def test_quality_follows_what_can_be_verified():
    good = CLEAN.replace("Prices round up.", "`price()` returns whole cents.").replace("2. The manual says so.\n", "")
    scores = [audit(parse_protocol(text)) for text in (good, CLEAN, "## TARGET\nMake things nicer.")]
    assert [score.rating for score in scores] == ["excellent", "fair", "poor"]
    assert "no INPUT" in scores[2].remarks[0]
    assert not audit(protocol_from_goal("It works.", ["pytest || true"])).targets[0].evidence


@pytest.mark.parametrize("goal", ["Improve the code.", "Refactor and optimise utils.py", "Performance is enhanced."])
def test_an_open_ended_target_is_refused_with_a_better_one(goal):
    with pytest.raises(InputError, match="A better target"):
        refuse_open_ended(protocol_from_goal(goal, []))
    assert not audit(protocol_from_goal(goal, ["make bench"])).targets[0].refused


@pytest.mark.parametrize("goal", ["Optimise start-up to under 2 s.", "Document the `optimize` flag."])
def test_a_measured_target_is_not_open_ended(goal):
    assert not audit(protocol_from_goal(goal, [])).targets[0].refused


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tests/test_a.py": "", ".venv/bin/python": ""}, ".venv/bin/python -m pytest -q"),
        ({"tests/test_a.py": "unittest.TestCase"}, "-m unittest discover -s tests"),
        ({"package.json": '{"scripts": {"test": "jest"}}', "yarn.lock": ""}, "yarn test"),
        ({"Cargo.toml": ""}, "cargo test"),
        ({"go.mod": ""}, "go test ./..."),
        ({"Makefile": "test: all\n", "package.json": '{"scripts": {"test": "echo \\"Error\\""}}'}, "make test"),
    ],
)
def test_the_projects_test_command_is_found(tmp_path, files, command):
    write_files(tmp_path, files)
    assert next(iter(detect_suites(tmp_path).values())).endswith(command)


@pytest.mark.parametrize(
    ("goal", "ending"),
    [
        ("The test suite is green.", "pytest -q"),
        ("Fix it so that it passes all the tests.", "pytest -q"),
        ("Every test in tests/test_a.py passes.", "pytest -q tests/test_a.py"),
        ("`npm test` passes.", "npm test"),
        ("Add a test. Callers pass a list.", None),
        ("The new test does not pass yet.", None),
    ],
)
def test_only_a_target_that_says_tests_pass_is_bound(tmp_path, goal, ending):
    write_files(tmp_path, {"tests/test_a.py": "", "package.json": '{"scripts": {"test": "jest"}}'})
    [target] = bind_suite(protocol_from_goal(goal, []), tmp_path).targets
    assert target.check.endswith(ending) if ending else target.check is None


def test_a_misspelt_heading_is_pointed_out():
    brief = parse_protocol("# Bills\n## TARGET\n1. It works.\n## RESTRICTONS\n- Stay small.\n## Notes\nNone.")
    assert brief.remarks == ("The section “RESTRICTONS” counts only as context. Did you mean RESTRICTIONS?",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{gates: []}", "not valid JSON"), ("[" * 100_000, "nested too deeply"), ('{"gates": 3}', "gates:")],
    ids=["syntax", "depth", "type"],
)
def test_a_feasibility_file_that_cannot_be_read_is_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_facts(text)
