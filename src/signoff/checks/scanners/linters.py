"""How each scanner of source code is started, and how its answer is read."""

import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from signoff.checks.scanners.kinds import is_python, is_source
from signoff.checks.scanners.process import ToolOutput
from signoff.checks.scanners.report import UNREAD, ToolError

RULES = Path(__file__).with_name("rules.yaml")
"""Copied beside the files, since Signoff itself may be installed where the sandbox hides it."""

# Bandit's own severity does not serve: it rates any MD5 as high, and `eval` as medium.
_BANDIT_SERIOUS = {"B102", "B301", "B307", "B323", "B501", "B506", "B507"}
_BANDIT_SERIOUS_IF_HIGH = {"B602", "B605"}
_BANDIT_OFF = "B101,B403,B404,B603,B607"  # any assert, and any use of subprocess
# Each file is seen alone, without the project's dependencies. What pyflakes reports anyway is left to it.
_PYLINT_OFF = (
    "C,R,I,import-error,no-name-in-module,relative-beyond-top-level,no-member,fixme,unused-import,unused-variable,"
    "undefined-variable,undefined-all-variable,unused-argument,redefined-outer-name,protected-access"
)
# deadcode takes what only an unused function uses for unused too, which in a library is every import and variable.
_DEADCODE_ON = ("DC02", "DC03", "DC04")
_MOST_BRANCHES = 20


@dataclass(frozen=True)
class RawIssue:
    file: str
    """Any text that names our copy of the file."""
    line: int
    rule: str
    message: str
    serious: bool = False


@dataclass(frozen=True)
class Linter:
    name: str
    options: str
    read: Callable[[ToolOutput], Iterator[RawIssue]]
    concerns: Callable[[str], bool] = is_python
    whole_project: bool = False


def _bandit(output: ToolOutput) -> Iterator[RawIssue]:
    answer = json.loads(output.expect(0, 1).out)
    for error in answer["errors"]:
        yield RawIssue(error["filename"], 1, UNREAD, error["reason"])
    for found in answer["results"]:
        rule, high = found["test_id"], found["issue_severity"] == "HIGH"
        serious = rule in _BANDIT_SERIOUS or (high and rule in _BANDIT_SERIOUS_IF_HIGH)
        # For a call, Bandit names the line of one argument, and Semgrep the first.
        line = found["line_range"][0] if serious else found["line_number"]
        yield RawIssue(found["filename"], line, rule, found["issue_text"], serious)


def _semgrep(output: ToolOutput) -> Iterator[RawIssue]:
    answer = json.loads(output.expect(0).out)
    for error in answer["errors"]:
        if not error.get("path"):
            raise ToolError(f"it failed: {error['message'][:300]}")
        yield RawIssue(error["path"], 1, UNREAD, "a part of it could not be parsed, or took too long")
    if not answer["paths"]["scanned"]:
        raise ToolError("it passed over every file")
    for found in answer["results"]:
        serious = found["extra"]["severity"] == "ERROR"
        yield RawIssue(found["path"], found["start"]["line"], found["check_id"], found["extra"]["message"], serious)


def _pylint(output: ToolOutput) -> Iterator[RawIssue]:
    for found in json.loads(output.expect(*range(32)).out):  # a bit for each kind of message
        if found["type"] == "fatal" or found["symbol"] == "syntax-error":
            yield RawIssue(found["path"], found["line"], UNREAD, "it could not be parsed")
        else:
            yield RawIssue(found["path"], found["line"], found["symbol"], found["message"])


def _ruff(output: ToolOutput) -> Iterator[RawIssue]:
    for found in json.loads(output.expect(0, 1).out):
        yield RawIssue(found["filename"], found["location"]["row"], found["code"] or "invalid-syntax", found["message"])


def _pyflakes(output: ToolOutput) -> Iterator[RawIssue]:
    for file, line, message in _located(output.expect(0, 1).out):
        yield RawIssue(file, line, "pyflakes", message)
    yield from _unread_files(output, found=output.code == 1)


def _vulture(output: ToolOutput) -> Iterator[RawIssue]:
    for file, line, message in _located(output.expect(0, 1, 3).out):
        rule = "unused" if message.startswith("unused") else "unreachable"
        yield RawIssue(file, line, rule, re.sub(r" \(\d+% confidence\)$", "", message))
    yield from _unread_files(output, found=output.code != 0)


def _deadcode(output: ToolOutput) -> Iterator[RawIssue]:
    for file, line, words in _located(output.expect(0, 1).out):
        rule, _, message = words.partition(" ")
        if rule in _DEADCODE_ON:
            yield RawIssue(file, line, rule, message)
    for file in re.findall(r"Failed to parse (\S+)", output.out + output.err):
        yield RawIssue(file, 1, UNREAD, "it could not be parsed")
    yield from _unread_files(output, found=output.code == 1)


def _pyscn(output: ToolOutput) -> Iterator[RawIssue]:
    """Read pyscn's findings, all of which it writes to stderr."""
    output.expect(0, 1)
    if output.code and not _located(output.err):
        output.expect(0)
    for file in re.findall(r"^(\S+): parse_error", output.err, re.MULTILINE):
        yield RawIssue(file, 1, UNREAD, "it could not be parsed")
    for file, line, message in _located(output.err):
        if message.startswith("unreachable"):
            yield RawIssue(file, line, "unreachable", message.split()[0].replace("_", " "))
        else:
            yield RawIssue(file, line, "complexity", message)


def _located(text: str) -> list[tuple[str, int, str]]:
    """Lines such as `after/m1.py:3:7: words`."""
    found = re.findall(r"^((?:before|after|context)\S+?\.py):(\d+):(?:\d+:)? (.*?)\r?$", text, re.MULTILINE)
    return [(file, int(line), message) for file, line, message in found]


def _unread_files(output: ToolOutput, *, found: bool) -> Iterator[RawIssue]:
    """The files that a tool with plain output could not read. It has failed if it names nothing for its exit code."""
    pattern = r"^(?:Error: Could not read file )?((?:before|after|context)\S+?\.py)\b(?!:\d+: \w+Warning)"
    files = re.findall(pattern, output.err, re.MULTILINE)
    if found and not files and not _located(output.out):
        output.expect(0)
    return (RawIssue(file, 1, UNREAD, "it could not be parsed") for file in files)


LINTERS = (
    Linter("bandit", f"--quiet --recursive --format=json --ignore-nosec --skip={_BANDIT_OFF}", _bandit),
    Linter(
        "semgrep",
        # --experimental stays in the native program, which starts ten times as fast.
        f"scan --experimental --metrics=off --disable-version-check --config={RULES.name} --json --quiet"
        " --disable-nosem --no-git-ignore --no-rewrite-rule-ids --max-target-bytes=0 --project-root=.",
        _semgrep,
        concerns=is_source,
    ),
    Linter(
        "pylint",
        f"--rcfile={os.devnull} --recursive=y --persistent=n --output-format=json --disable={_PYLINT_OFF}",
        _pylint,
    ),
    Linter("pyflakes", "", _pyflakes),
    Linter(
        "ruff",
        "check --isolated --no-cache --no-respect-gitignore --ignore-noqa --output-format=json"
        " --target-version=py314 --select=E4,E7,E9,F,B",
        _ruff,
    ),
    Linter("vulture", "", _vulture, whole_project=True),
    Linter("deadcode", "--no-color --ignore-names=test_*,Test* --", _deadcode, whole_project=True),
    Linter(
        "pyscn",
        f"check --config=pyscn.toml --select=complexity,deadcode --max-complexity={_MOST_BRANCHES}"
        " --allow-parse-errors",
        _pyscn,
    ),
)


def write_settings(folder: Path) -> None:
    """Write Semgrep's rules and pyscn's settings. pyscn would look in the folders above, and pass over tests."""
    (folder / RULES.name).write_bytes(RULES.read_bytes())
    (folder / "pyscn.toml").write_text('[analysis]\nexclude_patterns = ["none"]\n')
