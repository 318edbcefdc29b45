"""Asks runners for reports through the environment, which also reaches those behind `make test` or `npm test`."""

import asyncio
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from signoff.checks.runners import console, reports
from signoff.core.findings import Case

# pytest expands variables in this name. The variable is set only in a pytest that a test has started,
# whose report so goes elsewhere.
_PYTEST_REPORT = "pytest$PYTEST_CURRENT_TEST.xml"
_REPORT_FOLDERS = ("target/*-reports", "build/test-results", "test-results", "test-reports", "reports", "junit")
_LARGEST_REPORT = 256 * 1024 * 1024
_TOO_LARGE = Case(id="a test report of over 256 MB, which was not read", name="", outcome="unloaded")


class Probe:
    def __init__(self, folder: Path, seen_as: Path, workspace: Path) -> None:
        """The command sees `folder` at the path `seen_as`."""
        self._folder, self._seen_as, self._workspace = folder, seen_as, workspace
        self._pytest_runs: list[list[Case]] = []
        self._left_out_a_report = False
        shutil.copytree(Path(__file__).with_name("probes"), folder, ignore=shutil.ignore_patterns("__pycache__"))
        self._started = folder.stat().st_ctime_ns

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        here = self._seen_as.as_posix()
        pytest = [f"--junitxml={here}/{_PYTEST_REPORT}", "-o", "junit_family=xunit1"]
        pytest.append("--continue-on-collection-errors")  # or one file that does not load hides all other results
        ours = {
            "PYTEST_ADDOPTS": shlex.join(pytest),
            "NODE_OPTIONS": f'--require "{here}/reporters.cjs"',
            "GOFLAGS": "-v",
        }
        return {
            **{name: f"{value} {env.get(name, '')}".strip() for name, value in ours.items()},
            # This moves pytest's cache, which could steer `--lf`. `-o cache_dir` would fail where the cache is off.
            "TOX_ENV_DIR": env.get("TOX_ENV_DIR", here),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(self._seen_as), env.get("PYTHONPATH")])),
        }

    def command(self, command: str) -> str:
        """A command that sets its own PYTHONPATH would drop ours."""
        ours = shlex.quote(str(self._seen_as)) + os.pathsep
        return (
            command
            if os.name == "nt"
            else re.sub(r"(?:^|(?<=[(;&] )|(?<=\())PYTHONPATH=", lambda m: m[0] + ours, command)
        )

    def without_traces(self, output: str) -> str:
        """The lines in which runners mention our reports would only puzzle a reader."""
        return re.sub(
            r"(?m)^.*(?:generated xml file: |Test results written to: |JSON report written to ).*signoff.*\n?",
            "",
            output,
        )

    async def watch(self) -> None:
        """Every pytest of a command writes the same file, so each report is taken as soon as it is whole."""
        while True:
            self._take_pytest_report()
            await asyncio.sleep(0.03)

    def _take_pytest_report(self) -> None:
        file = self._folder / _PYTEST_REPORT
        if (data := self._read(file)).rstrip().endswith((b"</testsuites>", b"</testsuite>")):
            file.unlink()
            self._pytest_runs.append(list(reports.junit(data)))

    def cases(self, transcript: str, command: str, roots: Sequence[Path], globs: Sequence[str]) -> tuple[Case, ...]:
        """`roots` are the folders that hold what the command wrote into the workspace."""
        self._take_pytest_report()
        unittest = list(reports.unittest(self._read(self._folder / "unittest.jsonl"), self._workspace))
        found = [
            *([case for run in self._pytest_runs for case in run] or console.pytest(transcript)),
            *(unittest or console.unittest(transcript)),
            *(
                case
                for file in sorted(self._folder.glob("jest-*.json"))
                for case in reports.jest(self._read(file), self._workspace)
            ),
            *console.named_cases(transcript),
        ]
        if all(console.is_screenshot(case.id) for case in found):  # else a report would repeat what is known
            junit = (
                case for file in self._fresh_xml(command, roots, globs) for case in reports.junit(self._read(file))
            )
            found += [case for case in junit if not (found and console.is_screenshot(case.name))]
        if self._left_out_a_report:
            found.append(_TOO_LARGE)  # the tests in it may have failed
        return _distinct(found)

    def _fresh_xml(self, command: str, roots: Sequence[Path], globs: Sequence[str]) -> Iterator[Path]:
        named = [name for name in re.findall(r"[\w./-]+\.xml", command) if not name.startswith("/")]
        usual = [f"{module}{folder}/**/*.xml" for module in ("", "*/") for folder in _REPORT_FOLDERS]
        for file in sorted(
            {
                file
                for root in roots
                for glob in ("*.xml", "*/*.xml", *usual, *named, *globs)
                for file in root.glob(glob)
            }
        ):
            with suppress(OSError):
                if file.stat().st_mtime_ns >= self._started:
                    yield file

    def _read(self, file: Path) -> bytes:
        """The code under test can put anything in a report's place."""
        with suppress(OSError):
            if not file.is_file() or file.is_symlink():
                return b""
            if file.stat().st_size <= _LARGEST_REPORT:
                return file.read_bytes()
            with file.open("rb") as stream:
                # A command may also write large XML files that are no reports.
                if file.parent == self._folder or b"<testsuite" in stream.read(4096):
                    self._left_out_a_report = True
        return b""


def _distinct(cases: list[Case]) -> tuple[Case, ...]:
    """Tests that share a title are told apart by their order."""
    seen: dict[str, int] = {}
    result = []
    for case in cases:
        seen[case.id] = number = seen.get(case.id, 0) + 1
        result.append(case if number == 1 else case.model_copy(update={"id": f"{case.id} [{number}]"}))
    return tuple(result)
