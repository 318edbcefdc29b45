"""pytest, which is asked for a JUnit report."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from signoff.checks.runners import python, reports
from signoff.checks.runners.base import FilePatterns, Launch, Project, Runner, RunnerOutput, Variable, as_relative_paths
from signoff.checks.runners.console import unnamed
from signoff.core.findings import Case

# pytest expands variables in this name. The variable is set only in a pytest that a test has started,
# whose report so goes elsewhere.
_REPORT = "pytest$PYTEST_CURRENT_TEST.xml"
_TOTALS = re.compile(
    r"^=* ?((?:\d+ (?:subtests )?(?:x?passed|x?failed|skipped|deselected|errors?|warnings?|rerun),? )+)in [\d.]+s",
    re.MULTILINE,
)
_COLLECTION_ERROR = re.compile(
    r"(?:ERROR collecting|while loading conftest) (?s:.*?)"
    r'(?:^E +File "(?P<place>.*", line \d+)\n(?:E {4,}.*\n)*)?^E {3}(?P<error>[\w.]+(?::.*)?)$',
    re.MULTILINE,
)


def suite_command(root: Path) -> str:
    """The command that runs all tests of a project."""
    return f"{python.interpreter(root, needing='pytest')} -m pytest -q"


def _detect(project: Project) -> str | None:
    if python.likeliest_runner(project.files) != "pytest":
        return None
    return suite_command(project.root)


def _instrument(launch: Launch) -> Iterator[Variable]:
    options = [f"--junitxml={launch.folder.as_posix()}/{_REPORT}", "-o", "junit_family=xunit1"]
    options.append("--continue-on-collection-errors")  # or one file that does not load hides all other results
    yield Variable("PYTEST_ADDOPTS", shlex.join(options))
    yield python.startup_hook(launch)  # which loads probes/signoff_pytest.py
    if "TOX_ENV_DIR" not in launch.env:
        # This moves pytest's cache, which could steer `--lf`. `-o cache_dir` would fail where the cache is off.
        yield Variable("TOX_ENV_DIR", launch.folder.as_posix(), separator=None)


def _parse(seen: RunnerOutput) -> list[Case]:
    found = [*seen.reports(_REPORT), *seen.reports("copy-of-pytest-*.xml")]
    if not found and _TOTALS.search(seen.transcript):
        # The command names its own report, and has also kept our plugin out.
        found = [report for report in seen.project_reports() if b'<testsuite name="pytest"' in report[:4096]]
    cases = [case for report in found for case in reports.junit(report)]
    if not cases:
        return list(totals(seen.transcript))
    return [*cases, *_subtests(seen)]


def _subtests(seen: RunnerOutput) -> Iterator[Case]:
    """The subtests that probes/signoff_pytest.py has noted. A JUnit report has only one entry for their test."""
    for line in b"".join(seen.reports("pytest-subtests.jsonl")).splitlines():
        with suppress(ValueError, TypeError, AttributeError):
            test, label, file, outcome = json.loads(line)
            name = test.partition("[")[0].rpartition("::")[2]
            yield Case(id=f"{test} {label}", name=name, file=file.replace("\\", "/"), outcome=outcome)


def totals(transcript: str) -> Iterator[Case]:
    """Unnamed cases from pytest's last line, for a command that clears the environment."""
    for line in _TOTALS.findall(transcript):
        counts = Counter({word: int(number) for number, word in re.findall(r"(\d+) (\w+)", line)})
        failed = counts["failed"] + counts["error"] + counts["errors"]
        yield from unnamed(counts["passed"] + counts["xpassed"], failed, counts["skipped"] + counts["xfailed"])


RUNNER = Runner(
    name="pytest",
    files=FilePatterns(
        tests="test_*.py *_tests.py",
        settings="conftest.py .coveragerc sitecustomize.py usercustomize.py *.dist-info/",
        source_settings="pytest.ini .pytest.ini pytest.toml .pytest.toml",
        build="pyproject.toml setup.cfg",
    ),
    detect=_detect,
    detected_by=python.DETECTED_BY,
    aliases=("pytest",),
    commands=("pytest", "py.test"),
    suffixes=(".py",),
    select=as_relative_paths,
    instrument=_instrument,
    reused_report=_REPORT,
    parse=_parse,
    load_errors=(_COLLECTION_ERROR,),
)
