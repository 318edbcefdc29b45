"""Where a run's work comes from, and so where its result goes."""

from signoff.core.record import Record


class Revision(Record):
    """More work on the pull request that an issue has."""

    pull_request: int
    url: str
    tip: str
    """What its branch stood at when the work began."""
    events: tuple[str, ...]
    """The comments, the failed checks or the conflict that the work answers."""


class Assignment(Record):
    """An issue in a tracker."""

    repository: str
    """Its address in the tracker's API."""
    number: int
    title: str
    branch: str
    commit: str
    """What the branch stood at when the work began."""
    revision: Revision | None = None


class Remote(Record):
    """A repository that is cloned by whichever machine takes the run."""

    url: str
    commit: str


class Branch(Record):
    """A branch of the user's own repository or of a pull request, which gets the work in the place of their folder."""

    name: str
    commit: str
    """What the work starts from."""
    exists: bool = False
    """The branch stood at that commit when the run began."""
    merges: str = ""
    """A commit whose change is merged in at the start, as the beginning of the work."""
