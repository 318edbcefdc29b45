"""Decides which issues are taken."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from signoff.core.errors import SignoffError
from signoff.workflows.deliver.messages import MARK, issue_of_branch
from signoff.workflows.trackers.base import IssueComment, Tracker, TrackerIssue

_BUG = re.compile(r"(?:\w+\s*[:/-]+\s*|\W+)?(?:bug|defect|regression)\W*", re.IGNORECASE)
_EXCLUDING_LABELS = {"duplicate", "invalid", "question", "spam", "wontfix"}


@dataclass(frozen=True)
class IssueSelector:
    tracker: Tracker
    labels: frozenset[str]
    """An issue needs them all."""
    bugs_only: bool
    from_anyone: bool

    def eligible(self) -> Iterator[TrackerIssue]:
        """Yield the issues to work on, oldest first, but for those that have a pull request of ours open."""
        issues = [issue for issue in self.tracker.open_issues() if self.matches(issue)]
        if not issues:
            return
        under_review = {issue_of_branch(pull.branch) for pull in self.tracker.open_pull_requests()}
        for issue in issues:
            if issue.number not in under_review and self.accepts(issue):
                yield issue

    def accepts(self, issue: TrackerIssue) -> bool:
        """Whether the issue matches, has a collaborator behind it, and has no answer of ours yet."""
        return self.matches(issue) and self._is_approved(issue) and not self._is_answered(issue)

    def matches(self, issue: TrackerIssue) -> bool:
        """Whether the issue is open and has the right labels. This takes no request."""
        if not issue.is_open or not self.labels <= issue.labels:
            return False
        if self.bugs_only and not is_bug(issue):
            return False
        return _EXCLUDING_LABELS.isdisjoint(issue.labels - self.labels)

    def _is_approved(self, issue: TrackerIssue) -> bool:
        """Whether a collaborator wrote or labelled it. A label alone is not enough: a stranger's form can add one."""
        if self.from_anyone or self.tracker.is_collaborator(issue.author):
            return True
        if not issue.labels:
            return False
        labellers = self.tracker.labellers(issue.number)
        return any(self.tracker.is_collaborator(labellers.get(name)) for name in self.labels or issue.labels)

    def _is_answered(self, issue: TrackerIssue) -> bool:
        return issue.has_comments and bool(our_comments(self.tracker, issue.number))


def our_comments(tracker: Tracker, number: int) -> list[IssueComment]:
    """Signoff's comments on an issue. The author is checked too, since a stranger can copy the mark."""
    marked = [comment for comment in tracker.comments(number) if comment.body.startswith(MARK)]
    return [comment for comment in marked if tracker.may_be_ours(comment)]


def comment_once(tracker: Tracker, number: int, mark: str, text: str) -> str:
    """Post a comment on an issue or a pull request unless one with this mark is there, and return its address."""
    earlier = next((post for post in our_comments(tracker, number) if post.body.startswith(mark)), None)
    post = earlier or tracker.comment(number, f"{mark}\n{text}")
    if not tracker.may_be_ours(post):  # it would be posted again and again
        raise SignoffError("Signoff cannot tell its comments from a stranger's. Use a collaborator's GH_TOKEN.")
    return post.url


def is_bug(issue: TrackerIssue) -> bool:
    return any(_BUG.fullmatch(name) for name in (*issue.labels, issue.kind))
