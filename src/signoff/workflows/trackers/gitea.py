"""Gitea."""

from dataclasses import replace

from pydantic import BaseModel

from signoff.workflows.trackers.base import Author, FailedCheck, TrackerError
from signoff.workflows.trackers.payloads import LabelJson, LineCommentJson, Text, UserJson
from signoff.workflows.trackers.rest import RestTracker

_LABEL_ADDED = "1"


class _GiteaTimelineEntry(BaseModel):
    label: LabelJson | None = None
    user: UserJson | None = None
    body: Text = ""

    @property
    def added_by(self) -> Author | None:
        if self.body == _LABEL_ADDED and self.user:
            return self.user.as_author()
        return None


class _ActionJson(BaseModel):
    """A run of Gitea Actions, or one of its jobs."""

    id: int
    name: Text = ""
    conclusion: Text = ""


class Gitea(RestTracker):
    @staticmethod
    def recognises(api_url: str) -> bool:
        return api_url.endswith("/api/v1")

    def labellers(self, number: int) -> dict[str, Author | None]:
        entries = self._list(_GiteaTimelineEntry, f"issues/{number}/timeline")
        return {entry.label.name.casefold(): entry.added_by for entry in entries if entry.label}

    def failed_checks(self, commit: str) -> list[FailedCheck]:
        checks = self._failed_statuses(commit)
        jobs = self._failed_jobs(commit) if checks else []
        # Gitea Actions names a job's status “WORKFLOW / JOB (EVENT)”.
        return [
            replace(check, job=next((job.id for job in jobs if f" / {job.name} (" in check.name), None))
            for check in checks
        ]

    def _failed_jobs(self, commit: str) -> list[_ActionJson]:
        try:
            runs = self._list(_ActionJson, "actions/runs", "workflow_runs", head_sha=commit)
            jobs = [job for run in runs for job in self._list(_ActionJson, f"actions/runs/{run.id}/jobs", "jobs")]
        except TrackerError as error:
            if error.is_transient:
                raise
            return []  # Actions are switched off, or this Gitea is too old to list them
        return [job for job in jobs if job.conclusion == "failure"]

    def _line_comments(self, number: int, reviews: list[int]) -> list[LineCommentJson]:
        lists = (self._list(LineCommentJson, f"pulls/{number}/reviews/{review}/comments") for review in reviews)
        return [comment for comments in lists for comment in comments if not comment.resolver]

    def _has_access(self, login: str) -> bool:
        """Look among the assignees, since Gitea counts neither owners nor teams as collaborators."""
        return any(user.login == login for user in self._list(UserJson, "assignees"))
