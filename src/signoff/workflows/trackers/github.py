"""GitHub and GitHub Enterprise."""

from urllib.parse import quote

from pydantic import AliasPath, BaseModel, Field

from signoff.workflows.trackers.base import Author, FailedCheck, PullRequest, TrackerError
from signoff.workflows.trackers.payloads import LabelJson, LineCommentJson, Text, UserJson, parse
from signoff.workflows.trackers.rest import NOT_FOUND, RestTracker

_MAY_NOT_OPEN = (
    "The branch is pushed, but GH_TOKEN may not open pull requests. The token of a GitHub Action needs "
    "`pull-requests: write`, and the repository's setting “Allow GitHub Actions to create and approve pull requests”, "
    "which is off by default. Then give the command again."
)


class _PermissionJson(BaseModel):
    permission: str


class _CheckRunJson(BaseModel):
    id: int
    name: str
    conclusion: Text = ""
    app: Text = Field("", validation_alias=AliasPath("app", "slug"))
    summary: Text = Field("", validation_alias=AliasPath("output", "summary"))
    text: Text = Field("", validation_alias=AliasPath("output", "text"))

    def as_failed_check(self) -> FailedCheck:
        job = self.id if self.app == "github-actions" else None
        return FailedCheck(self.name, f"{self.summary}\n{self.text}".strip(), job)


class _GitHubTimelineEntry(BaseModel):
    event: str = ""
    label: LabelJson | None = None
    actor: UserJson | None = None

    @property
    def added_by(self) -> Author | None:
        if self.event == "labeled" and self.actor:
            return self.actor.as_author()
        return None


class GitHub(RestTracker):
    @staticmethod
    def recognises(api_url: str) -> bool:
        return True  # GitHub Enterprise can be at any address

    def labellers(self, number: int) -> dict[str, Author | None]:
        entries = self._list(_GitHubTimelineEntry, f"issues/{number}/timeline")
        return {entry.label.name.casefold(): entry.added_by for entry in entries if entry.label}

    def create_pull_request(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        try:
            return super().create_pull_request(branch, base, title, body)
        except TrackerError as error:
            if error.status != 403:
                raise
            raise TrackerError(f"{error} {_MAY_NOT_OPEN}", 403) from None

    def failed_checks(self, commit: str) -> list[FailedCheck]:
        runs = self._list(_CheckRunJson, f"commits/{commit}/check-runs", "check_runs")
        failed = [run.as_failed_check() for run in runs if run.conclusion in ("failure", "timed_out")]
        return [*failed, *self._failed_statuses(commit)]

    def _line_comments(self, number: int, reviews: list[int]) -> list[LineCommentJson]:
        comments = self._list(LineCommentJson, f"pulls/{number}/comments")
        return [comment for comment in comments if comment.pull_request_review_id in (None, *reviews)]

    def _has_access(self, login: str) -> bool:
        """Ask for the user's permission, since the collaborators include members who can only read."""
        try:
            answer = self._client.call("GET", f"{self.url}/collaborators/{quote(login, safe='')}/permission")
        except TrackerError as error:
            if error.status in NOT_FOUND:
                return False
            raise
        return parse(_PermissionJson, answer).permission in ("admin", "write")
