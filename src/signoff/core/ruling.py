"""Rules on the evidence for a turn. The judge can withhold a sign-off, but cannot grant one against a proof."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from signoff.core.changed_tests import ChangedTest
from signoff.core.events import Reviewed, TriedOnOldCode
from signoff.core.findings import Finding, RestrictionStatus, TargetStatus
from signoff.core.mutations import NONE_EXECUTED, Mutations
from signoff.core.protocol.model import Target
from signoff.core.state import State
from signoff.core.state.suspicions import answered_by
from signoff.core.text import some
from signoff.core.verdict import Verdict

NO_CHANGE = "no file has changed"


@dataclass(frozen=True)
class Observed:
    """What the stages of a review have found."""

    findings: Sequence[Finding] = ()
    on_old_code: Mapping[str, TriedOnOldCode] = field(default_factory=dict)
    changed_tests: tuple[ChangedTest, ...] = ()
    mutations: Mutations | None = None

    @property
    def executes_nothing(self) -> bool:
        return bool(self.mutations and self.mutations.none_executed)


def rule_on(state: State, observed: Observed, verdict: Verdict | None) -> Reviewed:
    """`verdict` is None if no judge was asked."""
    rolled_back = bool(state.turn and state.turn.rejected)  # such a turn claims nothing
    findings = [answered_by(verdict, finding) if verdict else finding for finding in observed.findings]
    targets = [
        _status(number, target, state, observed, verdict) for number, target in enumerate(state.protocol.targets, 1)
    ]
    claimed = verdict.claims_done if verdict else all(target.state != "unmet" for target in targets)
    objections = [
        *(f"target {n}: {target.evidence}" for n, target in enumerate(targets, 1) if target.state == "unmet"),
        *(finding.summary for finding in findings if finding.kind == "proof" and not finding.targets),
        *(f"suspicion {finding.headline}" for finding in findings if finding.is_open),
        *(_judges_objections(verdict, state) if verdict else ()),
    ]
    if not state.work.changed and not state.limits.allow_no_change:
        objections.append(NO_CHANGE)
    if state.turn and state.turn.blocked:
        objections.append("the agent says that it is blocked")
    if observed.mutations:
        findings.append(Finding(kind="note", source="mutation", summary=observed.mutations.summary))
        if observed.executes_nothing and state.has_agent and not verdict:
            objections.append(f"{NONE_EXECUTED}, and there is no judge to read it")
    return Reviewed(
        turn=state.progress.turns,
        targets=tuple(targets),
        restrictions=tuple(_restriction(n, text, verdict) for n, text in enumerate(state.protocol.restrictions, 1)),
        findings=tuple(findings),
        claimed=claimed and not rolled_back,
        objections=tuple(objections),
        changed_tests=observed.changed_tests,
        mutations=observed.mutations,
    )


def _status(number: int, target: Target, state: State, observed: Observed, verdict: Verdict | None) -> TargetStatus:
    def status(name: Literal["verified", "judged", "passing", "unmet"], *evidence: str) -> TargetStatus:
        return TargetStatus(text=target.text, state=name, evidence="; ".join(filter(None, evidence)))

    against = [one.summary for one in observed.findings if one.kind == "proof" and number in one.targets]
    if verdict and (missing := verdict.reason("unmet", number)) is not None:
        against.append(f"the judge: {missing or 'not met'}")
    if against:
        return status("unmet", *against)
    result = state.reviews.results.get(target.check or "")
    if target.may_fail_as_before and result and not result.passed:  # a new failure would have been a proof
        return status("passing", f"{result.summary}, and each test that fails did so at the start too")
    if target.check and not (result and result.passed):
        return status("unmet", result.summary if result else "its check has not run")
    is_gated = not target.check and number not in state.protocol.unchecked
    ran = result.summary if result else ""
    if is_gated:
        ran = "the figures of its gates hold"
    doubt = _why_it_cannot_verify(target.check, state, observed) if target.check else ""
    if target.check and not doubt and _failed_before(target.check, state, observed):
        return status("verified", f"{ran}, and failed at the start")
    # Without a DONE line, an answer is at most a proposal, which cannot carry a target.
    seen = verdict.reason("met", number) if verdict and verdict.done is not None else None
    shown = "" if doubt else _shown_by_new_tests(number, target, state, observed)
    if doubt:
        ran += f", but {doubt}"
    elif ran and not shown:
        ran += ", as on the old code, so it proves no work"
    if seen is None and (verdict or not ran):
        return status("unmet", ran, "the judge has not ruled that it is met")
    opinion = f"the judge: {seen or 'met'}" if verdict else ""
    if shown:
        return status("verified", ran, shown, opinion)
    return status("judged" if verdict else "passing", ran, opinion)


def _why_it_cannot_verify(command: str, state: State, observed: Observed) -> str:
    result = state.reviews.results.get(command)
    runs_tests = command == state.protocol.whole_suite or (result and result.tally)
    if observed.executes_nothing and runs_tests:
        return NONE_EXECUTED
    if changed := [one.test for one in observed.changed_tests if one.allowed_by and command in one.commands]:
        return f"the work has changed what is expected in {some(changed, 3)}"
    return ""


def _failed_before(command: str, state: State, observed: Observed) -> bool:
    """A check that failed only because its tests were yet to be written has been tried with them."""
    return not state.reviews.passed_at_start(command) and command not in observed.on_old_code


def _shown_by_new_tests(number: int, target: Target, state: State, observed: Observed) -> str:
    """What fails on the old code and passes on the new, besides a check that failed at the start."""
    if not target.check and number not in state.protocol.unchecked:
        return "they did not at the start" if number in state.reviews.unmet_gates else ""
    # With several targets, nothing says which of them a test in the suite is for.
    suite = state.protocol.whole_suite if len(state.protocol.targets) == 1 else None
    for command in filter(None, (target.check, suite)):
        tried = observed.on_old_code.get(command)
        if tried and tried.fails and not _why_it_cannot_verify(command, state, observed):
            return f"new tests fail on the old code and pass on the new: {some(tried.tests) or f'`{command}`'}"
    return ""


def _restriction(number: int, text: str, verdict: Verdict | None) -> RestrictionStatus:
    if verdict and verdict.reason("violated", number) is not None:
        return RestrictionStatus(text=text, state="violated")
    if verdict and verdict.reason("kept", number) is not None:
        return RestrictionStatus(text=text, state="kept")
    return RestrictionStatus(text=text)


def _judges_objections(verdict: Verdict, state: State) -> Iterator[str]:
    for ruling in verdict.marked("violated"):
        name = f"restriction {ruling.number}" if ruling.number else "a restriction"
        yield f"{name} is violated: {ruling.reason}"
    for ruling in verdict.marked("unmet"):
        if not ruling.number or ruling.number > len(state.protocol.targets):
            yield f"the judge: unmet: {ruling.reason}"
    if not verdict.readable:
        yield "the judge gave no readable verdict"
