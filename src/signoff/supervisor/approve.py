"""Works out what `signoff approve` agrees to."""

import re

from signoff.checks import file_kinds
from signoff.checks.harness import Harness
from signoff.checks.stages.proposal import proposed_files
from signoff.config.settings.review import ReviewSettings
from signoff.core.changed_tests import proposes_a_test_change
from signoff.core.errors import InputError
from signoff.core.events import Approved
from signoff.core.state import State
from signoff.workspace.history import History


def approval(state: State, history: History, settings: ReviewSettings) -> Approved:
    if state.protocol.out_of_reach and not state.consent.approvals:
        return Approved(request="going ahead, although the goal is known to be out of reach")
    if waiting := state.child_runs.waiting:
        return Approved(children=tuple(waiting))
    findings = state.reviews.ruling.findings if state.reviews.ruling else ()
    request = (state.turn.blocked if state.turn else None) or ""
    suspicions = tuple(finding.number for finding in findings if finding.is_open and finding.number)
    # Only a change that the user has been shown can be agreed to.
    proposed = any(finding.source == "proposal" for finding in findings)
    if proposed and state.reviews.ruled_on != state.work.latest.tree:
        raise InputError(
            "The work has changed since you were shown the proposal. `signoff resume` goes on, and reviews it."
        )
    edited = tuple(
        proposed_files(state, history, Harness(state, history, settings.tests_may_change)) if proposed else ()
    )
    if not (request or suspicions or edited):
        raise InputError(
            "This run waits for no approval. `signoff resume` goes on with it, and takes --tests-may-change."
        )
    freed = _tests_in_question(state, history, request) if not edited and proposes_a_test_change(request) else ()
    return Approved(request=request, paths=edited, freed=freed, suspicions=suspicions)


def _tests_in_question(state: State, history: History, request: str) -> tuple[str, ...]:
    """The agent has only described its change. It means the files that it names, else those of the failing tests."""
    harness = [
        path for path in history.paths(state.work.start) if file_kinds.kind_of(path, added=False) in ("test", "support")
    ]
    words = {word.rstrip(".") for word in re.findall(r"[\w./-]+", request)}
    named = [path for path in harness if any(f"/{path}".endswith(f"/{word}") for word in words)]
    failing = [case for result in state.reviews.results.values() for case in result.failures if case.name]
    meant = [case for case in failing if case.name in request] or failing
    holders = {
        path
        for case in meant
        for path in history.search(state.work.start, case.name)
        if not case.file or case.is_in(path)
    }
    return tuple(named or sorted(path for path in holders if path in harness or path.endswith(".rs")))
