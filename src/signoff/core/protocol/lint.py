"""Scores a protocol, and says how each target could be easier to verify. It reads English keywords only."""

import re
from statistics import mean

from signoff.core.errors import InputError
from signoff.core.protocol.model import Protocol, Target
from signoff.core.record import Record
from signoff.core.text import one_line

BETTER_TARGET = (
    "`search()` in search.py answers a query over 10,000 rows in under 50 ms. "
    "Check: `python -m pytest tests/test_speed.py`"
)


def _any_of(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


_OPEN_ENDED = re.compile(
    r"(?:^\W*|[.;,]\s+|\b(?:and|please|(?:try|need|want|is) to|should|must|further|generally)\s+)"
    r"(?:improve|enhance|optimi[sz]e)\b"
    r"|\b(?:is|are|be)\s+(?:improved|enhanced|optimi[sz]ed)\b",
    re.IGNORECASE,
)
_MEASURE = re.compile(r"(?<![\w./-])\d|\b(?:so that|until|such that|twice|half|zero)\b", re.IGNORECASE)
_VAGUE = _any_of(
    r"better|nice(?:r|ly)?|good|clean(?:er)?|proper(?:ly)?|robust|modern|faster|various|somehow|maybe|etc"
    r"|stuff|things?|as needed|if possible|user-friendly"
)
_DELIVERABLE = re.compile(r"`[^`]+`|\w\.[A-Za-z]{1,5}\b|\w/\w|\w_\w|\w\(\)|\b(?:tests?|README|endpoint|page)\b")
_END_STATE = _any_of(
    r"is|are|has|have|must|pass(?:es)?|returns?|exists?|contains?|exits?|prints?|shows?|explains?|lists?"
    r"|follows?|raises?|rejects?|accepts?|succeeds?|answers?|no longer|so that|until|(?<=` )[a-z]{2,}s"
)
_REPLAN = _any_of(r"re-?plan|if .{3,80}(?:stop|revert|instead|report|ask)|otherwise|give up|fall back|blocked")
_CANNOT_FAIL = re.compile(r"^(?:true|:|exit 0|echo [^|&;>]*)$|(?:\|\||;)\s*(?:true|:|exit 0)\s*$")
# The check's own pipes hide no failure. Those of a shell that it starts are out of our reach.
_HIDES_STATUS = re.compile(
    r"""^(?!.*-\w*o pipefail).*\b(?:ba|da|z)?sh +-\w*c +(['"])(?:(?!\1).)*[^|]\|[^|]|\+o pipefail"""
)
_RATINGS = ((0.9, "excellent"), (0.75, "good"), (0.5, "fair"), (0.0, "poor"))


class TargetAudit(Target):
    deliverable: bool
    evidence: bool
    end_state: bool
    replan: bool
    refused: bool
    remarks: tuple[str, ...]


class Audit(Record):
    targets: tuple[TargetAudit, ...]
    restrictions: tuple[str, ...]
    clarity: float
    testability: float
    completeness: float
    quality: float
    rating: str
    remarks: tuple[str, ...]


def audit(protocol: Protocol) -> Audit:
    targets = [_audit_target(target, protocol) for target in protocol.targets]
    clarity = mean(mean([t.deliverable, t.end_state, not _is_vague(t)]) for t in targets)
    testability = mean(map(_testability, targets))
    has_replan = any(target.replan for target in targets)
    completeness = 0.4 + 0.25 * bool(protocol.input) + 0.25 * bool(protocol.restrictions) + 0.1 * has_replan
    quality = round(mean([clarity, testability, completeness]), 2)
    remarks = {
        "There is no INPUT section. Say what exists now, so that the agent need not guess.": protocol.input,
        "There are no RESTRICTIONS. Say what the agent must leave alone.": protocol.restrictions,
        "Nothing says when to replan. Add, say, “If the API must change, stop and ask.”": has_replan,
    }
    return Audit(
        targets=tuple(targets),
        restrictions=protocol.restrictions,
        clarity=round(clarity, 2),
        testability=round(testability, 2),
        completeness=round(completeness, 2),
        quality=quality,
        rating=next(name for floor, name in _RATINGS if quality >= floor),
        remarks=(*protocol.remarks, *(remark for remark, present in remarks.items() if not present)),
    )


def refuse_open_ended(protocol: Protocol) -> None:
    for number, target in enumerate(protocol.targets, 1):
        if _is_open_ended(target):
            raise InputError(
                f"TARGET {number}, “{one_line(target.text, 80)}”, has no check and no measure, "
                f"so nobody could say when it is finished. A better target: {BETTER_TARGET}"
            )


def _is_open_ended(target: Target) -> bool:
    return not target.check and bool(_OPEN_ENDED.search(target.text)) and not _MEASURE.search(target.text)


def _is_vague(target: Target) -> bool:
    return bool(_VAGUE.search(target.text)) or _is_open_ended(target)


def _testability(target: TargetAudit) -> float:
    if target.evidence:
        return 1.0
    return 0.5 if _is_concrete(target) else 0.0


def _is_concrete(target: TargetAudit) -> bool:
    return not target.refused and (target.deliverable or bool(_MEASURE.search(target.text)))


def _audit_target(target: Target, protocol: Protocol) -> TargetAudit:
    check = target.check or ""
    deliverable = bool(_DELIVERABLE.search(target.text))
    refused = _is_open_ended(target)
    end_state = bool(_END_STATE.search(target.text) or _MEASURE.search(target.text))
    cannot_fail = bool(_CANNOT_FAIL.search(check))
    hides_status = bool(_HIDES_STATUS.search(check))
    vague = _VAGUE.search(target.text)
    remarks = {
        f"Refused: it has no check and no measure. A better target: {BETTER_TARGET}": refused,
        "It has no `Check:`, so it rests on the judge's opinion.": not check,
        "Its check cannot fail.": cannot_fail,
        "A pipe inside `sh -c`, or after `set +o pipefail`, can hide a failure of its check.": hides_status,
        "Name the deliverable: a file, a function or a command.": not deliverable,
        "Say what is true when it is finished.": not end_state,
        f"“{vague[0] if vague else ''}” means different things to different readers.": bool(vague),
    }
    return TargetAudit(
        **target.model_dump(),
        deliverable=deliverable,
        evidence=bool(check) and not cannot_fail and not hides_status,
        end_state=end_state,
        replan=bool(_REPLAN.search(" ".join([target.text, protocol.notes, *protocol.restrictions]))),
        refused=refused,
        remarks=tuple(remark for remark, applies in remarks.items() if applies),
    )
