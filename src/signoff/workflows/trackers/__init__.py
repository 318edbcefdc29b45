"""Issue trackers, as far as delivery needs them.

To add one, write a module here with a class that meets `base.Tracker`, and list the class in `TRACKERS`.
"""

from collections.abc import Callable

from signoff.workflows.trackers.base import Tracker
from signoff.workflows.trackers.gitea import Gitea
from signoff.workflows.trackers.github import GitHub

# The first that recognises the address is used. GitHub takes any, so it stays last.
TRACKERS: list[type[Tracker]] = [
    Gitea,
    GitHub,
]


def connect(api_url: str, name: str, token: str, notify: Callable[[str], None]) -> Tracker:
    """Open the repository of this name, on the kind of tracker that the address belongs to."""
    kind = next(kind for kind in TRACKERS if kind.recognises(api_url))
    return kind(api_url, name, token, notify)
