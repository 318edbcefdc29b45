"""Signing in with ChatGPT, where that takes further processes."""

import asyncio
import subprocess
import sys
import webbrowser

import pytest
from issuer import RESOURCE, visit
from login_fixtures import (
    account_fixture,  # noqa: F401
    assert_no_secret,
    issuer_fixture,  # noqa: F401
    token_of,
)
from rig import BIN
from typer.testing import CliRunner

from signoff.core.errors import SignoffError
from signoff.providers.chatgpt.account import Account
from signoff.providers.chatgpt.credentials import file_in, load
from signoff.ui.cli.main import app


def test_a_machine_with_no_browser_signs_in_by_a_pasted_address(home, issuer):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([BIN / "signoff", "login", "--no-browser"], text=True, **pipes) as login:
        try:
            url = next(line for line in login.stderr if line.startswith(issuer.url)).strip()
            login.stdin.write(f"http://[nonsense\n{issuer.approve(url)}\n")
            login.stdin.flush()
            out, err = login.stdout.read(), login.stderr.read()
            assert login.wait() == 0, err
        finally:
            login.kill()
    assert "Signed in as ada@example.invalid" in out
    assert "That is not it" in err
    assert_no_secret(issuer, url + out + err + repr(load(home)))
    assert issuer.authorizations[0]["agent_name_hint"] == "Signoff"
    assert file_in(home).stat().st_mode & 0o777 == 0o600
    account = Account.find(home)
    assert (account.resource, issuer.is_valid(token_of(account)), issuer.refreshes) == (RESOURCE, True, 0)


def test_the_commands_sign_in_through_the_browser_report_and_revoke(home, issuer, monkeypatch):
    def signoff(*words):
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout

    monkeypatch.setattr(webbrowser, "open", lambda url: visit(issuer.approve(url)))
    issuer.claims = {"email": "[bold]\x1b[2Jada"}
    assert Account.find(home) is None
    assert "not signed in" in signoff("logout")
    assert "Signed in as [bold][2Jada" in signoff("login")
    assert "may use your ChatGPT plan" in signoff("login", "--status")
    token = token_of(account := Account.find(home))
    assert "Signed out" in signoff("logout")
    assert (issuer.is_valid(token), Account.find(home)) == (False, None)
    assert_no_secret(issuer, file_in(home).read_text())
    for use in (lambda: signoff("login", "--status"), lambda: token_of(account)):
        with pytest.raises(SignoffError, match="not signed in"):
            use()


def test_tasks_and_processes_share_one_refresh(issuer, account):
    async def renew_in_many():
        await asyncio.gather(*(account.renew(refused) for _ in range(5)))

    def let_the_other_process_try():
        other.stdin.close()
        heard.append(other.stdout.readline())

    script = """
import asyncio, logging, sys
from signoff.providers.chatgpt.account import Account
from signoff.config.home import Home
class Tell(logging.Handler):
    def emit(self, record):
        if "not acquired" in record.getMessage():
            print("the lock is taken", flush=True)
logging.basicConfig(level=logging.DEBUG, handlers=[Tell()])
sys.stdin.read()
asyncio.run(Account.find(Home.find()).renew(sys.argv[1]))
"""
    refused, heard = token_of(account), []
    issuer.expire()
    command = [sys.executable, "-c", script, refused]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:
        issuer.before_answer = let_the_other_process_try
        asyncio.run(renew_in_many())
        assert other.wait() == 0
    assert (heard, issuer.refreshes, issuer.is_valid(token_of(account))) == (["the lock is taken\n"], 1, True)
