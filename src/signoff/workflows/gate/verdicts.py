"""Turns a review into words for the agent and for the user, and decides whether the agent is sent back."""

from signoff.config.layers import WORKSPACE_FILE
from signoff.config.prompts import render
from signoff.config.settings.gate import GateSettings
from signoff.core.findings import CommandResult
from signoff.core.refusal import reasons
from signoff.core.state import State
from signoff.core.text import count, duration, harmless, one_line, some
from signoff.store.log import RunLog
from signoff.supervisor.reports import views
from signoff.workflows.gate.messages import HookOutput, not_checked
from signoff.workflows.gate.permissions import ACCEPT
from signoff.workflows.gate.records import GateRecord


def passed(log: RunLog) -> HookOutput:
    state = log.state
    sentences = [f"Signoff: the change has passed (run {log.run}). {one_line(state.targets[0].evidence, 400)}."]
    if changed := views.changed_tests(state):
        sentences.append(f"As you allowed, it changes {some((test.test for test in changed), 5)}.")
    return HookOutput(" ".join([*sentences, *_put_back(log)]))


def handed_over(run: str, state: State) -> HookOutput:
    lead = "Signoff: this work has not passed, and the agent asks you to decide."
    return HookOutput(f"{lead} {_for_the_user(state)} {_next_steps(run)}")


def not_passed(log: RunLog, record: GateRecord, settings: GateSettings, *, has_company: bool) -> HookOutput:
    """Send the agent back or, where that is of no use, tell the user. The verdict is noted in `record`."""
    state = log.state
    refusals = record.refusals
    record.refusals = 0
    ending = " ".join([*_put_back(log), _next_steps(log.run)])
    if state.ended and state.ended.status != "cancelled":  # an interrupted review is made again at the next stop
        record.verdict_on, record.verdict_run = record.seen, log.run
    if why := _why_nothing_is_known(state, settings):
        return not_checked(f"{why} {ending}")
    assert state.reviews.ruling
    summary = _for_the_user(state)
    if refusals >= settings.gate_refusals:
        gave_up = f"After {count(refusals, 'refusal')} the gate has let the agent stop, so treat it as not checked."
        return HookOutput(f"Signoff: this work has not passed. {gave_up} {summary} {ending}")
    record.refusals = refusals + 1
    found = reasons(state.reviews.ruling, None)
    return HookOutput(
        " ".join([f"Signoff sent the agent back (run {log.run}). {summary}", *_put_back(log)]),
        harmless(render("gate", reasons=found, tests=_unallowed_tests(state), has_company=has_company)),
    )


def _next_steps(run: str) -> str:
    return (
        f"`signoff show {run}` has the details. "
        f"To keep the work as it is, start a prompt with “{ACCEPT}”. Until then it stays part of each review."
    )


def _why_nothing_is_known(state: State, settings: GateSettings) -> str:
    """It is empty if the review has found something that the agent can act on."""
    assert state.ended
    if state.ended.status == "exhausted":
        return (
            f"The review did not end within {duration(settings.gate_time)}. "
            f"Raise `gate_time`, or name a quicker `suite`, in {WORKSPACE_FILE}."
        )
    if state.ended.status != "unverified" or not state.reviews.ruling:
        return one_line(state.ended.reason, 600)
    [command] = state.protocol.commands
    before, now = state.reviews.at_start(command), state.reviews.results[command]
    if _can_be_compared(before, now) or any(finding.is_open for finding in state.reviews.ruling.findings):
        return ""
    return (
        f"`{one_line(command)}` failed before the change too, in a way that leaves nothing to compare. "
        f"Its output ends: “{one_line(now.output[-200:], 200)}”."
    )


def _can_be_compared(before: CommandResult, now: CommandResult) -> bool:
    """A suite may fail both times for a cause that is no test's, such as a missing runner or a failed audit."""
    if before.passed or now.passed:
        return True
    if not before.cases:
        return bool(now.tally)  # the work has brought the first tests
    passed = {case.id for case in before.passes if case.name}
    if any(case.id in passed for case in now.failures):
        return True
    return bool(passed and before.failures) and before.exit_code is not None


def _for_the_user(state: State) -> str:
    assert state.reviews.ruling
    summary = one_line("; ".join(reason.text for reason in reasons(state.reviews.ruling, None)), 500)
    summary = summary.removeprefix("target 1: ").rstrip(".") + "."
    if tests := _unallowed_tests(state):
        return f"It changes what {some(tests, 5)} expected. {summary}"
    return summary


def _unallowed_tests(state: State) -> list[str]:
    return [test.test for test in views.changed_tests(state) if not test.allowed_by]


def _put_back(log: RunLog) -> list[str]:
    """With `in_place`, the review takes back all that is written while it runs."""
    return [f"The review put back {line}." for line in views.saved_files(log.run, log.state)]
