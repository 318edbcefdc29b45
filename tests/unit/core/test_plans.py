"""Task graphs, merges and scores, with no engine."""

import json
import re
import subprocess

import pytest

from signoff.checks.runners.suite import syntax_check
from signoff.core.errors import InputError
from signoff.core.plan import overlap, parse_plan
from signoff.core.protocol.model import Protocol, Target
from signoff.core.protocol.parse import as_protocol, parse_protocol
from signoff.providers.scripted.scratch_home import write_files
from signoff.workflows.planner import read_plan
from signoff.workflows.task_suite import Score
from signoff.workspace.ignore import freeze_rules
from signoff.workspace.merge import merge
from signoff.workspace.workspace import Workspace


def plan(*tasks):
    return json.dumps([{"id": number, "title": "t", **task} for number, task in enumerate(tasks, 1)])


def test_a_plan_is_read_as_people_and_models_write_it():
    text = plan(
        {"depends_on": 2, "files": ".\\src\\a.py", "risk_level": "High ", "why": "x"}, {"brief": None, "files": None}
    )
    second, first = parse_plan(text)
    assert (second.id, first.depends_on, first.files, first.risk_level) == ("2", ("2",), ("src/a.py",), "high")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (plan({"depends_on": [2]}, {"depends_on": [1]}), "cycle: 1 → 2 → 1"),
        (plan({"depends_on": [1]}), "cycle"),
        (plan({"depends_on": [7]}), "unknown id: 7"),
        (plan({}, {"id": 1}), "More than one task has the id 1"),
        (plan({"dependsOn": [1]}), "dependsOn"),
        (plan({"risk_level": "grave"}), "Task 1, risk_level"),
        *(
            (plan({"files": [path]}), "outside")
            for path in ("../x", "a/../../x", "/etc/x", "~/x", "C:\\x", ".git/x", "link/x")
        ),
        (plan(*[{}] * 101), "1 to 100"),
        ("[]", "1 to 100"),
        ("[1]", "Task 1"),
        ("[{},]", "not valid JSON"),
    ],
)
def test_a_wrong_plan_is_refused_with_its_cause(tmp_path, text, cause):
    write_files(tmp_path, {"plan.json": text, "work/a": ""})
    (tmp_path / "work/link").symlink_to(tmp_path)
    with pytest.raises(InputError, match=re.escape(cause)):
        read_plan(tmp_path / "plan.json", tmp_path / "work")


def test_files_overlap_by_name_folder_or_pattern():
    assert [overlap([name], ["src/a.py"]) for name in ("src/a.py", "src", "src/*.py", ".", "sr", "a.py")] == [
        True
    ] * 4 + [False] * 2


@pytest.mark.parametrize(
    ("theirs", "ours", "conflicts"),
    [
        ("sed -i s/^1$/one/ a", "sed -i s/9/nine/ a", []),
        ("echo same > b", "echo same > b", []),
        ("echo 1 > x.log", "echo 2 > x.log", []),
        ("echo x >> a", "echo y >> a", ["a"]),
        ("rm a", "echo y >> a", ["a"]),
        ("echo 1 > b", "echo 2 > b", ["b"]),
        ("mkdir b; touch b/c", "touch b", ["b/c"]),
        ("touch b", "mkdir b; touch b/c", ["b"]),
    ],
)
def test_a_merge_keeps_both_changes_or_names_the_conflict(home, tmp_path, theirs, ours, conflicts):
    root = tmp_path / "work"
    write_files(root, {"a": "".join(f"{n}\n" for n in range(1, 10)), ".gitignore": "*.log"})
    workspace = Workspace(home, root, "run", freeze_rules(root))
    snapshots = [base := workspace.snapshot()]
    for command in (theirs, ours):
        workspace.reset(base)
        subprocess.run(command, shell=True, cwd=root, check=True)
        snapshots.append(workspace.snapshot())
    merged = merge(workspace.history, *snapshots)
    workspace.apply(merged.edits)
    assert list(merged.conflicts) == conflicts
    assert ("one" in theirs) == (re.search(r"(?s)one.*nine", (root / "a").read_text()) is not None)


@pytest.mark.parametrize(
    ("new", "accepted"),
    [
        (Score(3, 1, 900, 900), True),
        (Score(3, 2, 1, 1), False),
        (Score(1, 0, 1, 1), False),
        (Score(2, 1, 99, 10), True),
        (Score(2, 0, 99, 11), False),
        (Score(2, 1, 100, 10), False),
    ],
)
def test_a_policy_is_ranked_by_regressions_successes_and_then_its_cost(new, accepted):
    assert new.beats(Score(successes=2, regressions=1, tokens=100, seconds=10)) == accepted


def test_a_brief_is_written_as_a_protocol_that_reads_back_the_same():
    targets = (Target(text="One\nand more", check="echo `a`\nb"), Target(text="Two", check="c"), Target(text="Three"))
    brief = Protocol(input="Now.", targets=targets, restrictions=("No\nway", "Nor this"))
    assert parse_protocol(as_protocol(brief)) == brief


@pytest.mark.parametrize("name", ["a.py", "a.js"])
def test_with_no_tests_the_syntax_check_can_fail(tmp_path, name):
    def passes(text):
        write_files(tmp_path, {name: text, f"node_modules/{name}": "("})
        return not subprocess.run(syntax_check(tmp_path), shell=True, cwd=tmp_path, capture_output=True).returncode

    assert (passes("1"), passes("(")) == (True, False)
