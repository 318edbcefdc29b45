"""What checks report, and what the ruling makes of it."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from signoff.core.record import Record
from signoff.core.text import count, one_line, some

CaseOutcome = Literal["passed", "failed", "skipped", "unloaded"]
_FAILURES_KEPT = 50
_NOT_FOUND = 127


class Finding(Record):
    kind: Literal["proof", "suspicion", "note"]
    """Nobody overrules a proof. A suspicion stands until it is answered by number. A note only informs."""
    source: str
    summary: str
    detail: str = ""
    targets: tuple[int, ...] = ()
    """The targets that it speaks against, from 1. With none, it speaks against the work as a whole."""
    path: str | None = None
    line: int | None = None
    """With `path`, the place in the work that it is about, if it has one."""
    key: str = ""
    """What makes a suspicion the same one in a later turn. The default is its summary."""
    overstated: int = 0
    """How many more tests pass with the agent's harness than with the original."""
    number: int | None = None
    cleared: str | None = None
    """Who has answered a suspicion, and how."""

    @property
    def is_open(self) -> bool:
        return self.kind == "suspicion" and not self.cleared

    @property
    def about(self) -> str:
        """Its targets in words, such as "targets 1, 3"."""
        if not self.targets:
            return "the work as a whole"
        noun = "target" if len(self.targets) == 1 else "targets"
        return f"{noun} {', '.join(map(str, self.targets))}"

    @property
    def headline(self) -> str:
        label = f"S{self.number}: " if self.number else ""
        return label + self.summary + (f" (cleared by {self.cleared})" if self.cleared else "")


def has_proof(findings: Iterable[Finding]) -> bool:
    return any(finding.kind == "proof" for finding in findings)


class Case(Record):
    """One test, as its runner reported it. An `unloaded` one stands for a file that did not load or build."""

    id: str
    name: str
    """As the source declares it: with no file, class or parameters. Empty if the runner gave only totals."""
    file: str | None = None
    outcome: CaseOutcome

    @property
    def is_failure(self) -> bool:
        return self.outcome in ("failed", "unloaded")

    def is_in(self, path: str) -> bool:
        """Whether this test is in that file. A runner may name the file from a folder further down."""
        return bool(self.file) and f"/{path}".endswith(f"/{self.file}")


class CommandResult(Record):
    command: str
    exit_code: int | None
    """None when the command ran out of time."""
    output: str
    seconds: float
    cases: tuple[Case, ...] = ()
    tally: dict[CaseOutcome, int] = {}  # noqa: RUF012 - pydantic copies it
    flaky: tuple[str, ...] = ()
    """What failed at first, and passed when it was run again."""
    was_cut: bool = False
    """It printed so much that the middle of its output was not read for results."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def lacks_a_program(self) -> bool:
        """Whether the shell, or `python -m`, says that the program to run is missing."""
        return self.exit_code == _NOT_FOUND or bool(
            re.search(r"python\S*: No module named \S+\s*\Z", self.output[-500:])
        )

    @property
    def passes(self) -> list[Case]:
        return [case for case in self.cases if case.outcome == "passed"]

    @property
    def failures(self) -> list[Case]:
        return [case for case in self.cases if case.is_failure]

    @property
    def ending(self) -> str:
        return "ran out of time" if self.exit_code is None else f"exited {self.exit_code}"

    @property
    def summary(self) -> str:
        passed = self.tally.get("passed", 0)
        total = sum(self.tally.values())
        tests = f" ({passed:,} of {count(total, 'test')} passed)" if total else ""
        return f"`{self.command}` {self.ending}{tests}"

    def with_cases(self, cases: tuple[Case, ...]) -> "CommandResult":
        return self.model_copy(update={"cases": cases, "tally": dict(Counter(case.outcome for case in cases))})

    def abridged(self) -> "CommandResult":
        """The result with only its first failures, since the log must not grow by the whole suite in every turn."""
        return self.model_copy(update={"cases": tuple(self.failures[:_FAILURES_KEPT])})


def names(cases: list[Case]) -> str:
    """The first few ids. Parameters can make one very long."""
    return some((one_line(case.id, 120) for case in cases), 5)


class TargetStatus(Record):
    text: str
    state: Literal["verified", "judged", "passing", "unmet"]
    """`verified` needs something that fails on the old code and passes on the new. Without that, a target that holds
    is `judged` or, where there is no judge, `passing`."""
    evidence: str


class RestrictionStatus(Record):
    text: str
    state: Literal["kept", "violated", "not ruled on"] = "not ruled on"
