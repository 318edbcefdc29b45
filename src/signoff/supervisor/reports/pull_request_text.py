"""The evidence for a change, in Markdown for a pull request. All that a model or a repository wrote is quoted."""

from collections.abc import Sequence

from signoff.config.prompts import quoted
from signoff.core.state import State
from signoff.core.text import clip, one_line, some
from signoff.supervisor.reports import views
from signoff.supervisor.reports.commit_message import defuse_references


def section(heading: str, text: str) -> str:
    return f"**{heading}**\n{quoted(defuse_references(clip(text, 6000)))}" if text else ""


def evidence_sections(states: Sequence[State]) -> str:
    """The evidence for a run and its follow-ups, oldest first. The last one's checks cover them all."""
    state = states[-1]
    targets = [f"{one.state}: {one_line(one.text, 500)}\n    {one_line(one.evidence, 500)}" for one in state.targets]
    verified_before = [
        f"{one_line(one.text, 500)}\n    {one_line(one.evidence, 500)}"
        for earlier in states[:-1]
        for one in earlier.targets
        if one.state == "verified"
    ]
    restrictions = [f"{one.state}: {one_line(one.text, 500)}" for one in state.restrictions]
    tests = list(views.test_changes(state))
    if suite := views.suite_in_brief(state):
        tests.append(f"Suite: {suite}")
    findings = state.reviews.ruling.findings if state.reviews.ruling else ()
    launch = state.conversation.launch
    lists = {
        "Changed tests": [views.changed_test_in_brief(test) for one in states for test in views.changed_tests(one)],
        "Amendments to the protocol": [line for one in states for line in views.amendments(one)],
        "Targets": targets,
        "Verified before the follow-up": verified_before,
        "Restrictions": restrictions,
        "Tests": tests,
        "Findings": [f"{finding.kind}: {finding.headline}" for finding in findings],
        "Untested lines": [str(line) for one in states for line in one.reviews.untested],
        "Changed files": [some(sorted({path for one in states for path in one.work.changed}), 50)],
        "The agent's account, which is not evidence": [state.turn.words] if state.turn else [],
        "Made by": [f"{launch.model} on {launch.engine}"] if launch else [],
    }
    return "\n\n".join(filter(None, (section(heading, "\n".join(lines)) for heading, lines in lists.items())))
