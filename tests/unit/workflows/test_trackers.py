"""Which tracker an address gets, and where Gitea differs from GitHub. No request leaves this process."""

from functools import partial

import httpx2 as httpx
import pytest

from signoff.workflows.trackers import connect
from signoff.workflows.trackers.base import Author, TrackerError
from signoff.workflows.trackers.gitea import Gitea
from signoff.workflows.trackers.github import GitHub

GITEA = "https://tracker.invalid/api/v1"


@pytest.fixture
def answers(monkeypatch):
    """The answer for each path below the repository's."""
    by_path = {"": {"full_name": "shop/till", "clone_url": "https://tracker.invalid/shop/till.git"}}

    def answer(request):
        found = by_path[request.url.path.partition("shop/till")[2]]
        return found if isinstance(found, httpx.Response) else httpx.Response(200, json=found)

    monkeypatch.setattr(httpx, "Client", partial(httpx.Client, transport=httpx.MockTransport(answer), trust_env=False))
    return by_path


def tracker_at(api_url, notify=print):
    return connect(api_url, "shop/till", "made-up-token", notify)


@pytest.mark.parametrize(("api_url", "kind"), [(GITEA, Gitea), ("https://tracker.invalid/api/v3", GitHub)])
def test_the_address_picks_the_tracker(answers, api_url, kind):
    assert type(tracker_at(api_url)) is kind


def test_on_gitea_whoever_can_be_assigned_is_a_collaborator(answers):
    answers["/assignees"] = [{"login": "ada"}]
    tracker = tracker_at(GITEA)
    assert tracker.is_collaborator(Author("ada"))
    assert not tracker.is_collaborator(Author("stranger"))


def test_on_gitea_a_removed_label_has_no_labeller(answers):
    answers["/issues/1/timeline"] = [
        {"label": {"name": "Bug"}, "user": {"login": "ada"}, "body": "1"},
        {"label": {"name": "easy"}, "user": {"login": "ada"}, "body": "1"},
        {"label": {"name": "easy"}, "user": {"login": "ada"}, "body": ""},
        {"label": None, "user": {"login": "stranger"}, "body": "1"},
    ]
    assert tracker_at(GITEA).labellers(1) == {"bug": Author("ada"), "easy": None}


def test_a_rate_limit_that_never_ends_is_an_error_after_five_waits(answers):
    answers["/issues/1"] = httpx.Response(429, headers={"retry-after": "0"})
    waits = []
    with pytest.raises(TrackerError, match="was answered 429"):
        tracker_at(GITEA, waits.append).issue(1)
    assert len(waits) == 5
