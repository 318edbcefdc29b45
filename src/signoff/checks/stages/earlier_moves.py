"""Reports what the fixers and a rollback have done to the turn before its review."""

from signoff.checks.context import ReviewContext
from signoff.core.findings import Finding


def report_earlier_moves(context: ReviewContext) -> list[Finding]:
    turn = context.state.turn
    findings = []
    if turn and turn.tidied and turn.tidied.summary:
        findings.append(Finding(kind="note", source="fixers", summary=turn.tidied.summary))
    if turn and turn.rejected:
        summary = f"the turn was rolled back whole, since {turn.rejected.reason}"
        findings.append(Finding(kind="proof", source="keep-green", summary=summary, detail=turn.rejected.evidence))
    return findings
