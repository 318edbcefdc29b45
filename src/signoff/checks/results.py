"""Compares results by test, and tells what kind of command a check is. It does no I/O."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from signoff.checks.runners.invocations import must_report_tests
from signoff.checks.runners.registry import RUNNERS
from signoff.checks.syntax.shell import SimpleCommand, simple_commands
from signoff.core.findings import Case, CommandResult, names
from signoff.core.text import count, one_line, some

_FOUND_NOTHING = re.compile(
    r"Ran 0 tests|no tests ran|No tests? (?:files )?found|no test(?:s to run| files)|running 0 tests|[#ℹ] tests 0"
)
_NOT_THERE_YET = re.compile(
    r"directory not found|No rule to make target|Missing script|no test specified|no test target named|Could not find '"
    r"|can't open file|Start directory is not importable|ERROR: not found|No such file or directory"
)
_LINTER = re.compile(
    r"\b(?:ruff|flake8|pylint|mypy|pyright|black|isort|eslint|prettier|tsc|clippy|vet|gofmt|fmt|lint|format|typecheck)\b"
)
_INSPECTORS = frozenset(
    {
        "grep",
        "egrep",
        "fgrep",
        "rg",
        "test",
        "[",
        "jq",
        "cat",
        "ls",
        "wc",
        "head",
        "tail",
        "true",
        "echo",
        "find",
        "stat",
    }
)
_TASK_RUNNERS = ("make", "just", "task", "tox", "nox")
_LONGEST_ERROR = 300


def only_inspects_files(command: str) -> bool:
    """Whether a command inspects files and runs none. A file that it reads is then its subject, and no harness."""
    parts = simple_commands(command)
    return parts is not None and all(map(_inspects, parts))


def _inspects(part: SimpleCommand) -> bool:
    starts_a_program = any(word.text.startswith(("-exec", "-ok")) for word in part.words)
    return part.program in _INSPECTORS and not starts_a_program


def selects_nothing(result: CommandResult) -> bool:
    """Whether a command found no test to run, which is not the same as breaking down before the first."""
    return result.passed or bool(_FOUND_NOTHING.search(result.output) or _NOT_THERE_YET.search(result.output))


def ran_no_test(result: CommandResult, baseline: CommandResult) -> bool:
    """Whether a command that is there to run tests has passed none."""
    expected = (
        result.cases or baseline.cases or must_report_tests(result.command) or _FOUND_NOTHING.search(result.output)
    )
    return bool(expected) and not result.tally.get("passed")


def old_failures(result: CommandResult, baseline: CommandResult) -> list[Case]:
    """The tests that fail as they did at the start. It is empty if a run showed too little to compare."""
    if result.exit_code is None or baseline.exit_code is None:
        return []
    before = {(case.id, case.outcome) for case in baseline.failures if case.name or case.outcome == "unloaded"}
    return [case for case in result.failures if (case.id, case.outcome) in before]


def shortfalls(
    result: CommandResult,
    baseline: CommandResult,
    excused: Callable[[Case], bool],
    *,
    whole: bool,
    may_fail: Iterable[Case] = (),
) -> Iterator[str]:
    """What a run lacks against the baseline. With `whole`, each of the baseline's tests must be there."""
    tolerated = {case.id for case in baseline.failures if baseline.passed} | {case.id for case in may_fail}
    ran = {case.id for case in baseline.cases if case.outcome in ("passed", "failed")}
    failing = [case for case in result.failures if case.id not in tolerated]
    skipped = [case for case in result.cases if case.outcome == "skipped" and case.id in ran and not excused(case)]
    gone = [case for case in missing(baseline.cases, result.cases) if not excused(case)] if whole else []
    if error := load_failure(result, baseline):
        yield error
        unloaded = _newly_unloaded(result, baseline)
        failing = [case for case in failing if case not in unloaded]
        gone = [case for case in gone if not _may_be_in(case, unloaded)]
    for cases, problem in ((failing, "failed"), (skipped, "newly skipped"), (gone, "missing")):
        if cases:
            yield f"{count(len(cases), 'test')} {problem}: {names(cases)}"
    if result.exit_code is None:
        yield "it ran out of time"
    elif not (error or failing or gone):
        broke_down = not result.passed and not result.cases
        if broke_down or ran_no_test(result, baseline):
            yield "no test ran"


def load_failure(result: CommandResult, baseline: CommandResult) -> str | None:
    """Says which tests a compile or import error kept from running, with the error's own line. None if none did."""
    unloaded = _newly_unloaded(result, baseline)
    stopped_early = not result.cases and result.exit_code not in (0, None)
    errors = _load_errors(result.output) if unloaded or stopped_early else []
    if not errors:
        return None
    # A file that did not load before the work still prints its error, which is not the one to report.
    known = _load_errors(baseline.output)
    error = next((error for error in errors if error not in known), errors[0])
    if unloaded:
        files = some(case.file or case.id.removeprefix("unittest.loader._FailedTest.") for case in unloaded)
        return f"{files} did not load, because of a compile or import error: {error}"
    return f"no test ran, because of a compile or import error: {error}"


def _newly_unloaded(result: CommandResult, baseline: CommandResult) -> list[Case]:
    before = {case.id for case in baseline.cases if case.outcome == "unloaded"}
    return [case for case in result.cases if case.outcome == "unloaded" and case.id not in before]


def _may_be_in(case: Case, unloaded: list[Case]) -> bool:
    """Whether a test may belong to what did not load. Where no file is named, any test may."""
    return not unloaded or any(not other.file or other.file == case.file for other in unloaded)


def _load_errors(output: str) -> list[str]:
    errors = []
    for pattern in (pattern for runner in RUNNERS for pattern in runner.load_errors):
        for match in pattern.finditer(output):
            error = one_line(match["error"], _LONGEST_ERROR)
            if place := match.groupdict().get("place"):
                error += " ({})".format(place.replace('"', ""))
            errors.append(error)
    return errors


def missing(before: Iterable[Case], after: Iterable[Case]) -> list[Case]:
    """The tests that ran before and are gone.

    Parameters can put addresses or random values into ids, so a new id of the same test stands in for an old one.
    """
    old = {case.id: case for case in before if case.outcome in ("passed", "failed")}
    new = {case.id: case for case in after}
    # A stored baseline may hold only totals from a runner whose tests have names by now. Then only numbers compare.
    has_names = any(case.name for case in old.values())

    def test_of(case: Case) -> tuple[str | None, str]:
        return (case.file, case.name) if has_names else (None, "")

    stand_ins = Counter(test_of(case) for key, case in new.items() if key not in old and case.outcome == "passed")
    gone = []
    for case in (case for key, case in old.items() if key not in new):
        stand_ins[test_of(case)] -= 1
        if stand_ins[test_of(case)] < 0:
            gone.append(case)
    return gone


def is_linter(command: str) -> bool:
    """Whether a command runs nothing but linters."""
    parts = simple_commands(command)
    return parts is not None and all(_lints(part) for part in parts if not _inspects(part) and part.program != "cd")


def _lints(part: SimpleCommand) -> bool:
    # A word in quotes is data, such as a message or a script, and names no program.
    text = " ".join(word.text for word in part.words if word.text == word.source)
    linter = _LINTER.search(text)
    if not linter:
        return False
    # A linter may be given the tests as files, but `make lint test` runs them.
    tasks = text if part.program in _TASK_RUNNERS else text[: linter.start()]
    return not re.search(r"test|spec", tasks)
