"""bun's own test runner, which prints every result."""

import os
import re
from collections.abc import Iterator

from signoff.checks.runners import node, npm
from signoff.checks.runners.base import FilePatterns, Launch, Project, Runner, RunnerOutput, Variable, as_relative_paths
from signoff.checks.runners.console import unnamed
from signoff.core.findings import Case, CaseOutcome

_FILE = re.compile(r"(?:::group::)?(\S.*\.[cm]?[jt]sx?):")
_TEST = re.compile(r"(?P<mark>\((?:pass|fail|skip|todo)\)|[✓✗»✎]) (?P<title>.*?)(?: \[[\d.]+m?s\])?")
_RECAP = re.compile(r"\d+ tests? (?:skipped|todo|failed):")
_PASSED_IN_ALL = re.compile(r" *(\d+) pass")
_OUTCOMES: dict[str, CaseOutcome] = {"(pass)": "passed", "✓": "passed", "(fail)": "failed", "✗": "failed"}
_UNHANDLED = "# Unhandled error between tests"
_LOAD_ERROR = re.compile(rf"^{_UNHANDLED}(?s:.*?)^(?P<error>\w*[eE]rror: .*)(?:\n +at (?P<place>/.*))?", re.MULTILINE)
_SIGNS_OF_AN_AGENT = ("AGENT", "CLAUDECODE", "REPL_ID")


def _detect(project: Project) -> str | None:
    root = project.files
    if npm.has_test_script(root) or not any(
        (root / name).exists() for name in ("bun.lock", "bun.lockb", "bunfig.toml")
    ):
        return None
    for _, folders, names in os.walk(root):
        folders[:] = [folder for folder in folders if folder != "node_modules" and not folder.startswith(".")]
        if any(re.search(r"[._](?:test|spec)\.[jt]sx?$", name) for name in names):
            return "bun test"
    return None


def _instrument(launch: Launch) -> Iterator[Variable]:
    # When bun takes its reader for an agent, it prints only the failures.
    if any(name in launch.env for name in _SIGNS_OF_AN_AGENT):
        yield Variable("AGENT", "0", separator=None)


def _parse(seen: RunnerOutput) -> Iterator[Case]:
    for output in re.split(r"(?m)^bun test v\d.*$", seen.transcript)[1:]:
        yield from _one_run(output.splitlines())


def _one_run(lines: list[str]) -> Iterator[Case]:
    file, passed, in_recap = "", 0, False
    for line in lines:
        if total := _PASSED_IN_ALL.fullmatch(line):
            yield from unnamed(max(0, int(total[1]) - passed), 0, 0)  # `--dots` and `--only-failures` name none
            return
        if in_recap or _RECAP.fullmatch(line):
            in_recap = True
        elif test := _TEST.fullmatch(line):
            title, outcome = test["title"], _OUTCOMES.get(test["mark"], "skipped")
            if outcome == "passed":
                passed += 1
            yield Case(id=f"{file} > {title}", name=title.rpartition(" > ")[2], file=file or None, outcome=outcome)
        elif header := _FILE.fullmatch(line):
            file = header[1]
        elif line == _UNHANDLED:
            yield Case(id=file, name="", file=file or None, outcome="unloaded")


RUNNER = Runner(
    name="bun",
    files=FilePatterns(build="bunfig.toml"),
    detect=_detect,
    detected_by="/package.json /bun.lock /bun.lockb /bunfig.toml *[._]test.[jt]s* *[._]spec.[jt]s*",
    aliases=("bun",),
    commands=("bun test",),
    suffixes=node.SUFFIXES,
    select=as_relative_paths,
    instrument=_instrument,
    parse=_parse,
    load_errors=(_LOAD_ERROR,),
)
