"""Gitea."""

from pydantic import BaseModel

from signoff.workflows.trackers.base import Author
from signoff.workflows.trackers.payloads import LabelJson, Text, UserJson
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


class Gitea(RestTracker):
    @staticmethod
    def recognises(api_url: str) -> bool:
        return api_url.endswith("/api/v1")

    def labellers(self, number: int) -> dict[str, Author | None]:
        entries = self._list(_GiteaTimelineEntry, f"issues/{number}/timeline")
        return {entry.label.name.casefold(): entry.added_by for entry in entries if entry.label}

    def _has_access(self, login: str) -> bool:
        """Look among the assignees, since Gitea counts neither owners nor teams as collaborators."""
        return any(user.login == login for user in self._list(UserJson, "assignees"))
