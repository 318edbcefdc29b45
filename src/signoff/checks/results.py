"""Compares results by test. It is pure."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from signoff.core.findings import Case, CommandResult, names
from signoff.core.text import count

_START = r"(?:^|[;&|(]\s*)(?:\w+=\S+\s+)*(?:(?:uv|poetry|pipenv) run |npx |timeout \S+ )?\S*?"
_STARTS_A_RUNNER = re.compile(
    rf"{_START}(?:pytest|jest|vitest|python[\d.]* -m (?:pytest|unittest)|node --test|go test|cargo test)(?:\s|\)|$)",
    re.MULTILINE,
)
_RUNS_NOTHING = re.compile(r"--(?:collect-only|co|version|no-run|list\w*|help|bench)\b|\s-(?:bench|c)\b|>")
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
_ONLY_LOOKS = re.compile(r"!?\s*\(*(?:[ef]?grep|rg|test|\[\[?|jq|cat|ls|wc|head|tail|true|echo|find|stat)(?:\s|\)|$)")


def only_looks(command: str) -> bool:
    """It inspects files and runs none, so a file that it reads is its subject, and no harness."""
    return all(_ONLY_LOOKS.match(part) and not re.search(r"\s-(?:exec|ok)", part) for part in _parts(command))


def _parts(command: str) -> list[str]:
    unquoted = re.sub(r"'[^']*'|\"[^\"$`]*\"", "''", command)
    return [part.strip() for part in re.split(r"&&|\|\|?|;|\n|\$\(|`", unquoted) if part.strip()]


def selects_nothing(result: CommandResult) -> bool:
    """It found no test to run, which is not the same as breaking down before the first."""
    return result.passed or bool(_FOUND_NOTHING.search(result.output) or _NOT_THERE_YET.search(result.output))


def ran_no_test(result: CommandResult, baseline: CommandResult) -> bool:
    """Zero tests are a failure only for a command that is there to run tests."""
    command = result.command
    starts_runner = _STARTS_A_RUNNER.search(command) and not _RUNS_NOTHING.search(command)
    expected = result.cases or baseline.cases or starts_runner or _FOUND_NOTHING.search(result.output)
    return bool(expected) and not result.tally.get("passed")


def shortfalls(
    result: CommandResult, baseline: CommandResult, excused: Callable[[Case], bool], *, whole: bool
) -> Iterator[str]:
    """What a run lacks against the baseline. With `whole`, each of the baseline's tests must be there."""
    tolerated = {case.id for case in baseline.failures if baseline.passed}
    ran = {case.id for case in baseline.cases if case.outcome in ("passed", "failed")}
    failing = [case for case in result.failures if case.id not in tolerated]
    skipped = [case for case in result.cases if case.outcome == "skipped" and case.id in ran and not excused(case)]
    gone = [case for case in missing(baseline.cases, result.cases) if not excused(case)] if whole else []
    for cases, problem in ((failing, "failed"), (skipped, "newly skipped"), (gone, "missing")):
        if cases:
            yield f"{count(len(cases), 'test')} {problem}: {names(cases)}"
    if result.exit_code is None:
        yield "it ran out of time"
    elif not failing and not gone and (ran_no_test(result, baseline) or not (result.passed or result.cases)):
        yield "no test ran"


def missing(before: Iterable[Case], after: Iterable[Case]) -> list[Case]:
    """Parameters can put addresses or random values into ids, so a new id of the same test stands in for an old one."""
    old = {case.id: case for case in before if case.outcome in ("passed", "failed")}
    new = {case.id: case for case in after}
    stand_ins = Counter(
        (case.file, case.name) for key, case in new.items() if key not in old and case.outcome == "passed"
    )
    gone = []
    for case in (case for key, case in old.items() if key not in new):
        stand_ins[case.file, case.name] -= 1
        if stand_ins[case.file, case.name] < 0:
            gone.append(case)
    return gone


def is_linter(command: str) -> bool:
    """Every part of it is one. A linter may be given the tests as files, but `make lint test` runs them."""
    parts = [part for part in _parts(command) if not only_looks(part) and not re.match(r"\(*cd ", part)]
    before_files = (
        part if re.match(r"\(*(?:make|just|task|tox|nox)\b", part) else _LINTER.split(part)[0] for part in parts
    )
    return all(map(_LINTER.search, parts)) and not any(re.search(r"test|spec", part) for part in before_files)
