"""Which issues are taken, and the protocol that each becomes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files

from signoff.config.files import read_text
from signoff.config.home import Home
from signoff.config.prompts import render
from signoff.core.errors import InputError
from signoff.core.protocol.model import Protocol, Target
from signoff.core.text import harmless, one_line
from signoff.workflows.deliver.words import MARK, issue_of_branch
from signoff.workflows.trackers.forge import Forge
from signoff.workflows.trackers.records import Post, TrackerIssue

ROLES = ("researcher", "planner", "executor", "reviewer")
_BUG = re.compile(r"(?:\w+\s*[:/-]+\s*|\W+)?(?:bug|defect|regression)\W*", re.IGNORECASE)
_REFUSALS = {"duplicate", "invalid", "question", "spam", "wontfix"}
_CODE_OR_UNSEEN = re.compile(r"((`+|~{3,})[\s\S]*?\2)|<!--[\s\S]*?-->")


@dataclass(frozen=True)
class Intake:
    forge: Forge
    labels: frozenset[str]
    """An issue needs them all."""
    bugs_only: bool
    from_anyone: bool

    def eligible(self) -> Iterator[TrackerIssue]:
        issues = [issue for issue in self.forge.open_issues() if self.is_wanted(issue)]
        pulls = self.forge.pull_requests(state="open") if issues else []
        under_review = {issue_of_branch(pull.branch) for pull in pulls}
        return (issue for issue in issues if issue.number not in under_review and self.takes(issue))

    def takes(self, issue: TrackerIssue) -> bool:
        return self.is_wanted(issue) and self._is_vouched_for(issue) and not self._is_answered(issue)

    def is_wanted(self, issue: TrackerIssue) -> bool:
        is_chosen = self.labels <= issue.label_names and (is_bug(issue) or not self.bugs_only)
        return issue.state == "open" and is_chosen and not (issue.label_names - self.labels) & _REFUSALS

    def _is_vouched_for(self, issue: TrackerIssue) -> bool:
        """Having a label is not enough: a stranger's form can add one."""
        if self.from_anyone or self._is_trusted(issue):
            return True
        labellers = self.forge.labellers(issue.number) if issue.labels else {}
        return any(self.forge.is_collaborator(labellers.get(name)) for name in self.labels or issue.label_names)

    def _is_answered(self, issue: TrackerIssue) -> bool:
        return bool(issue.comments and answers(self.forge, issue.number))

    def _is_trusted(self, post: Post) -> bool:
        return self.forge.is_collaborator(post.user, post.author_association)

    def protocol(self, issue: TrackerIssue, check: str, roles: dict[str, str]) -> Protocol:
        """The issue supplies words alone. It is never read as a protocol."""
        comments = [_visible(post) for post in self.forge.comments(issue.number) if self._is_trusted(post)]
        title = one_line(harmless(issue.title), 200)
        return Protocol(
            targets=(Target(text=f"Issue {issue.number}, “{title}”, is resolved.", check=check),),
            input=render("issue", issue=issue, body=_visible(issue), comments=list(filter(None, comments))),
            fixes_a_bug=is_bug(issue),
            roles=roles,
        )


def answers(forge: Forge, number: int) -> list[Post]:
    """Our own comments. A stranger can copy the mark."""
    return [post for post in forge.comments(number) if post.body.startswith(MARK) and forge.may_be_ours(post)]


def is_bug(issue: TrackerIssue) -> bool:
    return any(_BUG.fullmatch(label.name) for label in (*issue.labels, *filter(None, [issue.type])))


def _visible(post: Post) -> str:
    """Whoever vouched for it has not seen its HTML comments."""
    return "" if post.body.startswith(MARK) else harmless(_CODE_OR_UNSEEN.sub(lambda m: m[1] or "", post.body)).strip()


def read_roles(home: Home) -> dict[str, str]:
    own = {file.name.casefold(): file for file in (home.prompts / "roles").glob("[!.]*") if file.name[-1] != "~"}
    if unknown := sorted(own.keys() - {f"{role}.md" for role in ROLES}):
        raise InputError(f"{own[unknown[0]]} is no role. The files are {', '.join(f'{role}.md' for role in ROLES)}.")

    def text(role: str) -> str:
        file = own.get(f"{role}.md")
        return (
            read_text(file) if file else files("signoff.config.prompts").joinpath(f"roles/{role}.md").read_text("utf-8")
        )

    return {role: text(role).replace("\r\n", "\n").strip() for role in ROLES}
