"""What delivery asks of a tracker, and the records in which any tracker answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from signoff.core.errors import SignoffError


class TrackerError(SignoffError):
    def __init__(self, text: str, status: int | None = None) -> None:
        super().__init__(text)
        self.status = status

    @property
    def is_transient(self) -> bool:
        """Whether another try may work. A request that failed like this may still have taken effect."""
        return self.status is None or self.status >= 500


@dataclass(frozen=True)
class Author:
    login: str
    is_bot: bool = False
    is_known_collaborator: bool = False
    """The tracker has said so already. If it has not, `Tracker.is_collaborator` finds out."""


@dataclass(frozen=True)
class IssueComment:
    body: str
    author: Author | None
    url: str


@dataclass(frozen=True)
class TrackerIssue:
    number: int
    title: str
    body: str
    author: Author | None
    is_open: bool
    labels: frozenset[str]
    """Case-folded."""
    kind: str
    """Its type, such as Bug, where the tracker has types beside labels."""
    has_comments: bool


@dataclass(frozen=True)
class PullRequest:
    url: str
    branch: str
    number: int
    base: str
    is_open: bool
    body: str


@dataclass(frozen=True)
class ReviewComment:
    id: str
    """Its kind and its number, which an edit does not change."""
    body: str
    author: Author | None
    place: str = ""
    """The file and the lines that it is about, if any."""


@dataclass(frozen=True)
class FailedCheck:
    name: str
    output: str
    job: int | None = None
    """Where the server's own CI keeps its log."""


class Tracker(Protocol):
    """One repository on a tracker. Any method may raise TrackerError."""

    name: str
    """The repository's present name."""
    url: str
    """Identifies the repository in stored runs."""
    default_branch: str

    def __init__(self, api_url: str, name: str, token: str, notify: Callable[[str], None]) -> None:
        """Look the repository up, or raise InputError. `notify` tells the user of a wait."""

    @staticmethod
    def recognises(api_url: str) -> bool:
        """Whether --api-url is the address of this kind of tracker."""

    def git_access(self) -> tuple[str, dict[str, str]]:
        """The address to push to, and the settings with which git signs in there. Refuses a mere reader."""

    def open_issues(self) -> list[TrackerIssue]:
        """List the open issues, oldest first, and forget who was a collaborator."""

    def issue(self, number: int) -> TrackerIssue | None:
        """Read one issue, or return None if it is gone."""

    def comments(self, number: int) -> list[IssueComment]:
        """List an issue's comments, oldest first."""

    def labellers(self, number: int) -> dict[str, Author | None]:
        """Who last added each of an issue's labels."""

    def is_collaborator(self, author: Author | None) -> bool:
        """Whether this person may write to the repository."""

    def may_be_ours(self, comment: IssueComment) -> bool:
        """Whether Signoff could have written the comment, which a stranger could not."""

    def open_pull_requests(self) -> list[PullRequest]:
        """List the open pull requests from the repository's own branches. Anyone can name a branch in a fork."""

    def pull_request_from(self, branch: str) -> PullRequest | None:
        """Find the pull request from one of the repository's own branches: the open one, or else a closed one."""

    def create_pull_request(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        """Propose a pushed branch. An error with status 422 means that the tracker will never take it."""

    def review_comments(self, number: int) -> list[ReviewComment]:
        """What people have said on a pull request, but for drafts, approvals' summaries and dismissed reviews."""

    def failed_checks(self, commit: str) -> list[FailedCheck]:
        """The checks whose latest result on this commit is a failure."""

    def log_of(self, check: FailedCheck) -> str:
        """It is empty if the server does not have it."""

    def has_conflicts(self, number: int) -> bool:
        """Whether the server finds that a pull request cannot be merged."""

    def comment(self, number: int, body: str) -> IssueComment:
        """Add a comment to an issue or a pull request."""

    def close(self, number: int) -> None:
        """Close an issue."""
