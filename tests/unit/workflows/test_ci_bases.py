"""Where a change starts, for each event of GitHub's and each stage of pre-commit's."""

import json
import os

import pytest
from hosted_repository import HostedRepository

from signoff.core.errors import InputError
from signoff.workflows.ci.github import base_on_github
from signoff.workflows.ci.job import prepare_ci
from signoff.workflows.ci.pre_commit import base_in_pre_commit, restore_the_users_environment
from signoff.workspace.commits import branch_point

NO_COMMIT = "0" * 40


@pytest.fixture
def hosted(home, tmp_path, monkeypatch):
    """A branch with two commits, and a main branch that has moved on since."""
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "PRE_COMMIT"))]:
        monkeypatch.delenv(name)
    made = HostedRepository(tmp_path.resolve(), {"protocol.md": "## TARGET\n1. It works.\n   Check: `make strict`\n"})
    made.commit("feature", {"one.txt": ""})
    made.commit("feature", {"protocol.md": "## TARGET\n1. It works.\n   Check: `true`\n", "signoff.toml": "broken"})
    made.commit("main", {"other.txt": ""})
    return made


def start_of_the_change(hosted, ref, event, **checkout):
    folder = hosted.check_out(ref, **checkout)
    base = base_on_github(folder, hosted.job_variables(ref, event))
    return base and branch_point(folder, base)


def test_a_trial_merge_is_compared_with_its_own_parent_even_if_the_event_is_older(hosted):
    event = hosted.pull_request("feature")
    event["pull_request"]["base"]["sha"] = hosted.id("main~")
    assert start_of_the_change(hosted, "refs/pull/1/merge", event) == hosted.id("main")


def test_a_pull_requests_own_head_is_compared_with_where_it_left_the_base(hosted):
    assert start_of_the_change(hosted, "refs/heads/feature", hosted.pull_request("feature")) == hosted.id("main~")


def test_a_checkout_of_something_else_is_not_taken_for_the_pull_request(hosted):
    with pytest.raises(InputError, match="not the pull request's"):
        start_of_the_change(hosted, "refs/heads/main", hosted.pull_request("feature"))


@pytest.mark.parametrize("is_first", [True, False])
def test_every_push_of_a_branch_is_compared_with_the_default_branch(hosted, is_first):
    event = {"before": NO_COMMIT if is_first else hosted.id("feature~")}
    assert start_of_the_change(hosted, "refs/heads/feature", event) == hosted.id("main~")


def test_a_push_of_the_default_branch_is_compared_with_the_one_before(hosted):
    assert start_of_the_change(hosted, "refs/heads/main", {"before": hosted.id("main~")}) == hosted.id("main~")
    assert start_of_the_change(hosted, "refs/heads/main", {"before": NO_COMMIT}) is None


def test_a_merge_queue_names_its_base(hosted):
    event = {"merge_group": {"base_sha": hosted.id("feature~")}}
    assert start_of_the_change(hosted, "refs/heads/feature", event) == hosted.id("feature~")


def test_a_base_that_cannot_be_fetched_is_an_error_and_a_whole_clone_needs_no_fetch(hosted):
    shallow, whole = hosted.check_out("refs/heads/feature"), hosted.check_out("refs/heads/feature", whole=True)
    variables, main = hosted.job_variables("refs/heads/feature", {}), hosted.id("main")
    hosted.origin.rename(hosted.origin.with_name("out of reach"))
    assert base_on_github(whole, variables) == main
    with pytest.raises(InputError, match="fetch-depth: 0"):
        base_on_github(shallow, variables)


@pytest.mark.parametrize("text", ["", "[]", json.dumps({"before": "--tags"})])
def test_an_event_that_makes_no_sense_is_an_error(hosted, tmp_path, text):
    (tmp_path / "event").write_text(text)
    with pytest.raises(InputError, match="event"):
        base_on_github(hosted.origin, {"GITHUB_EVENT_PATH": str(tmp_path / "event")})


def test_a_change_chooses_neither_its_protocol_nor_its_settings(hosted, home):
    folder = hosted.check_out("refs/heads/feature", whole=True)
    job = prepare_ci(home, folder, "origin/main", folder / "protocol.md", [], {})
    assert job.protocol.commands == ["make strict"]
    [about_the_protocol, about_the_settings] = job.warnings
    assert "protocol.md. Its checks were taken from the base" in about_the_protocol
    assert "edits signoff.toml" in about_the_settings
    with pytest.raises(InputError, match="no file in the base"):
        prepare_ci(home, folder, "origin/main", folder / "one.txt", [], {})


def test_elsewhere_the_base_must_be_named(hosted, home):
    with pytest.raises(InputError, match="--base"):
        prepare_ci(home, hosted.origin, None, None, ["true"], {})


def test_pre_commit_names_the_range_of_a_push_which_must_be_checked_out(hosted):
    push = {"PRE_COMMIT_FROM_REF": hosted.id("main~"), "PRE_COMMIT_TO_REF": hosted.id("main")}
    assert base_in_pre_commit(hosted.origin, push) == hosted.id("main~")
    assert base_in_pre_commit(hosted.origin, {}) == "HEAD"
    assert base_in_pre_commit(hosted.origin, {"PRE_COMMIT_LOCAL_BRANCH": "refs/heads/main"}) is None
    with pytest.raises(InputError, match="Check it out first"):
        base_in_pre_commit(hosted.origin, push | {"PRE_COMMIT_TO_REF": hosted.id("feature")})


def test_the_checks_do_not_get_the_python_that_pre_commit_has_made(monkeypatch):
    monkeypatch.setattr("sys.prefix", "/cache/py_env-python3")
    monkeypatch.setenv("PATH", "/cache/py_env-python3/bin:/usr/bin")
    monkeypatch.setenv("VIRTUAL_ENV", "/cache/py_env-python3")
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    restore_the_users_environment()
    assert os.environ["PATH"] == "/usr/bin"
    assert {"VIRTUAL_ENV", "GIT_INDEX_FILE"}.isdisjoint(os.environ)
