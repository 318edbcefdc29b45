"""Sign in with ChatGPT, against a mock of the issuer."""

import asyncio
import threading

import pytest
from issuer import RESOURCE, MockIssuer, visit
from login_fixtures import (
    account_fixture,  # noqa: F401
    assert_no_secret,
    issuer_fixture,  # noqa: F401
    token_of,
)

from signoff.core.errors import InputError, SignoffError
from signoff.providers.chatgpt.account import Account, IssuerDown
from signoff.providers.chatgpt.credentials import file_in, load
from signoff.providers.chatgpt.signin import chosen_addresses, sign_in, sign_out


def test_the_callback_waits_for_its_own_state_and_repeats_nothing(home, issuer):
    def invite(url, callback):
        assert visit(f"{callback.url}?code=stray&client_id=stray&state=%C3%A9")[0] == 400
        status, page = visit(f"{callback.url}?state={callback.state}&error=odd&error_description=<b>%1B[2J")
        assert (status, "<b>" in page) == (200, False)

    with pytest.raises(SignoffError, match=r"failed: odd <b>\[2J"):
        sign_in(home, issuer.url, RESOURCE, invite)


def test_a_later_sign_in_keeps_the_registration_and_another_account_needs_a_switch(home, issuer, account):
    _, ada = asyncio.run(account.access())
    sign_out(home)
    client = issuer.sign_in(home).client_id
    token, again = asyncio.run(account.access())
    assert (again, issuer.authorizations[1]["client_id"]) == (ada, client)
    assert "prompt" not in issuer.authorizations[1]
    issuer.user = "grace"
    with pytest.raises(SignoffError, match=r"another ChatGPT account.*--switch"):
        issuer.sign_in(home)
    assert token_of(account) == token
    issuer.sign_in(home, switch=True)
    assert asyncio.run(account.access())[1] != ada
    assert not issuer.is_valid(token)
    assert len({query["ext_agent_host_id"] for query in issuer.authorizations}) == 1


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("declines", True, "declined"),
        ("key", "unpublished", "Signature verification failed"),
        ("claims", {"nonce": "old"}, "another sign-in"),
        ("claims", {"aud": "someone"}, "Audience"),
        ("claims", {"iss": "someone"}, "issuer"),
        ("claims", {"exp": 1}, "expired"),
        ("failures", [(200, {"access_token": "alone"})], "ID token is not valid"),
    ],
)
def test_a_failed_sign_in_leaves_the_earlier_one(home, issuer, account, name, value, cause):
    before = load(home)
    setattr(issuer, name, value)
    with pytest.raises(SignoffError, match=cause):
        issuer.sign_in(home, switch=True)
    assert load(home) == before


def test_a_refused_code_keeps_the_registration_and_an_answer_for_another_is_refused(home, issuer):
    issuer.failures = [(400, {"error": "invalid_grant"})]
    with pytest.raises(SignoffError, match="invalid_grant"):
        issuer.sign_in(home)
    assert Account.find(home) is None
    with pytest.raises(SignoffError, match="another registration"):
        sign_in(home, issuer.url, RESOURCE, lambda url, _: visit(issuer.approve(url) + "&client_id=other"))
    assert issuer.sign_in(home).client_id == issuer.authorizations[1]["client_id"]


def test_without_the_plan_no_token_is_given_out_and_the_next_sign_in_asks_again(home, issuer):
    issuer.shares_plan = False
    issuer.sign_in(home)
    with pytest.raises(SignoffError, match="may not use your ChatGPT plan"):
        token_of(Account.find(home))
    issuer.shares_plan = True
    issuer.sign_in(home)
    assert issuer.is_valid(token_of(Account.find(home)))


def test_tokens_go_only_where_they_were_made_for(home, issuer, monkeypatch):
    issuer.lifetime = 0
    issuer.sign_in(home)
    issuer.lifetime, account = 3600, Account.find(home)
    with MockIssuer() as other:
        monkeypatch.setenv("SIGNOFF_CHATGPT_ISSUER", other.url)
        assert issuer.is_valid(token_of(account))
        assert issuer.refreshes == 1
        other.sign_in(home, RESOURCE + "/other")
    with pytest.raises(SignoffError, match="is now for"):
        token_of(account)


def test_a_cancelled_refresh_still_saves_the_rotated_token(issuer, account):
    async def cancel_in_mid_refresh():
        task = asyncio.create_task(account.renew(refused))
        await asyncio.to_thread(rotated.wait)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    refused, rotated, cancelled = token_of(account), threading.Event(), threading.Event()
    issuer.before_answer = lambda: (rotated.set(), cancelled.wait())
    asyncio.run(cancel_in_mid_refresh())
    cancelled.set()
    second = token_of(account)
    assert second != refused
    asyncio.run(account.renew(second))
    assert (issuer.refreshes, issuer.is_valid(token_of(account))) == (2, True)


def test_a_passing_failure_keeps_the_tokens(home, issuer, account):
    refused, before = token_of(account), load(home)
    echo = {"error": "server_error", "error_description": f"No luck with {before.tokens.refresh}"}
    issuer.failures = [(503, echo), (429, {"error": "slow_down"}), (403, "<html>"), (200, "<html>")]
    while issuer.failures:
        with pytest.raises(IssuerDown) as raised:
            asyncio.run(account.renew(refused))
        assert_no_secret(issuer, str(raised.value))
    issuer.__exit__()
    with pytest.raises(IssuerDown, match="cannot be reached"):
        asyncio.run(account.renew(refused))
    assert load(home) == before


@pytest.mark.parametrize(
    ("failures", "is_kept"),
    [
        ([], False),
        ([(401, {"error": {"code": "refresh_token_reused"}})], False),
        ([(401, {"error": "invalid_client"})], True),
    ],
)
def test_a_dead_grant_says_how_to_sign_in_again(home, issuer, account, failures, is_kept):
    issuer.disconnect()
    issuer.failures = failures
    with pytest.raises(SignoffError, match="signoff login") as raised:
        asyncio.run(account.renew(token_of(account)))
    assert not isinstance(raised.value, IssuerDown)
    assert bool(load(home).tokens) == is_kept


def test_signing_out_tries_again_and_says_when_it_is_not_confirmed(home, issuer, account):
    issuer.failures = [(503, ""), (400, {"error": "invalid_request"})]
    with pytest.raises(SignoffError, match=r"not confirmed.*invalid_request"):
        sign_out(home)
    assert Account.find(home) is None


@pytest.mark.parametrize("text", ["", "[]", '{"version": "1"}', '{"version": 1, "tokens": 3}', '{"version": 2}'])
def test_a_damaged_or_newer_file_is_named(home, text):
    file_in(home).write_text(text)
    with pytest.raises(
        InputError, match=r"chatgpt\.json " + ("was written by a newer" if "2" in text else "is damaged")
    ):
        Account.find(home)


@pytest.mark.parametrize("address", ["http://example.invalid", "example.invalid", "https://", "http://127.0.0.1:x"])
def test_an_address_that_is_unfit_for_tokens_is_refused(monkeypatch, address):
    monkeypatch.setenv("SIGNOFF_CHATGPT_ISSUER", address)
    with pytest.raises(InputError, match="SIGNOFF_CHATGPT_ISSUER must be"):
        chosen_addresses()
