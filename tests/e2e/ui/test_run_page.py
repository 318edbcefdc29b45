"""A run's page and the board, in a real browser."""

import http.client
import json
import signal
from contextlib import closing, contextmanager

import pytest
from browser import Server, download, fill, press, region, visit
from playwright.sync_api import expect
from rig import BROKEN, MEND, MENDED, PYTEST, TESTS, finish, protocol, put, wait_until

from signoff.providers.scripted.script import Command, Words

MARKUP = "<img src=x onerror=alert(1)></script><b>bold</b> {{ 6*7 }} ${6*7} \\u0060"
WAIT = "until test -e ../go; do sleep 0.1; done"


@pytest.mark.thorough
def test_a_live_run_is_followed_and_reviewed(rig):
    gutted = put("tests/test_slug.py", TESTS.replace('slug("  Hello   World ") == "hello-world"', "True"))

    def wait_for_the_page(_):
        """Codex hands a long command back after a few seconds, so it is given again."""
        return Words("It all works now.") if (rig.root / "go").exists() else Command(WAIT)

    rig.agent(
        [Words("My plan.")], wait_for_the_page, [gutted, Words(MARKUP)], f"{MEND}; {put('tests/test_slug.py', TESTS)}"
    )
    rig.protocol.write_text(protocol(PYTEST))
    rig.start("--plan-rounds", "1")
    with visit(Server(rig)) as page:
        page.get_by_role("link", name="Runs").click()
        region(page, "Active").get_by_role("link").click()
        follow_the_run(rig, page)
        review_the_run(rig, page)


def follow_the_run(rig, page):
    for _ in ("live", "after a reload"):
        expect(page.get_by_role("status").filter(has_text="Building")).to_contain_text(WAIT)
        expect(page.get_by_role("banner")).to_contain_text("1 running")
        expect(region(page, "Turns")).to_contain_text("Plan 1")
        page.reload()
    (rig.root / "go").touch()
    expect(page.get_by_text("Signed off", exact=True)).to_be_visible()


def review_the_run(rig, page):
    expect(region(page, "Targets")).to_contain_text("verified")
    expect(region(page, "The change")).to_contain_text("slug.py")
    expect(page.get_by_role("img", name="Passing tests went from 1 to 2 by turn 3")).to_be_visible()
    page.wait_for_function("window.did_handshake")
    page.locator("summary", has_text="Turn 2").press("Enter")
    for words in (MARKUP, "DONE: yes", "under the original harness", "assert True"):
        expect(page.locator("details[open]")).to_contain_text(words)
    assert page.locator("img, b").count() == 0
    fill(page, "Search the log", "REFUSED")
    expect(region(page, "Events")).not_to_contain_text("accepted")
    expect(region(page, "Events")).to_contain_text("passes only with the changes")
    assert "Verified by a check" in download(page, "Download the report")
    assert "tokens in" in download(page, "Download the log")
    rig.write({"slug.py": "mine"})
    for name in ("Restore this turn", "Restore", "Revert them"):
        press(page, name)
    expect(page.get_by_text("Restored 2 files")).to_be_visible()
    assert (rig.read("slug.py"), "assert True" in rig.read("tests/test_slug.py")) == (BROKEN, True)


@pytest.mark.thorough
def test_on_a_phone_a_run_is_steered_and_survives_a_killed_server(rig):
    changed = TESTS.replace('slug("Hello") == "hello"', 'slug("Hi") == "hi"')

    def agent(request):
        if request.results:
            return Words("BLOCKED: may I correct the test?")
        return Command(f"{WAIT}; {MEND}; {put('tests/test_slug.py', changed)}")

    rig.agent(agent)
    rig.protocol.write_text(protocol(PYTEST))
    foreground, server = rig.start(), Server(rig)
    with visit(server, viewport={"width": 375, "height": 667}, color_scheme="dark") as page:
        page.get_by_role("link", name="Runs").click()
        region(page, "Active").get_by_role("link").click()
        at_work = page.get_by_role("status").filter(has_text=WAIT)
        expect(at_work).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        press(page, "Stop")
        finish(foreground).ended("cancelled")
        press(page, "Say…")
        fill(page, "Message", "Mind the dashes.")
        press(page, "Send")
        press(page, "System prompt…")
        page.get_by_label("Prompt", exact=True).click()
        page.get_by_role("option", name="stepwise").click()
        press(page, "Use it")
        press(page, "Resume…")
        press(page, "Resume")
        expect(at_work).to_be_visible()
        expect(region(page, "Set-up")).to_contain_text("stepwise (your choice)")

        server.process.kill()
        wait_until(lambda: rig.signoff("list", "--json").json[0]["status"] == "queued")
        (rig.root / "go").touch()
        restarted = Server(rig, port=server.port)
        expect(page.get_by_text("The change to the tests that it proposes")).to_be_visible()
        press(page, "Approve…")
        expect(page.get_by_role("dialog")).to_contain_text("tests/test_slug.py")
        press(page, "Approve")
        expect(page.get_by_text("Signed off", exact=True)).to_be_visible()
    assert rig.read("slug.py") == MENDED
    assert any("Mind the dashes." in request.text for request in rig.judged)
    with held_poll(restarted):
        restarted.process.send_signal(signal.SIGINT)
        stopped = finish(restarted.process)
    assert (stopped.code, "ERROR" in stopped.err) == (0, False)


@contextmanager
def held_poll(server):
    """What a page with no WebSocket keeps open."""
    path = f"/_nicegui_ws/socket.io/?EIO=4&transport=polling&token={server.token}"
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("GET", path)
        session = json.loads(connection.getresponse().read()[1:])["sid"]
        connection.request("GET", f"{path}&sid={session}")
        yield
