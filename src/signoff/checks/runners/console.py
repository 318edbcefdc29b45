"""Reads results from the output of runners that print them all: Node's, tape, Go's and Cargo's."""

import re
from collections import Counter
from collections.abc import Iterator

from signoff.core.findings import Case, CaseOutcome

_TAP = re.compile(r"( *)(?:# Subtest: (?P<group>.*)|(?P<no>not )?ok \d+ - (?P<name>.*?)(?P<skip> # (?:SKIP|TODO).*)?)$")
_SPEC = re.compile(r"( *)(?P<mark>[▶✔✖﹣⚠]) (?P<name>.*?)(?P<time> \([\d.]+ms\))?(?P<skip> # .*)?$")
_GO_TEST = re.compile(r'(?:^\s*|"Output":"\s*)--- (PASS|FAIL|SKIP): (\S+) \(')
_GO_PACKAGE = re.compile(r'(?:^|"Output":")(?:ok|FAIL) *(?:\t|\\t)([^\s\\]+)(?P<broken> \[(?:build|setup) failed\])?')
_CARGO_BINARY = re.compile(r"\s+(?:Running (?:unittests )?(\S+)|Doc-tests \S+)")
_CARGO_TEST = re.compile(
    r"test (?P<id>.+?)(?: \(line \d+\))?(?: - should panic| - compile.*)? \.\.\. (?P<end>ok|FAILED|ignored)\b"
)
_CARGO_TOTAL = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
_UNITTEST_TOTAL = re.compile(r"^Ran (\d+) tests? in [\d.]+s\s+(?:OK|FAILED)(?: \((.*)\))?$", re.MULTILINE)
_PYTEST_TOTAL = re.compile(
    r"^=* ?((?:\d+ (?:x?passed|x?failed|skipped|deselected|errors?|warnings?),? )+)in [\d.]+s", re.MULTILINE
)
_MOCHA_TOTAL = re.compile(r"^ +(\d+) passing \(\w+\)\n(?: +(\d+) pending\n)?(?: +(\d+) failing\n)?", re.MULTILINE)
_TAPE_ASSERTION = re.compile(r"(?P<no>not )?ok \d+ (?!- ).*?(?P<skip># (?:SKIP|TODO).*)?")
_SCRIPT = re.compile(r"\S+\.[cm]?[jt]sx?|/.*\.[cm]?[jt]sx?")
_WORDS: dict[str, CaseOutcome] = {"PASS": "passed", "ok": "passed", "FAIL": "failed", "FAILED": "failed"}
_MOST_UNNAMED = 100_000


def named_cases(transcript: str) -> Iterator[Case]:
    lines = transcript.splitlines()
    if "TAP version" in transcript:
        yield from _node_tap(lines)
    if "TAP version" in transcript and "# Subtest:" not in transcript:
        yield from _tape(lines)
    for passing, pending, failing in _MOCHA_TOTAL.findall(transcript):
        yield from _unnamed(int(passing), int(failing or 0), int(pending or 0))
    if "ℹ tests " in transcript:
        yield from _node_spec(lines)
    yield from _go(lines)
    yield from _cargo(lines)


def is_screenshot(test: str) -> bool:
    """`signoff visual` reports each as a test, in TAP."""
    return bool(re.fullmatch(r"[\w.-]+@\d+x\d+", test))


def unittest(transcript: str) -> Iterator[Case]:
    """Only its totals, for when the probe could not get into the process."""
    for total, remarks in _UNITTEST_TOTAL.findall(transcript):
        counts = {name: int(number) for name, number in re.findall(r"(\w[\w ]*)=(\d+)", remarks)}
        failed = counts.get("failures", 0) + counts.get("errors", 0)
        skipped = counts.get("skipped", 0) + counts.get("expected failures", 0)
        yield from _unnamed(int(total) - failed - skipped, failed, skipped)


def pytest(transcript: str) -> Iterator[Case]:
    """Only its totals, for a command that clears the environment, as tox does."""
    for line in _PYTEST_TOTAL.findall(transcript):
        counts = Counter({word: int(number) for number, word in re.findall(r"(\d+) (\w+)", line)})
        failed, skipped = counts["failed"] + counts["error"] + counts["errors"], counts["skipped"] + counts["xfailed"]
        yield from _unnamed(counts["passed"] + counts["xpassed"], failed, skipped)


def _unnamed(passed: int, failed: int, skipped: int) -> Iterator[Case]:
    """Skipped ones have their own series, so that a test which is added shifts none of them."""
    totals: dict[CaseOutcome, int] = {"passed": passed, "failed": failed, "skipped": skipped}
    for outcome, total in totals.items():
        case = Case(
            id="an unnamed skipped test" if outcome == "skipped" else "an unnamed test", name="", outcome=outcome
        )
        yield from [case] * min(total, _MOST_UNNAMED)
        if total > _MOST_UNNAMED:
            yield Case(
                id=f"unnamed tests beyond {_MOST_UNNAMED:,}, which were not counted", name="", outcome="unloaded"
            )


def _node_case(groups: list[str], name: str, outcome: CaseOutcome) -> Iterator[Case]:
    """Node reports a file as a test of its own when it does not load, or when it runs no test."""
    if groups or not _SCRIPT.fullmatch(name):
        yield Case(id=" > ".join([*groups, name]), name=name, outcome=outcome)
    elif outcome == "failed":
        yield Case(id=name, name="", outcome="unloaded")


def _node_tap(lines: list[str]) -> Iterator[Case]:
    groups: list[str] = []
    last_depth = 0
    for match in filter(None, map(_TAP.match, lines)):
        depth = len(match[1]) // 4
        if match["group"] is not None:
            groups[depth:] = [match["group"]]
            continue
        if depth >= last_depth:  # otherwise this line sums up the tests above it
            outcome: CaseOutcome = "skipped" if match["skip"] else "failed" if match["no"] else "passed"
            yield from _node_case(groups[:depth], re.sub(r"\\(.)", r"\1", match["name"]), outcome)
        last_depth = depth


def _tape(lines: list[str]) -> Iterator[Case]:
    """tape prints a test's title as a comment, and then a line for each assertion."""
    tests: list[tuple[str, set[CaseOutcome]]] = []
    for line in lines:
        if line.startswith("# "):
            tests.append((line[2:], set()))
        elif tests and (match := _TAPE_ASSERTION.fullmatch(line)):
            tests[-1][1].add("skipped" if match["skip"] else "failed" if match["no"] else "passed")
    worst_first: tuple[CaseOutcome, ...] = ("failed", "passed", "skipped")
    for title, outcomes in tests:
        if outcomes:
            yield Case(id=title, name=title, outcome=min(outcomes, key=worst_first.index))


def _node_spec(lines: list[str]) -> Iterator[Case]:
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
            skipped = match["skip"] or match["mark"] == "﹣"
            yield from _node_case(
                groups[:depth], match["name"], "skipped" if skipped else "passed" if match["mark"] == "✔" else "failed"
            )


def _go(lines: list[str]) -> Iterator[Case]:
    """A package is named only after its tests."""
    results: list[tuple[str, str]] = []
    for line in lines:
        if test := _GO_TEST.search(line):
            results.append((test[2], test[1]))
        elif package := _GO_PACKAGE.search(line):
            if package["broken"]:
                yield Case(id=package[1], name="", outcome="unloaded")
            for name, word in results:
                yield Case(id=f"{package[1]}.{name}", name=name.partition("/")[0], outcome=_WORDS.get(word, "skipped"))
            results = []


def _cargo(lines: list[str]) -> Iterator[Case]:
    binary, named = "", False
    for line in lines if any(map(_CARGO_TOTAL.match, lines)) else ():
        if header := _CARGO_BINARY.match(line):
            binary = header[1] or "doc"
        elif test := _CARGO_TEST.match(line):
            named = True
            yield Case(
                id=f"{binary}: {test['id']}",
                name=test["id"].rpartition("::")[2],
                outcome=_WORDS.get(test["end"], "skipped"),
            )
        elif total := _CARGO_TOTAL.match(line):
            if not named:  # `cargo test -q` prints dots
                yield from _unnamed(*map(int, total.groups()))
            named = False
