"""Asks runners for reports through the environment, which also reaches those behind `make test` or `npm test`."""

import asyncio
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from signoff.checks.runners import reports
from signoff.checks.runners.base import Focus, Launch, RunnerOutput, Variable
from signoff.checks.runners.console import is_screenshot
from signoff.checks.runners.registry import RUNNERS
from signoff.checks.runners.variables import in_command, in_environment
from signoff.core.findings import Case

_REPORT_FOLDERS = ("target/*-reports", "build/test-results", "test-results", "test-reports", "reports", "junit")
_LARGEST_REPORT = 256 * 1024 * 1024
_TOO_LARGE = Case(id="a test report of over 256 MB, which was not read", name="", outcome="unloaded")


class Probe:
    """Prepares one run of a command, and then reads its results by test."""

    def __init__(self, folder: Path, seen_as: Path, workspace: Path, focus: Focus | None = None) -> None:
        """Create `folder`, which the command sees at the path `seen_as`, for our hooks and the runners' reports."""
        self._folder, self._seen_as, self._workspace = folder, seen_as, workspace
        self._taken: dict[str, list[bytes]] = {runner.reused_report: [] for runner in RUNNERS if runner.reused_report}
        self._left_out_a_report = False
        shutil.copytree(Path(__file__).with_name("probes"), folder, ignore=shutil.ignore_patterns("__pycache__"))
        self._focus = focus
        if focus:
            (folder / "focus.json").write_text(json.dumps(asdict(focus)))
        self._started = folder.stat().st_ctime_ns

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """The variables to set for the command, whose environment is otherwise `env`."""
        variables = in_environment(self._wanted(env), env)
        if self._install_wrappers(env):
            variables["PATH"] = f"{self._seen_as / 'bin'}{os.pathsep}{env['PATH']}"
        return variables

    def command(self, command: str) -> str:
        """The command, changed so that it keeps our part of any variable that it sets itself."""
        if os.name == "nt":
            return command
        return in_command(self._wanted({}), command)

    def _wanted(self, env: Mapping[str, str]) -> list[Variable]:
        launch = Launch(self._seen_as, self._workspace, env, self._focus)
        variables = (variable for runner in RUNNERS if runner.instrument for variable in runner.instrument(launch))
        return list(dict.fromkeys(variables))  # runners may share one

    def _install_wrappers(self, env: Mapping[str, str]) -> bool:
        """Put the wrappers of installed programs into bin/, and say whether there are any."""
        if os.name == "nt" or not env.get("PATH"):
            return False
        wanted = {runner.wrapper for runner in RUNNERS if runner.wrapper}
        installed = [program for program in wanted if shutil.which(program, path=env["PATH"])]
        (self._folder / "bin").mkdir(exist_ok=True)
        for program in installed:
            wrapper = self._folder / "bin" / program
            shutil.copyfile(self._folder / "wrappers" / program, wrapper)
            wrapper.chmod(0o755)
        return bool(installed)

    def without_traces(self, output: str) -> str:
        """The output without the lines in which runners mention our reports, which would only puzzle a reader."""
        return re.sub(
            r"(?m)^.*(?:generated xml file: |Test results written to: |JSON report written to ).*signoff.*\n?",
            "",
            output,
        )

    async def watch(self) -> None:
        """Take each report as soon as it is whole, since the next start of its runner overwrites it."""
        while True:
            self._take_reused_reports()
            await asyncio.sleep(0.03)

    def _take_reused_reports(self) -> None:
        for name, taken in self._taken.items():
            file = self._folder / name
            data = self._read(file)
            if data.rstrip().endswith((b"</testsuites>", b"</testsuite>")):
                file.unlink()
                taken.append(data)

    def _reports(self, glob: str) -> list[bytes]:
        if glob in self._taken:
            return self._taken[glob]
        return [self._read(file) for file in sorted(self._folder.glob(glob))]

    def notes(self) -> bytes:
        """What code that we have edited has written to notes.jsonl."""
        return self._read(self._folder / "notes.jsonl")

    def cases(self, transcript: str, command: str, roots: Sequence[Path], globs: Sequence[str]) -> tuple[Case, ...]:
        """The results by test. `roots` are the folders that hold what the command wrote into the workspace."""
        self._take_reused_reports()

        def project_reports() -> Iterator[bytes]:
            return map(self._read, self._fresh_xml(command, roots, globs))

        seen = RunnerOutput(transcript, self._workspace, self._reports, project_reports)
        found = [case for runner in RUNNERS if runner.parse for case in runner.parse(seen)]
        if all(is_screenshot(case.id) for case in found):  # else a report would repeat what is known
            junit = (case for report in project_reports() for case in reports.junit(report))
            found += [case for case in junit if not (found and is_screenshot(case.name))]
        if self._left_out_a_report:
            found.append(_TOO_LARGE)  # the tests in it may have failed
        return _distinct(found)

    def _fresh_xml(self, command: str, roots: Sequence[Path], globs: Sequence[str]) -> Iterator[Path]:
        usual = [f"{module}{folder}/**/*.xml" for module in ("", "*/") for folder in _REPORT_FOLDERS]
        patterns = ("*.xml", "*/*.xml", *usual, *_xml_files_named_in(command), *globs)
        for file in sorted({file for root in roots for pattern in patterns for file in root.glob(pattern)}):
            with suppress(OSError):
                if file.stat().st_mtime_ns >= self._started:
                    yield file

    def _read(self, file: Path) -> bytes:
        """A report's content, or nothing. The code under test can put anything in a report's place."""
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


def _xml_files_named_in(command: str) -> Iterator[str]:
    """The relative paths of XML files in a command. One may be part of a word, as in `--out=a.xml` or `junit:a.xml`."""
    for name in re.findall(r"[\w./-]+\.xml", command):
        if not name.startswith("/"):
            yield name


def _distinct(cases: list[Case]) -> tuple[Case, ...]:
    """Number the tests that share an id, in their order."""
    seen: dict[str, int] = {}
    result = []
    for case in cases:
        seen[case.id] = number = seen.get(case.id, 0) + 1
        result.append(case if number == 1 else case.model_copy(update={"id": f"{case.id} [{number}]"}))
    return tuple(result)
