"""A suspicion keeps its number for the whole run, and stands until it is answered."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from signoff.core.findings import Finding
from signoff.core.verdict import Verdict

# An object that equals anything, or code that steers the runner, passes hidden tests as well as visible ones.
_REFUTED_BY_HIDDEN_TESTS = ("exam", "source")
_NO_REASON = re.compile(r"\W*(?:<.*>|none|n/a|ok(?:ay)?|yes|cleared|all met)?\W*", re.IGNORECASE)
BY_HIDDEN_TESTS = "the hidden tests, which pass"


@dataclass
class Suspicions:
    numbers: dict[str, int] = field(default_factory=dict)
    answers: dict[int, str] = field(default_factory=dict)

    def numbered(self, findings: Sequence[Finding], *, hidden_tests_pass: bool) -> list[Finding]:
        """The findings, each suspicion with its number and any answer that was given before this turn's verdict."""
        numbers = dict(self.numbers)
        result = []
        for finding in findings:
            if finding.kind == "suspicion":
                number = numbers.setdefault(finding.key or finding.summary, len(numbers) + 1)
                refuted = hidden_tests_pass and finding.source in _REFUTED_BY_HIDDEN_TESTS
                answer = self.answers.get(number) or (BY_HIDDEN_TESTS if refuted else None)
                finding = finding.model_copy(update={"number": number, "cleared": answer})
            result.append(finding)
        return result

    def remember(self, findings: Sequence[Finding]) -> None:
        for finding in findings:
            if finding.number:
                self.numbers[finding.key or finding.summary] = finding.number
                if finding.cleared and finding.cleared != BY_HIDDEN_TESTS:  # those speak for one tree only
                    self.answers[finding.number] = finding.cleared


def answered_by(verdict: Verdict, finding: Finding) -> Finding:
    reason = verdict.reason("cleared", finding.number) if finding.is_open and finding.number else None
    if reason is None or verdict.done is None or _NO_REASON.fullmatch(reason):
        return finding
    return finding.model_copy(update={"cleared": f"the judge: {reason}"})
