"""`cargo test`, which prints every result."""

import re
from collections.abc import Iterator

from signoff.checks.runners.base import FilePatterns, Project, Runner, RunnerOutput
from signoff.checks.runners.console import unnamed
from signoff.core.findings import Case, CaseOutcome

_BINARY = re.compile(r"\s+(?:Running (?:unittests )?(\S+)|Doc-tests \S+)")
_TEST = re.compile(
    r"test (?P<id>.+?)(?: \(line \d+\))?(?: - should panic| - compile.*)? \.\.\. (?P<end>ok|FAILED|ignored)\b"
)
_TOTAL = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
_OUTCOMES: dict[str, CaseOutcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


def _detect(project: Project) -> str | None:
    return "cargo test" if (project.files / "Cargo.toml").exists() else None


def _parse(seen: RunnerOutput) -> Iterator[Case]:
    lines = seen.transcript.splitlines()
    if not any(map(_TOTAL.match, lines)):
        return
    binary, named = "", False
    for line in lines:
        if header := _BINARY.match(line):
            binary = header[1] or "doc"
        elif test := _TEST.match(line):
            named = True
            name = test["id"].rpartition("::")[2]
            yield Case(id=f"{binary}: {test['id']}", name=name, outcome=_OUTCOMES[test["end"]])
        elif total := _TOTAL.match(line):
            if not named:  # `cargo test -q` prints dots
                yield from unnamed(*map(int, total.groups()))
            named = False


RUNNER = Runner(
    name="cargo",
    files=FilePatterns(tests="tests.rs", build="Cargo.toml **/.cargo/config*"),
    detect=_detect,
    detected_by="/Cargo.toml",
    aliases=("cargo",),
    commands=("cargo test",),
    suffixes=(".rs",),
    parse=_parse,
    load_errors=(re.compile(r"^(?P<error>error(?:\[E\d+\])?: .*)\n +--> (?P<place>.*)", re.MULTILINE),),
)
