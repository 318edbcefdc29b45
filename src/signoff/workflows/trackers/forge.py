"""One repository on GitHub or Gitea."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

from pydantic import BaseModel, ValidationError

from signoff.core.errors import InputError
from signoff.workflows.trackers.api import Api, TrackerError
from signoff.workflows.trackers.records import Labelling, Post, PullRequest, TrackerIssue, TrackerRepository, User

_Model = TypeVar("_Model", bound=BaseModel)


class Forge:
    def __init__(self, api_url: str, name: str, token: str, tell: Callable[[str], None]) -> None:
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", name, re.ASCII) or {".", ".."} & set(name.split("/")):
            raise InputError(f"--repo is “{name}”, but must be OWNER/NAME.")
        self._api, self._api_url, self._token = Api(token, tell), api_url, token
        try:
            self._repository = _read(TrackerRepository, self._api.call("GET", f"{api_url}/repos/{name}"))
        except TrackerError as error:
            if error.may_pass:
                raise
            raise InputError(
                f"{error} Check --repo, GH_TOKEN and --api-url, which for Gitea ends in /api/v1."
            ) from None
        self.name = self._repository.full_name  # it may have been renamed
        self.url = f"{api_url}/repos/{self.name}"
        self._collaborators: dict[str, bool] = {}

    def git_access(self) -> tuple[str, dict[str, str]]:
        """The address to push to, and the settings with which git signs in there."""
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
        """Oldest first. Who is a collaborator is asked anew from here on."""
        self._collaborators = {}
        found = {
            issue.number: issue for issue in self._all(TrackerIssue, "issues", state="open") if not issue.pull_request
        }
        return [found[number] for number in sorted(found)]

    def issue(self, number: int) -> TrackerIssue | None:
        found = self._if_there(f"issues/{number}")
        return _read(TrackerIssue, found) if found else None

    def comments(self, number: int) -> list[Post]:
        return list(self._all(Post, f"issues/{number}/comments"))

    def labellers(self, number: int) -> dict[str, User | None]:
        """Who last added each label."""
        entries = self._all(Labelling, f"issues/{number}/timeline")
        return {entry.label.name.casefold(): entry.added_by for entry in entries if entry.label}

    def is_collaborator(self, user: User | None, association: str = "") -> bool:
        if not user or association in ("OWNER", "COLLABORATOR"):
            return bool(user)
        if user.login not in self._collaborators:
            self._collaborators[user.login] = self._has_access(user.login)
        return self._collaborators[user.login]

    def may_be_ours(self, post: Post) -> bool:
        """A workflow's token writes as a bot, and a site's administrator need be no collaborator."""
        if not post.user:
            return False
        is_trusted = post.user.type == "Bot" or self.is_collaborator(post.user, post.author_association)
        return is_trusted or post.user.login == self._own_login

    @cached_property
    def _own_login(self) -> str | None:
        try:
            return _read(User, self._api.call("GET", f"{self._api_url}/user")).login
        except TrackerError as error:
            if error.may_pass:
                raise
            return None

    def _has_access(self, login: str) -> bool:
        if self._api_url.endswith("/api/v1"):  # Gitea counts neither owners nor teams as collaborators
            return any(user.login == login for user in self._all(User, "assignees"))
        return self._if_there(f"collaborators/{quote(login, safe='')}") is not False

    def pull_requests(self, **query: str) -> list[PullRequest]:
        """Those from the repository's own branches, since anyone can name a branch in a fork."""
        return [pull for pull in self._all(PullRequest, "pulls", **query) if pull.repository == self.name]

    def pull_request_from(self, branch: str) -> PullRequest | None:
        found = self.pull_requests(state="all", head=f"{self.name.partition('/')[0]}:{branch}")
        return next((pull for pull in found if pull.branch == branch), None)  # Gitea has no such filter

    def open_pull_request(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        return _read(PullRequest, self._api.call("POST", f"{self.url}/pulls", fields))

    def comment(self, number: int, body: str) -> Post:
        return _read(Post, self._api.call("POST", f"{self.url}/issues/{number}/comments", {"body": body}))

    def close(self, number: int) -> None:
        self._api.call("PATCH", f"{self.url}/issues/{number}", {"state": "closed"})

    def _all(self, model: type[_Model], path: str, **query: str) -> Iterator[_Model]:
        return (_read(model, item) for item in self._api.pages(f"{self.url}/{path}", **query))

    def _if_there(self, path: str) -> Any:
        """False if it is not."""
        try:
            return self._api.call("GET", f"{self.url}/{path}")
        except TrackerError as error:
            if error.status in (404, 410):
                return False
            raise


def _read(model: type[_Model], data: object) -> _Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise TrackerError(f"The tracker's answer is no {model.__name__}: {where} {problem['msg']}.", 200) from None
