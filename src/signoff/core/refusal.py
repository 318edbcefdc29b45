"""Puts a refusal into words for the agent, with each reason once."""

from dataclasses import dataclass

from signoff.core.events import Reviewed
from signoff.core.findings import Finding
from signoff.core.verdict import Verdict


@dataclass(frozen=True)
class Reason:
    text: str
    detail: str = ""


def reasons(ruling: Reviewed, verdict: Verdict | None) -> list[Reason]:
    """A ruling's objections repeat a finding for each target that it is about, and lack its output."""
    findings = [finding for finding in ruling.findings if finding.kind == "proof" or finding.is_open]
    found = []
    details = set()
    for finding in findings:
        found.append(Reason(_headline(finding), "" if finding.detail in details else finding.detail))
        details.add(finding.detail)
    for number in sorted({number for finding in findings for number in finding.targets}):
        missing = verdict.reason("unmet", number) if verdict else None
        if missing:
            found.append(Reason(f"target {number}: the judge: {missing}"))
    others = (one for one in ruling.objections if not any(finding.summary in one for finding in findings))
    return [*found, *map(Reason, others)]


def _headline(finding: Finding) -> str:
    if finding.is_open:
        return f"suspicion {finding.headline}"
    if finding.targets:
        return f"{finding.about}: {finding.summary}"
    return finding.summary
