"""The branch names, commit messages and comments that delivery writes."""

import re

from signoff.core.origin import Assignment
from signoff.core.state import State
from signoff.core.text import count, one_line
from signoff.supervisor.reports.commit_message import defuse_references
from signoff.supervisor.reports.pull_request_text import evidence_sections, section

MARK = "<!-- signoff"
_RETRY = "Delete this comment to have it tried again."


def branch_for(issue: Assignment, run: str) -> str:
    return f"signoff/issue-{issue.number}-{run}"


def issue_of_branch(branch: str) -> int | None:
    match = re.fullmatch(r"signoff/issue-(\d+)-\w+", branch)
    return int(match[1]) if match else None


def mark(run: str, state: State) -> str:
    """The hidden first line of our comment. It holds the status, since a skipped run may later be approved."""
    assert state.ended
    return f"{MARK} {run} {state.ended.status} -->"


def title(issue: Assignment) -> str:
    return f"Resolve issue {issue.number}: {defuse_references(one_line(issue.title, 150))}"


def commit_message(issue: Assignment, run: str) -> str:
    return f"{title(issue)}\n\nCloses #{issue.number}\n\nSignoff-Run: {run}\n"


def pull_request(issue: Assignment, run: str, state: State) -> str:
    return f"Closes #{issue.number}\n\n{evidence(run, state)}"


def evidence(run: str, state: State) -> str:
    attempts = count(state.progress.turns, "attempt")
    opening = f"Signoff ran the checks itself, and signed this off after {attempts} (run `{run}`)."
    if state.protocol.fixes_a_bug:
        opening += "\n\nWith the new tests, the check fails on the old code and passes on the new."
    return f"{opening}\n\n{evidence_sections([state])}"


def skipped(run: str, state: State) -> str:
    assert state.ended
    when = f"after {count(state.progress.turns, 'attempt')}" if state.progress.turns else "before changing any code"
    return (
        f"Signoff skipped this issue {when}, and delivered nothing (run `{run}`).\n\n"
        f"{section('Why', state.ended.reason)}\n\n{_RETRY}"
    )


def refused(run: str, why: str) -> str:
    opening = f"Signoff finished a change for this issue, but the server refused it (run `{run}`)."
    return f"{opening}\n\n{section('Why', why)}\n\n{_RETRY}"


def revision_commit_message(run: str, state: State) -> str:
    return f"Revise the change for {_causes(state)}\n\nSignoff-Run: {run}\n"


def revised(run: str, state: State) -> str:
    return f"Signoff has pushed a commit for {_causes(state)}.\n\n{evidence(run, state)}"


def not_revised(run: str, why: str) -> str:
    return f"Signoff has worked on this pull request, and pushed nothing (run `{run}`).\n\n{section('Why', why)}"


def out_of_revisions(revisions: int) -> str:
    return (
        f"Signoff has gone back to this pull request {count(revisions, 'time')}, which is the limit that "
        "`--max-attempts` sets. It leaves the rest to you."
    )


def _causes(state: State) -> str:
    assert state.assignment
    assert state.assignment.revision
    kinds = {event.partition(" ")[0] for event in state.assignment.revision.events}
    if "conflict" in kinds:
        return "a conflict with the base"
    causes = ["failed checks"] if "check" in kinds else []
    if kinds - {"check"}:
        causes.append("review comments")
    return " and ".join(causes)
