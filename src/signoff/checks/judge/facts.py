"""What the supervisor knows about a turn, in sentences for the judge."""

import re
from collections.abc import Callable, Iterator, Sequence

from signoff.core.findings import CommandResult, Finding, names
from signoff.core.journal import Turn
from signoff.core.ruling import Observed
from signoff.core.state import State
from signoff.core.text import count, one_line, some


def about_the_checks(state: State, observed: Observed) -> Iterator[str]:
    """A line for each target, and one for the suite."""
    first_use: dict[str, int] = {}
    for number, target in enumerate(state.protocol.targets, 1):
        if not target.check:
            is_gated = number not in state.protocol.unchecked
            yield f"Target {number} {'has only its gates' if is_gated else 'has no check, so it rests on your ruling'}."
        elif first_use.setdefault(target.check, number) != number:
            yield f"Target {number} has the same check as target {first_use[target.check]}."
        else:
            yield f"Target {number}: {_about_a_check(state, observed, target.check)}"
    suite = state.reviews.suite
    if suite and suite.command not in first_use:
        counts = f"{suite.passed:,} passed, {suite.failed:,} failed, and {len(suite.new_failures):,} failures are new"
        outcome = f"{suite.caveat or counts}. {_new_tests(observed, suite.command)}"
        yield f"The project's whole suite, `{one_line(suite.command)}`: {outcome}"
    elif not suite and not any(state.reviews.results[command].tally for command in first_use):
        yield "The supervisor has seen no test run on this work."


def _about_a_check(state: State, observed: Observed, command: str) -> str:
    now, before = state.reviews.results[command], state.reviews.at_start(command)
    shown = f"`{one_line(command, 200)}`"
    if not now.passed:
        standing = f"{shown} fails{_tally(now)}."
    elif _is_refused(observed.findings, state.protocol.checked_by(command)):
        standing = f"{shown} does not count as passing, for the reason below."
    else:
        standing = f"{shown} passes{_tally(now)}."
    if before.passed:
        shown_by = _new_tests(observed, command) or "So its passing does not show the work."
        return f"{standing} It passed before the work. {shown_by if now.passed else ''}".strip()
    failed = f": {names(before.failures)}" if any(case.name for case in before.failures) else ""
    return f"{standing} It failed before the work{failed}."


def _tally(result: CommandResult) -> str:
    if not result.tally:
        return ", and reports no test"
    return f", with {result.tally.get('passed', 0):,} of {count(sum(result.tally.values()), 'test')} passing"


def _is_refused(findings: Sequence[Finding], targets: tuple[int, ...]) -> bool:
    return any(finding.kind == "proof" and finding.targets == targets for finding in findings)


def _new_tests(observed: Observed, command: str) -> str:
    tried = observed.on_old_code.get(command)
    if not tried or not tried.fails:
        return ""
    return f"New tests fail on the old code: {some(tried.tests, 5) or 'it does not name them'}."


def agents_commands(turn: Turn, texts: Sequence[str], is_private: Callable[[str], bool]) -> Iterator[str]:
    """A line for each command, whose text is in `texts`. One that names a private file may hold some of it too."""
    if earlier := turn.commands_run - len(turn.commands):
        yield f"({count(earlier, 'earlier command')} left out)"
    for command, text in zip(turn.commands, texts, strict=True):
        ending = {True: "ok", False: "failed", None: "unfinished"}[command.ok]
        if any(map(is_private, re.findall(r"[\w.+@/-]+", command.text))):
            text = "(it names a file that is kept from models)"
        yield f"{ending}: {one_line(text, 160)}"
