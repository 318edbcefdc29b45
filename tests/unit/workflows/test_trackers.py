"""Which tracker an address gets, and where Gitea differs from GitHub. No request leaves this process."""

from functools import partial

import httpx2 as httpx
import pytest

from signoff.workflows.trackers import connect
from signoff.workflows.trackers.base import Author, TrackerError
from signoff.workflows.trackers.gitea import Gitea
from signoff.workflows.trackers.github import GitHub
from signoff.workflows.trackers.remotes import parse_remote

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


def test_on_gitea_a_failed_status_gets_the_log_of_its_job(answers):
    states = {"CI / test (push)": "failure", "CI / lint (push)": "success", "outside": "error"}
    answers["/commits/abc/status"] = {"statuses": [{"context": name, "status": one} for name, one in states.items()]}
    answers["/actions/runs"] = {"workflow_runs": [{"id": 3}]}
    answers["/actions/runs/3/jobs"] = {"jobs": [{"id": 7, "name": "test", "conclusion": "failure"}]}
    answers["/actions/jobs/7/logs"] = httpx.Response(200, text="The log")
    tracker = tracker_at(GITEA)
    logs = {check.name: tracker.log_of(check) for check in tracker.failed_checks("abc")}
    assert logs == {"CI / test (push)": "The log", "outside": ""}


@pytest.mark.parametrize(
    ("url", "api_url", "is_served"),
    [
        ("git@github.com:shop/till.git", "https://api.github.com", True),
        ("ssh://git@ssh.github.com:443/shop/till", "https://api.github.com", True),
        ("https://me:made-up@github.com/shop/till/", "https://api.github.com", True),
        ("https://github.com.tracker.invalid/shop/till", "https://api.github.com", False),
        ("https://github.com@tracker.invalid/shop/till", "https://api.github.com", False),
        ("ssh://git@tracker.invalid:2222/shop/till.git", GITEA, True),
        ("https://tracker.invalid/git/shop/till.git", "https://tracker.invalid/git/api/v1", True),
        ("https://tracker.invalid:3000/shop/till.git", GITEA, False),
    ],
)
def test_a_remote_names_its_repository_and_belongs_to_one_server(url, api_url, is_served):
    remote = parse_remote("origin", url)
    assert (remote.repository, remote.is_served_by(api_url), "made-up" in repr(remote)) == (
        "shop/till",
        is_served,
        False,
    )


@pytest.mark.parametrize(
    "url", ["/srv/shop/till.git", "../shop/till", "C:/shop/till", "file:///shop/till", "http://[a/b/c"]
)
def test_a_remote_on_no_server_is_passed_over(url):
    assert parse_remote("origin", url) is None
