"""Which of a worker's variables a queued run gets."""

import pytest

from signoff.core.redact import Redactor
from signoff.core.submission import Submission

SHELL = {"PATH": "/shop/bin", "DB_TOKEN": "the shop's", "SIGNOFF_JUDGE_API_KEY": "the user's"}
SUBMITTED = Submission.of_shell(SHELL, Redactor(), lambda name, _: name != "PATH")


@pytest.mark.parametrize(("value", "is_lent"), [("the shop's", True), ("another project's", False)])
def test_a_secret_comes_from_the_worker_only_if_it_is_the_same_one(value, is_lent):
    assert ("DB_TOKEN" in SUBMITTED.environment({"DB_TOKEN": value}, lends_keys=True)) == is_lent


@pytest.mark.parametrize("lends_keys", [True, False])
def test_a_workers_own_keys_are_lent_only_on_request(lends_keys):
    assert ("OPENAI_API_KEY" in SUBMITTED.environment({"OPENAI_API_KEY": "k"}, lends_keys=lends_keys)) == lends_keys


def test_a_missing_key_of_ours_is_told_from_other_missing_secrets():
    assert SUBMITTED.lacking({}) == (["DB_TOKEN", "SIGNOFF_JUDGE_API_KEY"], ["SIGNOFF_JUDGE_API_KEY"])


def test_a_resume_in_the_foreground_renews_only_the_paths():
    merged = Submission.of_foreground({"PATH": "/new/bin", "EDITOR": "vi"}).over(SUBMITTED)
    assert (merged.variables, merged.withheld) == ({"PATH": "/new/bin"}, SUBMITTED.withheld)
