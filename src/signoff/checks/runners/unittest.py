"""Python's unittest, whose results probes/sitecustomize.py notes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from signoff.checks.runners import python, reports
from signoff.checks.runners.base import FilePatterns, Launch, Project, Runner, RunnerOutput, Variable
from signoff.checks.runners.console import unnamed
from signoff.core.findings import Case
from signoff.workspace.sandbox.quoting import joined

_TOTALS = re.compile(r"^Ran (\d+) tests? in [\d.]+s\s+(?:OK|FAILED)(?: \((.*)\))?$", re.MULTILINE)
# The innermost frame of a traceback, and the error after it.
_FRAME = r'^  File "(?P<place>[^<\n].*", line \d+).*\n(?:    .*\n)*'
_MODULE_DID_NOT_LOAD = re.compile(
    rf"Failed to import test module: (?s:.*?)(?:{_FRAME})?^(?P<error>[\w.]+: .*)", re.MULTILINE
)
_PROGRAM_DID_NOT_LOAD = re.compile(
    rf"(?:{_FRAME})?^(?P<error>(?:Syntax|Indentation|Tab|Import|ModuleNotFound)Error: (?!Failed to import test).*)",
    re.MULTILINE,
)


def _detect(project: Project) -> str | None:
    root = project.files
    if python.likeliest_runner(root) != "unittest":
        return None
    command = f"{python.interpreter(project.root)} -m unittest"
    # Discovery enters packages only, so it must start at the deepest folder that is none.
    start = python.sample_of_tests(root)[0].parent
    while start != root and (start / "__init__.py").exists():
        start = start.parent
    if start == root:
        return command
    return f"{command} discover -s {joined([start.relative_to(root).as_posix()])}"


def _instrument(launch: Launch) -> list[Variable]:
    return [python.startup_hook(launch)]


def _parse(seen: RunnerOutput) -> list[Case]:
    return _noted(seen) or list(_totals(seen.transcript))


def _noted(seen: RunnerOutput) -> list[Case]:
    cases: dict[str, Case] = {}
    for line in b"".join(seen.reports("unittest.jsonl")).splitlines():
        with suppress(ValueError, TypeError, AttributeError):
            test, path, outcome = json.loads(line)
            # These stand for a module or a class that failed before its tests could run.
            if outcome == "failed" and (test.startswith("unittest.loader.") or " (" in test):
                outcome = "unloaded"
            if test not in cases or cases[test].outcome != "failed":
                file = reports.relative(path, seen.workspace)
                cases[test] = Case(id=test, name=test.rpartition(".")[2], file=file, outcome=outcome)
    return list(cases.values())


def _totals(transcript: str) -> Iterator[Case]:
    """Unnamed cases from unittest's last lines, for a process that did not run our start-up hook."""
    for total, remarks in _TOTALS.findall(transcript):
        counts = {name: int(number) for name, number in re.findall(r"(\w[\w ]*)=(\d+)", remarks)}
        failed = counts.get("failures", 0) + counts.get("errors", 0)
        skipped = counts.get("skipped", 0) + counts.get("expected failures", 0)
        yield from unnamed(int(total) - failed - skipped, failed, skipped)


RUNNER = Runner(
    name="unittest",
    files=FilePatterns(tests="test_*.py tests.py test.py"),
    detect=_detect,
    detected_by=python.DETECTED_BY,
    aliases=("unittest",),
    commands=("unittest",),
    suffixes=(".py",),
    select=list,
    instrument=_instrument,
    parse=_parse,
    load_errors=(_MODULE_DID_NOT_LOAD, _PROGRAM_DID_NOT_LOAD),
)
