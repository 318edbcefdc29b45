"""Builds a command that runs given test files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from signoff.checks.runners import pytest
from signoff.checks.runners.invocations import invocations
from signoff.checks.runners.registry import RUNNERS
from signoff.checks.runners.suite import detect_suites
from signoff.workspace.sandbox.quoting import joined


def command_for_files(paths: Sequence[str], checks: Iterable[str], root: Path, files: Path | None = None) -> str | None:
    """A command that runs the test files, with the runner that the checks use or else with the project's own.

    Where that runner cannot be given files, it is the command for all of its tests. `files` is as for `detect_suites`.
    """
    suites = detect_suites(root, files)
    for command in (*checks, *suites.values(), pytest.suite_command(root)):
        for found in invocations(command):
            if found.runner.select and _can_run_any(found.runner.suffixes, paths):
                return f"{found.start} {joined(found.runner.select(paths))}"
    for runner in RUNNERS:
        # A runner with no suffixes starts other runners, so it may run any file.
        if runner.name in suites and (not runner.suffixes or _can_run_any(runner.suffixes, paths)):
            return suites[runner.name]
    return None


def _can_run_any(suffixes: tuple[str, ...], paths: Sequence[str]) -> bool:
    return any(path.endswith(suffixes) for path in paths)
