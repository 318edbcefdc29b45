"""Our requests against GitHub's own description of its API, whose examples are the answers."""

import json
import re
import time
from functools import partial

import httpx2 as httpx
import jsonschema
import pytest
from rig import REPOSITORY

from signoff.core.errors import InputError
from signoff.workflows.deliver.selection import IssueSelector
from signoff.workflows.trackers import connect
from signoff.workflows.trackers.base import Author, IssueComment, TrackerError

NAME, BUG = "octocat/Hello-World", {"name": "bug"}


class GitHub:
    """It is the client's transport, so no request leaves this process."""

    def __init__(self):
        self.description = json.loads((REPOSITORY / ".tools/api.github.com.json").read_bytes())
        self.answers, self.requests, self.operations = {}, [], set()

    def __call__(self, request):
        self.requests.append(request)
        operation = self._operation(request)
        self.operations.add(operation["operationId"])
        schemas = {
            one["name"]: one["schema"] for one in map(self.resolved, operation["parameters"]) if one["in"] == "query"
        }
        for name, value in request.url.params.items():
            jsonschema.validate(int(value) if schemas[name]["type"] == "integer" else value, schemas[name])
        if request.content:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            jsonschema.validate(json.loads(request.content), {**schema, "additionalProperties": False})
        if answers := self.answers.get(request.url.path.removeprefix(f"/repos/{NAME}/")):
            return answers.pop(0)
        status, response = next(iter(operation["responses"].items()))
        examples = response.get("content", {}).get("application/json", {}).get("examples", {})
        return httpx.Response(int(status), json=self.resolved(next(iter(examples.values()), None)))

    def _operation(self, request):
        paths = self.description["paths"]
        path = next(p for p in paths if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", p), request.url.path))
        return paths[path][request.method.lower()]

    def resolved(self, node):
        while isinstance(node, dict) and node.keys() & {"$ref", "value"}:
            *_, kind, name = node.get("$ref", "/").split("/")
            node = self.description["components"][kind][name] if name else node["value"]
        return node

    def issue(self, number, login, association="NONE", **more):
        example = self.resolved(self.description["components"]["examples"]["issue"])
        own = {"number": number, "user": {"login": login}, "author_association": association}
        return example | {"pull_request": None, "labels": []} | own | more


@pytest.fixture
def github(monkeypatch):
    made = GitHub()
    monkeypatch.setattr(httpx, "Client", partial(httpx.Client, transport=httpx.MockTransport(made), trust_env=False))
    return made


@pytest.fixture
def tracker(github):
    return connect("https://api.github.com", NAME, "made-up-token", lambda _: None)


def test_every_request_is_one_that_github_describes(github, tracker):
    assert tracker.open_issues() == [], "the example is a pull request"
    issue = tracker.issue(1347)
    assert (issue.title, tracker.comments(1347)[0].body, tracker.is_collaborator(issue.author)) == (
        "Found a bug",
        "Me too",
        True,
    )
    assert all(user.login for user in tracker.labellers(1347).values())
    assert tracker.pull_request_from("new-topic").url == tracker.create_pull_request("a", "b", "c", "d").url
    tracker.comment(1347, "Words")
    tracker.close(1347)
    github.answers["collaborators/octocat/permission"] = [httpx.Response(404)]
    tracker.open_issues()
    assert tracker.may_be_ours(IssueComment("", Author(issue.author.login), "")), "it is the token's own user"
    assert len(github.operations) == 11


def test_a_reader_may_not_push_and_an_actions_token_is_left_to_the_git_server(github, tracker):
    with pytest.raises(InputError, match="can only read"):
        tracker.git_access()
    url = f"https://github.com/{NAME}.git"
    record = {"full_name": NAME, "clone_url": url, "permissions": {"pull": False, "push": False}}
    github.answers[f"/repos/{NAME}"] = [httpx.Response(200, json=record)]
    assert connect("https://api.github.com", NAME, "made-up-token", print).git_access()[0] == url


def test_only_what_a_collaborator_wrote_or_labelled_is_taken_from_every_page(github, tracker):
    def labelled_by(login):
        return [httpx.Response(200, json=[{"event": "labeled", "actor": {"login": login}, "label": BUG}])] * 2

    first = [github.issue(6, "a", "OWNER"), github.issue(5, "a", "OWNER", pull_request={"url": "u"})]
    second = [
        github.issue(4, "b", labels=[BUG]),
        github.issue(3, "b", labels=[BUG]),
        github.issue(2, "b", "COLLABORATOR"),
    ]
    second += [github.issue(1, "a", "OWNER", labels=[BUG, {"name": "wontfix"}])]
    link = {"Link": '<https://elsewhere.invalid/repositories/1/issues?page=2>; rel="next"'}
    github.answers = {
        "issues": [httpx.Response(200, json=first, headers=link), httpx.Response(200, json=second)] * 2,
        "issues/4/timeline": labelled_by("a"),
        "issues/3/timeline": labelled_by("b"),
        "collaborators/b/permission": [httpx.Response(200, json={"permission": "read"})] * 2,
    }
    for bugs_only, expected in {False: [4, 6], True: [4]}.items():
        assert [issue.number for issue in IssueSelector(tracker, frozenset(), bugs_only, False).eligible()] == expected
    assert {request.url.host for request in github.requests} == {"api.github.com"}


def test_both_kinds_of_rate_limit_are_waited_out_and_a_refusal_is_not(github, tracker, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "900", "date": "Thu, 01 Jan 1970 00:10:00 GMT"}
    github.answers["issues/1/comments"] = [
        httpx.Response(403, json={"message": "You have exceeded a secondary rate limit."}),
        httpx.Response(429),
        httpx.Response(403, headers={"retry-after": "7"}),
        httpx.Response(403, headers=spent),
        httpx.Response(403, json={"message": "Resource not accessible by made-up-token"}),
    ]
    with pytest.raises(TrackerError, match="403: Resource not accessible by GH_TOKEN"):
        tracker.comment(1, "Words")
    assert waits == [60, 120, 7, 301]


def test_the_requests_that_follow_a_pull_request_are_ones_that_github_describes(github, tracker):
    def example(name):
        return github.resolved(github.description["components"]["examples"][name])

    assert (tracker.failed_checks("abc"), tracker.has_conflicts(1347)) == ([], False)
    [review], [on_a_line] = example("pull-request-review-items"), example("pull-request-review-comment-items")
    states = enumerate(["CHANGES_REQUESTED", "PENDING", "DISMISSED", "APPROVED"])
    run = example("check-run-paginated")["check_runs"][0] | {"conclusion": "failure", "app": {"slug": "github-actions"}}
    status = example("combined-commit-status")["statuses"][0] | {"state": "error"}
    answers = {
        "pulls/1347/reviews": [review | {"id": number, "state": state} for number, state in states],
        "pulls/1347/comments": [on_a_line | {"id": n, "pull_request_review_id": n} for n in range(4)],
        "commits/abc/check-runs": {"check_runs": [run]},
        "commits/abc/status": {"statuses": [status]},
    }
    github.answers = {path: [httpx.Response(200, json=answer)] for path, answer in answers.items()}
    github.answers[f"actions/jobs/{run['id']}/logs"] = [httpx.Response(200, text="The log"), httpx.Response(410)]
    comments = tracker.review_comments(1347)
    assert [comment.id for comment in comments] == ["comment 1", "review 0", "line 0", "line 3"]
    assert on_a_line["path"] in comments[-1].place
    action, outside = tracker.failed_checks("abc")
    assert (action.name, outside.name) == (run["name"], status["context"])
    assert [tracker.log_of(check) for check in (action, action, outside)] == ["The log", "", ""]


def test_the_403_of_an_actions_token_is_explained(github, tracker):
    github.answers["pulls"] = [httpx.Response(403, json={"message": "Resource not accessible by integration"})]
    with pytest.raises(TrackerError, match="Allow GitHub Actions to create and approve pull requests"):
        tracker.create_pull_request("a", "b", "c", "d")


def test_the_token_goes_to_no_other_host(github):
    github.answers[f"/repos/{NAME}"] = [
        httpx.Response(200, json={"full_name": NAME, "clone_url": "https://a.invalid/b"})
    ]
    with pytest.raises(InputError, match="another host"):
        connect("https://api.github.com", NAME, "made-up-token", print).git_access()
