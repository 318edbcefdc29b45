"""The part of `Tracker` that is the same for GitHub and for servers that copy its REST API."""

import re
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import cached_property
from urllib.parse import urlsplit

from signoff.core.errors import InputError
from signoff.workflows.trackers.base import (
    Author,
    FailedCheck,
    IssueComment,
    PullRequest,
    ReviewComment,
    TrackerError,
    TrackerIssue,
)
from signoff.workflows.trackers.client import TrackerClient
from signoff.workflows.trackers.payloads import (
    CommentJson,
    IssueJson,
    LineCommentJson,
    MergeableJson,
    Payload,
    PullRequestJson,
    RepositoryJson,
    ReviewJson,
    StatusJson,
    UserJson,
    parse,
)

NOT_FOUND = (404, 410)


class RestTracker(ABC):
    def __init__(self, api_url: str, name: str, token: str, notify: Callable[[str], None]) -> None:
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", name, re.ASCII) or {".", ".."} & set(name.split("/")):
            raise InputError(f"The repository is “{name}”, but must be OWNER/NAME.")
        self._client = TrackerClient(token, notify)
        self._api_url = api_url
        self._token = token
        try:
            self._repository = parse(RepositoryJson, self._client.call("GET", f"{api_url}/repos/{name}"))
        except TrackerError as error:
            if error.is_transient:
                raise
            raise InputError(
                f"{error} Check the repository's name, GH_TOKEN and --api-url, which for Gitea ends in /api/v1."
            ) from None
        self.name = self._repository.full_name  # it may have been renamed
        self.url = f"{api_url}/repos/{self.name}"
        self.default_branch = self._repository.default_branch
        self._collaborators: dict[str, bool] = {}

    def git_access(self) -> tuple[str, dict[str, str]]:
        # For the token of a GitHub Action or an app, every permission is given as false, whatever it may do.
        if self._repository.may_read and not self._repository.may_push:
            raise InputError(f"GH_TOKEN may not push to {self.name}: its user can only read it.")
        url = self._repository.clone_url
        theirs, ours = urlsplit(url), urlsplit(self._api_url)
        if theirs.scheme != ours.scheme or ours.hostname not in (theirs.hostname, f"api.{theirs.hostname}"):
            raise InputError(
                f"The tracker keeps its code at {url}. The token is not sent to another host than its own."
            )
        login = b64encode(f"x-access-token:{self._token}".encode()).decode()
        header = f"http.{url}.extraHeader"
        return url, {header: f"Authorization: Basic {login}", "credential.helper": "", "http.followRedirects": "false"}

    def open_issues(self) -> list[TrackerIssue]:
        self._collaborators = {}
        listed = self._list(IssueJson, "issues", state="open")
        by_number = {issue.number: issue for issue in listed if not issue.pull_request}
        return [by_number[number].as_issue() for number in sorted(by_number)]

    def issue(self, number: int) -> TrackerIssue | None:
        try:
            found = self._client.call("GET", f"{self.url}/issues/{number}")
        except TrackerError as error:
            if error.status in NOT_FOUND:
                return None
            raise
        return parse(IssueJson, found).as_issue() if found else None

    def comments(self, number: int) -> list[IssueComment]:
        return [comment.as_comment() for comment in self._list(CommentJson, f"issues/{number}/comments")]

    def is_collaborator(self, author: Author | None) -> bool:
        if not author:
            return False
        if author.is_known_collaborator:
            return True
        if author.login not in self._collaborators:
            self._collaborators[author.login] = self._has_access(author.login)
        return self._collaborators[author.login]

    def may_be_ours(self, comment: IssueComment) -> bool:
        if not (author := comment.author):
            return False
        # A workflow's token writes as a bot, and a site's administrator need be no collaborator.
        return author.is_bot or self.is_collaborator(author) or author.login == self._own_login

    def open_pull_requests(self) -> list[PullRequest]:
        return self._own_pull_requests(state="open")

    def pull_request_from(self, branch: str) -> PullRequest | None:
        owner = self.name.partition("/")[0]
        found = self._own_pull_requests(state="all", head=f"{owner}:{branch}")
        own = [pull for pull in found if pull.branch == branch]  # a server may ignore the filter
        return max(own, key=lambda pull: pull.is_open, default=None)

    def create_pull_request(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        return parse(PullRequestJson, self._client.call("POST", f"{self.url}/pulls", fields)).as_pull_request()

    def review_comments(self, number: int) -> list[ReviewComment]:
        reviews = [review for review in self._list(ReviewJson, f"pulls/{number}/reviews") if review.stands]
        return [
            *(one.as_review_comment("comment") for one in self._list(CommentJson, f"issues/{number}/comments")),
            *(one.as_review_comment("review") for one in reviews if one.state != "APPROVED"),
            *(one.on_its_lines() for one in self._line_comments(number, [review.id for review in reviews])),
        ]

    def log_of(self, check: FailedCheck) -> str:
        try:
            return self._client.text(f"{self.url}/actions/jobs/{check.job}/logs") if check.job else ""
        except TrackerError:  # it may have expired, or be on a host that cannot be reached from here
            return ""

    def has_conflicts(self, number: int) -> bool:
        return parse(MergeableJson, self._client.call("GET", f"{self.url}/pulls/{number}")).mergeable is False

    def comment(self, number: int, body: str) -> IssueComment:
        created = self._client.call("POST", f"{self.url}/issues/{number}/comments", {"body": body})
        return parse(CommentJson, created).as_comment()

    def close(self, number: int) -> None:
        self._client.call("PATCH", f"{self.url}/issues/{number}", {"state": "closed"})

    @abstractmethod
    def _has_access(self, login: str) -> bool:
        """Ask the server whether this user is a collaborator."""

    @abstractmethod
    def _line_comments(self, number: int, reviews: list[int]) -> list[LineCommentJson]:
        """The comments on lines that belong to these reviews of a pull request."""

    def _failed_statuses(self, commit: str) -> list[FailedCheck]:
        statuses = self._list(StatusJson, f"commits/{commit}/status", "statuses")
        return [FailedCheck(one.context, one.description) for one in statuses if one.state in ("failure", "error")]

    @cached_property
    def _own_login(self) -> str | None:
        try:
            return parse(UserJson, self._client.call("GET", f"{self._api_url}/user")).login
        except TrackerError as error:
            if error.is_transient:
                raise
            return None

    def _own_pull_requests(self, **query: str) -> list[PullRequest]:
        listed = self._list(PullRequestJson, "pulls", "", **query)
        return [pull.as_pull_request() for pull in listed if pull.repository == self.name]

    def _list(self, model: type[Payload], path: str, within: str = "", **query: str) -> Iterator[Payload]:
        return (parse(model, item) for item in self._client.pages(f"{self.url}/{path}", query, within))
