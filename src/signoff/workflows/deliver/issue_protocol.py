"""Turns an issue into the protocol of a run."""

import re

from signoff.config.prompts import render
from signoff.core.protocol.model import Protocol, Target
from signoff.core.text import harmless, one_line
from signoff.workflows.deliver.messages import MARK
from signoff.workflows.deliver.selection import is_bug
from signoff.workflows.trackers.base import Tracker, TrackerIssue

_CODE_OR_HTML_COMMENT = re.compile(r"((`+|~{3,})[\s\S]*?\2)|<!--[\s\S]*?-->")


def protocol_for(tracker: Tracker, issue: TrackerIssue, check: str, roles: dict[str, str]) -> Protocol:
    """Make a protocol whose input is the issue and its collaborators' comments. They are never parsed as one."""
    trusted = [comment for comment in tracker.comments(issue.number) if tracker.is_collaborator(comment.author)]
    comments = [text for comment in trusted if (text := visible(comment.body))]
    title = one_line(harmless(issue.title), 200)
    return Protocol(
        targets=(Target(text=f"Issue {issue.number}, “{title}”, is resolved.", check=check),),
        input=render("issue", issue=issue, body=visible(issue.body), comments=comments),
        fixes_a_bug=is_bug(issue),
        roles=roles,
    )


def visible(body: str) -> str:
    """The text without its HTML comments, which whoever approved it has not seen. Our own comments give nothing."""
    if body.startswith(MARK):
        return ""
    return harmless(_CODE_OR_HTML_COMMENT.sub(lambda match: match[1] or "", body)).strip()
