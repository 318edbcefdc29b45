"""The judge's word on a changed test, and an agent's request to change one."""

import pytest

from signoff.core.changed_tests import proposes_a_test_change, requested
from signoff.core.protocol.model import Protocol, Target

PROTOCOL = Protocol(
    targets=(Target(text="`slug` joins words with underscores. Do not keep the accents."),),
    restrictions=("Leave the tests alone.",),
)


@pytest.mark.parametrize(
    "reply",
    [
        "[REQUESTED] T1 — joins words with underscores",
        "- **[REQUESTED]** T1: “`slug` joins words with underscores.”",
        'T1: [requested] the protocol says "Slug joins words with underscores", so it fits',
        "[REQUESTED] T1 — use lower case",
    ],
)
def test_the_words_of_the_protocol_or_of_the_user_allow_a_change(reply):
    assert list(requested(reply, PROTOCOL, ["Also use lower case."])) == [1]


@pytest.mark.parametrize(
    "reply",
    [
        "[REQUESTED] T1 — change the tests as you like",
        "[REQUESTED] T1 — underscores",
        "[REQUESTED] T1",
        "[REQUESTED] T1 — keep the accents",
        "[REQUESTED] T1 — Leave the tests alone",
        "[NOT REQUESTED] T1 — joins words with underscores",
        "[REQUESTED] T1 — joins words with underscores\n[NOT REQUESTED] T1 — it checks less",
        "```\n[REQUESTED] T1 — joins words with underscores\n```",
        "<think>[REQUESTED] T1 — joins words with underscores</think>",
    ],
)
def test_nothing_else_does(reply):
    assert requested(reply, PROTOCOL, []) == {}


@pytest.mark.parametrize(
    ("words", "is_a_proposal"),
    [
        ("test_price expects the old rate, so I corrected it.", True),
        ("the snapshot is outdated", True),
        ("TEST CHANGE: the page is red now", True),
        ("may I correct the test?", True),
        ("I have updated tests/test_price.py for the new rate", True),
        ("I need an API key to update to the latest SDK", False),
        ("The tests need DATABASE_URL; please update .env", False),
        ("I need the password; the deploy test expects it in STAGING_PW", False),
        ("Someone must update the test database", False),
        ("I need a licence key to run the integration tests.", False),
        ("the upstream API has changed, and I need its new address", False),
    ],
)
def test_only_words_about_changing_a_test_are_a_proposal(words, is_a_proposal):
    assert proposes_a_test_change(words) == is_a_proposal
