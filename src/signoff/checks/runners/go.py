"""`go test`, which prints every result once it is given `-v`."""

import os
import platform
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from signoff.checks.runners.base import FilePatterns, Launch, Project, Runner, RunnerOutput, Variable
from signoff.config.files import peek
from signoff.core.findings import Case, CaseOutcome
from signoff.workspace.sandbox.policy import user_home, xdg_folder

_TEST = re.compile(r'(?:^\s*|"Output":"\s*)--- (PASS|FAIL|SKIP): (\S+) \(')
_PACKAGE = re.compile(r'(?:^|"Output":")(?:ok|FAIL) *(?:\t|\\t)([^\s\\]+)(?P<broken> \[(?:build|setup) failed\])?')
_OUTCOMES: dict[str, CaseOutcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


def _detect(project: Project) -> str | None:
    return "go test ./..." if (project.files / "go.mod").exists() else None


def _instrument(launch: Launch) -> list[Variable]:
    flags = ["-v"]
    if launch.focus and launch.focus.tests and all(name.isidentifier() for name in launch.focus.tests):
        flags.append(f"-run=^({'|'.join(launch.focus.tests)})$")
    if launch.focus and launch.focus.stops_early:
        flags.append("-failfast")
    return [Variable("GOFLAGS", " ".join(flags), default=_saved_flags(launch.env))]


def _saved_flags(env: Mapping[str, str]) -> str:
    """The flags from `go env -w GOFLAGS=...`, which Go ignores as soon as the variable is set."""
    if env.get("GOENV") == "off":
        return ""
    file = Path(env.get("GOENV") or _settings_folder(env) / "go/env")
    for line in reversed(peek(file).splitlines()):
        if line.startswith("GOFLAGS="):
            return line.removeprefix("GOFLAGS=")
    return ""


def _settings_folder(env: Mapping[str, str]) -> Path:
    if os.name == "nt":
        return Path(env.get("APPDATA", ""))
    if platform.system() == "Darwin":
        return user_home(env) / "Library/Application Support"
    return xdg_folder(env, "CONFIG", ".config")


def _parse(seen: RunnerOutput) -> Iterator[Case]:
    results: list[tuple[str, str]] = []  # kept until their package is named, which comes after them
    for line in seen.transcript.splitlines():
        if test := _TEST.search(line):
            results.append((test[2], test[1]))
        elif package := _PACKAGE.search(line):
            if package["broken"]:
                yield Case(id=package[1], name="", outcome="unloaded")
            for name, word in results:
                yield Case(id=f"{package[1]}.{name}", name=name.partition("/")[0], outcome=_OUTCOMES[word])
            results = []


RUNNER = Runner(
    name="go",
    files=FilePatterns(tests="*_test.go", build="go.mod go.work"),
    detect=_detect,
    detected_by="/go.mod",
    aliases=("go test",),
    commands=("go test",),
    suffixes=(".go",),
    instrument=_instrument,
    wrapper="go",
    parse=_parse,
    load_errors=(re.compile(r"^(?P<error>\S+\.go:\d+:\d+: .*)", re.MULTILINE),),
)
