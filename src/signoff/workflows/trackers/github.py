"""GitHub and GitHub Enterprise."""

from urllib.parse import quote

from pydantic import BaseModel

from signoff.workflows.trackers.base import Author, TrackerError
from signoff.workflows.trackers.payloads import LabelJson, UserJson
from signoff.workflows.trackers.rest import NOT_FOUND, RestTracker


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

    def _has_access(self, login: str) -> bool:
        try:
            self._client.call("GET", f"{self.url}/collaborators/{quote(login, safe='')}")
        except TrackerError as error:
            if error.status in NOT_FOUND:
                return False
            raise
        return True
