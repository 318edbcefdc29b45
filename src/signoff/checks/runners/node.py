"""Node's own test runner, which prints every result in TAP or in its `spec` format."""

import re
from collections.abc import Iterator

from signoff.checks.runners.base import FilePatterns, Launch, Runner, RunnerOutput, Variable, as_relative_paths
from signoff.checks.runners.console import outcome_of
from signoff.core.findings import Case, CaseOutcome

SUFFIXES = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")
_TAP = re.compile(r"( *)(?:# Subtest: (?P<group>.*)|(?P<no>not )?ok \d+ - (?P<name>.*?)(?P<skip> # (?:SKIP|TODO).*)?)$")
_SPEC = re.compile(r"( *)(?P<mark>[▶✔✖﹣⚠]) (?P<name>.*?)(?P<time> \([\d.]+ms\))?(?P<skip> # .*)?$")
_SCRIPT = re.compile(r"\S+\.[cm]?[jt]sx?|/.*\.[cm]?[jt]sx?")
_LOAD_ERROR = re.compile(
    r"^(?:# | *Exception during run: )?(?P<error>SyntaxError\b.*|Error\b.*: Cannot find (?:module|package) .*)",
    re.MULTILINE,
)


def startup_hook(launch: Launch) -> list[Variable]:
    """The variable that makes every Node process load probes/reporters.cjs."""
    return [Variable("NODE_OPTIONS", f'--require "{launch.folder.as_posix()}/reporters.cjs"')]


def _parse(seen: RunnerOutput) -> Iterator[Case]:
    if "TAP version" in seen.transcript:
        yield from _tap(seen.transcript.splitlines())
    if "ℹ tests " in seen.transcript:
        yield from _spec(seen.transcript.splitlines())


def _case(groups: list[str], name: str, outcome: CaseOutcome) -> Iterator[Case]:
    """The case for one result. Node also reports a file as a test, when it does not load or runs no test."""
    if groups or not _SCRIPT.fullmatch(name):
        yield Case(id=" > ".join([*groups, name]), name=name, outcome=outcome)
    elif outcome == "failed":
        yield Case(id=name, name="", outcome="unloaded")


def _tap(lines: list[str]) -> Iterator[Case]:
    groups: list[str] = []
    last_depth = 0
    for match in filter(None, map(_TAP.match, lines)):
        depth = len(match[1]) // 4
        if match["group"] is not None:
            groups[depth:] = [match["group"]]
            continue
        if depth >= last_depth:  # otherwise this line sums up the tests above it
            outcome = outcome_of(skipped=bool(match["skip"]), failed=bool(match["no"]))
            yield from _case(groups[:depth], re.sub(r"\\(.)", r"\1", match["name"]), outcome)
        last_depth = depth


def _spec(lines: list[str]) -> Iterator[Case]:
    groups: list[str] = []
    in_recap = False
    for line in lines:
        in_recap = in_recap or line.startswith("ℹ tests ")
        if in_recap or not (match := _SPEC.match(line)):
            continue
        depth = len(match[1]) // 2
        if match["mark"] == "▶" and not match["time"]:
            groups[depth:] = [match["name"]]
        elif groups[depth:] == [match["name"]]:
            del groups[depth:]
        elif match["time"] or match["skip"]:
            outcome = outcome_of(skipped=bool(match["skip"]) or match["mark"] == "﹣", failed=match["mark"] != "✔")
            yield from _case(groups[:depth], match["name"], outcome)


RUNNER = Runner(
    name="node",
    files=FilePatterns(tests="*-test.*js test-*.*js test.*js test.ts"),
    commands=("node --test",),
    suffixes=SUFFIXES,
    select=as_relative_paths,
    parse=_parse,
    load_errors=(_LOAD_ERROR,),
)
