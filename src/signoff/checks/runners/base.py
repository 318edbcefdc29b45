"""What Signoff needs to know about a test runner. Each runner's module fills in one `Runner`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from re import Pattern

from signoff.core.findings import Case

_MOST_IN_FOCUS = 200
"""The names may become one argument, whose length has a limit."""


@dataclass(frozen=True)
class Project:
    """What `detect` looks at."""

    root: Path
    """The user's folder, with its installed environments."""
    files: Path
    """The version of the project whose tests are wanted. It may hold only the files that `detected_by` names."""


@dataclass(frozen=True)
class Focus:
    """Which tests to run, and whether to stop at the first failure. It only saves time, so a runner may ignore it."""

    tests: tuple[str, ...] = ()
    """The names of the tests that are needed, as in `Case.name`. With none, all are."""
    stops_early: bool = False
    """Nothing is needed after the first failure."""

    @classmethod
    def on(cls, cases: Iterable[Case], *, stops_early: bool = False) -> "Focus":
        names = {case.name for case in cases}
        if "" in names or len(names) > _MOST_IN_FOCUS:
            return cls(stops_early=stops_early)
        return cls(tuple(sorted(names)), stops_early)


@dataclass(frozen=True)
class Launch:
    """What `instrument` looks at, before a command starts."""

    folder: Path
    """Where the command sees the files of probes/. Reports are to be written there."""
    workspace: Path
    env: Mapping[str, str]
    focus: Focus | None = None
    """The files of probes/ find it in focus.json, beside them."""


@dataclass(frozen=True)
class Variable:
    """An environment variable that makes a runner report each test."""

    name: str
    value: str
    separator: str | None = " "
    """What stands between our value and the user's, which follows it. With None, ours replaces the user's."""
    default: str = ""
    """The user's value if the environment has none, for a runner that would then read it from a file."""


@dataclass(frozen=True)
class RunnerOutput:
    """What `parse` looks at, after a command has ended."""

    transcript: str
    workspace: Path
    reports: Callable[[str], list[bytes]]
    """Gives the files in `Launch.folder` that match a glob."""
    project_reports: Callable[[], Iterable[bytes]]
    """Gives the XML files that the command wrote into the workspace."""


@dataclass(frozen=True)
class FilePatterns:
    """Each is a list of gitignore patterns, with spaces between them."""

    tests: str = ""
    settings: str = ""
    """Files that only the tests read."""
    source_settings: str = ""
    """Settings that also say where the source is."""
    build: str = ""
    """Files that serve both the build and the tests."""


@dataclass(frozen=True)
class Runner:
    """A test runner. Any command may start any runner, so `instrument` and `parse` are called for every command."""

    name: str
    files: FilePatterns = FilePatterns()
    """Its tests and settings, which a review puts back to their original versions."""

    # Finding the project's test command.
    detect: Callable[[Project], str | None] | None = None
    """Gives the command that runs all of a project's tests, if the project uses this runner."""
    detected_by: str = ""
    """Gitignore patterns for the files that `detect` reads."""
    aliases: tuple[str, ...] = ()
    """The words by which a target's text asks for this runner."""

    # Recognising its command.
    commands: tuple[str, ...] = ()
    """How a command that must run tests begins, after launchers such as `python -m`, `uv run` and `npx`."""
    suffixes: tuple[str, ...] = ()
    """The endings of the files that it can run."""
    select: Callable[[Sequence[str]], list[str]] | None = None
    """Gives the arguments that follow one of `commands` to run only the given files."""

    # Getting results.
    instrument: Callable[[Launch], Iterable[Variable]] | None = None
    """Gives the variables that make the runner report each test."""
    wrapper: str = ""
    """A script in probes/wrappers that is put on PATH in front of the program of the same name."""
    reused_report: str = ""
    """The name of a JUnit report in `Launch.folder` that each start of the runner writes anew."""
    parse: Callable[[RunnerOutput], Iterable[Case]] | None = None
    """Gives the results. Stored runs hold baselines, so the id of a test must never change."""
    load_errors: tuple[Pattern[str], ...] = ()
    """Patterns that find a compile or import error in the output, as the groups `error` and, optionally, `place`."""


def as_relative_paths(paths: Sequence[str]) -> list[str]:
    """A `select` for runners that take paths. The `./` keeps a path from being read as an option or a filter."""
    return [f"./{path}" for path in paths]
