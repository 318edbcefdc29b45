"""A commit message, from the protocol and the evidence."""

import re
import textwrap
from collections.abc import Sequence

from signoff.core.findings import TargetStatus
from signoff.core.state import State
from signoff.core.text import count, harmless, one_line
from signoff.supervisor.reports import views

_WIDTH = 72
_REFERENCE = re.compile(r"([#!]|\bGH-|/issues/|/pulls?/)(?=\d)|(?<!\w)@(?=\w)|\[(?=[\w ]*(?:skip|ci))", re.IGNORECASE)


def defuse_references(text: str) -> str:
    """Keep a stranger's or a model's text from closing an issue, mentioning a person or skipping a build."""
    return _REFERENCE.sub(lambda match: f"{match[0]}\N{WORD JOINER}", harmless(text))


def subject(state: State) -> str:
    """The first sentence of what the run was asked for. That of a follow-up is its own target."""
    target = state.protocol.targets[-1 if state.follows else 0]
    sentence = re.split(r"(?<=[.!?])\s+(?=[A-Z`])", one_line(harmless(target.text), 2000))[0]
    return one_line(sentence.removesuffix("."), _WIDTH)


def commit_message(runs: Sequence[tuple[str, State]], *, signed_off: bool, caveat: str = "") -> str:
    """The message for the work of a run and its follow-ups, oldest first. The last one's evidence covers them all."""
    state = runs[-1][1]
    verdict = "Signoff ran the checks and signed this off." if signed_off else "Signoff did not sign this off."
    targets = [
        _item(f"{target.state}: {target.text} ({defuse_references(one_line(target.evidence, 300))})")
        for target in (_with_its_best_evidence(target, runs) for target in state.targets)
    ]
    facts = [f"Suite: {suite}"] if (suite := views.suite_in_brief(state)) else []
    for _, one in runs:
        facts += map(views.changed_test_in_brief, views.changed_tests(one))
        facts += views.amendments(one)
    if untested := sum(len(one.reviews.untested) for _, one in runs):
        facts.append(f"No test holds {count(untested, 'changed line')} in place.")
    paragraphs = [
        subject(runs[0][1]),
        textwrap.fill(f"{verdict} {caveat}", _WIDTH),
        "\n".join(targets),
        "\n".join(_item(defuse_references(fact)) for fact in facts),
        "\n".join(f"Signoff-Run: {run}" for run, _ in runs),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _with_its_best_evidence(target: TargetStatus, runs: Sequence[tuple[str, State]]) -> TargetStatus:
    """A follow-up only shows that a target still holds. The run that met it may have verified it."""
    earlier = (one for _, state in runs[:-1] for one in state.targets if one.text == target.text)
    if target.state in ("judged", "passing"):
        return next((one for one in earlier if one.state == "verified"), target)
    return target


def _item(text: str) -> str:
    line = one_line(harmless(text), 1000)
    return textwrap.fill(
        line, _WIDTH, initial_indent="- ", subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
