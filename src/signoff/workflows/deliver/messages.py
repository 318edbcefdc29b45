"""The branch names, commit messages and comments that delivery writes."""

import re

from signoff.config.prompts import quoted
from signoff.core.origin import Assignment
from signoff.core.state import State
from signoff.core.text import clip, count, one_line, some
from signoff.supervisor.reports import views
from signoff.supervisor.reports.commit_message import defuse_references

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
    rulings = state.reviews.verdict.marked("met") if state.reviews.verdict else []
    facts = [
        *(state.reviews.results[command].summary for command in state.protocol.commands),
        *views.test_changes(state),
    ]
    facts += [f"The reviewer, a model: {ruling.reason}" for ruling in rulings]
    if state.reviews.ruling:
        facts += [f"{finding.kind}: {finding.headline}" for finding in state.reviews.ruling.findings]
    attempts = count(state.progress.turns, "attempt")
    opening = f"Signoff ran the checks itself, and signed this off after {attempts} (run `{run}`)."
    if state.protocol.fixes_a_bug:
        opening += "\n\nWith the new tests, the check fails on the old code and passes on the new."
    launch = state.conversation.launch
    sections = [
        opening,
        _section("Changed tests", "\n".join(map(views.changed_test_in_brief, views.changed_tests(state)))),
        _section("Evidence", "\n".join(facts)),
        _section("Untested lines", "\n".join(map(str, state.reviews.untested))),
        _section("Changed files", some(state.work.changed, 50)),
        _section("The agent's account, which is not evidence", state.turn.words if state.turn else ""),
        _section("Made by", f"{launch.model} on {launch.engine}" if launch else ""),
    ]
    return "\n\n".join(filter(None, sections))


def skipped(run: str, state: State) -> str:
    assert state.ended
    when = f"after {count(state.progress.turns, 'attempt')}" if state.progress.turns else "before changing any code"
    return (
        f"Signoff skipped this issue {when}, and delivered nothing (run `{run}`).\n\n"
        f"{_section('Why', state.ended.reason)}\n\n{_RETRY}"
    )


def refused(run: str, why: str) -> str:
    opening = f"Signoff finished a change for this issue, but the server refused it (run `{run}`)."
    return f"{opening}\n\n{_section('Why', why)}\n\n{_RETRY}"


def _section(heading: str, text: str) -> str:
    return f"**{heading}**\n{quoted(defuse_references(clip(text, 6000)))}" if text else ""
