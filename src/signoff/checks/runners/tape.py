"""tape, which prints a test's title as a TAP comment, and then a line for each assertion."""

import re
from collections.abc import Iterator

from signoff.checks.runners.base import Runner, RunnerOutput
from signoff.checks.runners.console import outcome_of
from signoff.core.findings import Case, CaseOutcome

_ASSERTION = re.compile(r"(?P<no>not )?ok \d+ (?!- ).*?(?P<skip># (?:SKIP|TODO).*)?")
_WORST_FIRST: tuple[CaseOutcome, ...] = ("failed", "passed", "skipped")


def _parse(seen: RunnerOutput) -> Iterator[Case]:
    if "TAP version" not in seen.transcript or "# Subtest:" in seen.transcript:  # the latter is Node's own runner
        return
    tests: list[tuple[str, set[CaseOutcome]]] = []
    for line in seen.transcript.splitlines():
        if line.startswith("# "):
            tests.append((line[2:], set()))
        elif tests and (match := _ASSERTION.fullmatch(line)):
            _, outcomes = tests[-1]
            outcomes.add(outcome_of(skipped=bool(match["skip"]), failed=bool(match["no"])))
    for title, outcomes in tests:
        if outcomes:
            yield Case(id=title, name=title, outcome=min(outcomes, key=_WORST_FIRST.index))


RUNNER = Runner(name="tape", parse=_parse)
