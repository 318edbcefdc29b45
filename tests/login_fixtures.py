"""A mock issuer and an account on it, for the tests of signing in with ChatGPT."""

import asyncio
import logging

import pytest
from issuer import RESOURCE, MockIssuer

from signoff.providers.chatgpt.account import Account


@pytest.fixture(name="issuer")
def issuer_fixture(home, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    with MockIssuer() as made:
        monkeypatch.setenv("SIGNOFF_CHATGPT_ISSUER", made.url)
        monkeypatch.setenv("SIGNOFF_CHATGPT_RESOURCE", RESOURCE)
        yield made
    assert_no_secret(made, "".join(record.getMessage() for record in caplog.get_records("call")))


@pytest.fixture(name="account")
def account_fixture(home, issuer):
    issuer.sign_in(home)
    return Account.find(home)


def token_of(account):
    return asyncio.run(account.access())[0]


def assert_no_secret(issuer, text):
    assert not [secret for secret in issuer.issued if secret in text]
