"""`signoff visual`. A browser is slow to start, so each test that needs one asks much of it."""

import asyncio
import json
import re
import socket
import threading
import time
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from rig import protocol, put
from typer.testing import CliRunner
from visual_fixtures import BASELINE, COMPARE, RED, SERVE, TABLE, opened, planned, png

from signoff.checks.runners.probe import Probe
from signoff.core.errors import InputError
from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Words
from signoff.tools.visual.server import ServerError, serving
from signoff.tools.visual.session import take_all
from signoff.ui.cli.visual import app

ONCE_BUILT = TABLE.replace(SERVE, f"test -e built && {SERVE}")


def page(colour):
    return f"<body style='background: {colour}'>"


async def while_served(plan, then=lambda: None):
    async with serving(plan):
        then()


def test_the_server_is_ended_with_its_children_whatever_happens(tmp_path):
    plan = planned(tmp_path, server=f"(setsid sleep 600 & echo $! > child); {SERVE}")
    with pytest.raises(ZeroDivisionError):
        asyncio.run(while_served(plan, lambda: 1 / 0))
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int((tmp_path / "child").read_text())).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("server", "cause"),
    [("echo no {port}; exit 3", r"exit code 3, and said: no \d+"), ("sleep 600 # {port}", "did not listen")],
)
def test_a_server_that_does_not_come_up(tmp_path, server, cause):
    timeout = "server_timeout = '0.3s'" if "sleep" in server else ""
    with pytest.raises(ServerError, match=cause):
        asyncio.run(while_served(planned(tmp_path, TABLE + timeout, server=server)))


def test_a_server_that_fails_leaves_a_failed_report_and_no_baseline(home, tmp_path):
    flags = ["-C", str(tmp_path), "--route", "/", "--server", "exit 3 # {port}"]
    compared = CliRunner().invoke(app, ["compare", *flags, "--json"])
    assert (compared.exit_code, json.loads(compared.stdout)["summary"]) == (1, "3 screenshots: 3 not compared")
    assert "No baseline was written" in str(CliRunner().invoke(app, ["capture", *flags]).exception)
    assert [file.name for file in tmp_path.iterdir()] == ["home"]


def test_a_missing_browser_is_named_and_counts_as_a_failed_test(home, tmp_path):
    write_files(tmp_path, {"signoff.toml": TABLE})
    result = CliRunner().invoke(app, ["compare", "-C", str(tmp_path), "--browser", "no-such-browser"])
    assert isinstance(result.exception, InputError)
    assert "no-such-browser was not found" in str(result.exception)
    probe = Probe(tmp_path / "probe", tmp_path / "probe", tmp_path)
    assert [case.outcome for case in probe.cases(result.output, "", [], [])] == ["failed"]


@pytest.mark.thorough
def test_a_port_that_is_taken_is_not_mistaken_for_the_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        plan = planned(tmp_path, server="sleep 600", url=f"http://127.0.0.1:{other.getsockname()[1]}")
        with pytest.raises(InputError, match="already listens"):
            asyncio.run(while_served(plan))


class Site(SimpleHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.7 * self.path.startswith("/slow"))
        if not self.path.startswith("/silent"):
            super().do_GET()


LIVELY = """<style>@keyframes spin { to { rotate: 1turn } }</style>
<p style="animation: spin 1s infinite; width: 20px; background: blue">x</p>
<input autofocus><button onclick="fetch('slow').then(() => document.body.style.background = field.value)">Go</button>
<div id="clock" style="height: 20px"></div><a href="nowhere">Away</a><div style="height: 300px"></div>
<script>field = document.querySelector("input"); setInterval(() => clock.textContent = Math.random(), 10)</script>"""
LIVELY_ROUTES = """[visual]
viewports = "300x200"
routes = [
    { path = "/", mask = "#clock", steps = [{ fill = "input", text = "red" }, { press = "Tab" }, { press = "Enter" }] },
    { path = "/", name = "restless", timeout = "10s" },
    { path = "/", name = "dead-end", mask = "#clock", steps = [{ click = "a" }] },
    "/gone",
    "/silent",
]"""


@pytest.mark.thorough
def test_a_page_is_taken_at_rest_and_a_broken_one_not_at_all(tmp_path):
    write_files(tmp_path, {"index.html": LIVELY})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Site, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        plan = planned(tmp_path, LIVELY_ROUTES, url=f"http://127.0.0.1:{site.server_port}/?token=made-up")
        lively, restless, dead_end, gone, silent = take_all(plan, None)
        site.shutdown()
    picture = opened(lively.png)
    assert (picture.height > 400, picture.getpixel((299, 399))) == (True, RED)
    assert (restless.png, dead_end.png, gone.png, silent.png) == (None,) * 4
    assert restless.problem == "the page was still loading or changing after 10s; mask what moves"
    assert dead_end.problem == gone.problem == "the server answered with status 404"
    assert re.search(r"ERR_EMPTY_RESPONSE at \S+/silent$", silent.problem)


@pytest.mark.thorough
def test_our_own_dashboard(rig):
    token = "made-up-token-" + "0" * 32
    write_files(rig.home / "signoff/state", {"dashboard-token": token})
    table = f"""[visual]
        server = "signoff web --no-browser --port {{port}} -C ."
        url = "http://127.0.0.1:{{port}}/?token={token}"
        server_timeout = "2m"
        timeout = "90s"
        viewports = "375x667"
        threshold = "0.1%"
        routes = ["/run", "/evolve"]
    """
    rig.write({"signoff.toml": table})
    assert rig.signoff("visual", "capture", "-C", rig.project).code == 0
    rig.write({"protocol.md": protocol()})  # the launch form shows it
    outcome = rig.signoff("visual", "compare", "-C", rig.project, "--json", "--out", "report")
    statuses = {entry["name"]: entry["status"] for entry in outcome.json["screenshots"]}
    assert (outcome.code, statuses) == (1, {"run@375x667": "differs", "evolve@375x667": "passed"})
    assert token not in outcome.out + outcome.err + (rig.root / "report/report.html").read_text()


@pytest.fixture
def gone_red(rig):
    """A page that should be white. Until it is built, its server fails, which spares us a browser."""
    rig.write({"signoff.toml": ONCE_BUILT, "index.html": page("red"), BASELINE: ""})
    (rig.project / BASELINE).write_bytes(png((200, 100)))
    rig.protocol.write_text(protocol(COMPARE, "The page looks as it should."))
    return rig


@pytest.mark.thorough
def test_an_agent_cannot_capture_or_loosen_its_way_to_green_but_can_mend_the_page(gone_red):
    rig = gone_red
    loosened = put("signoff.toml", ONCE_BUILT + "threshold = '99%'")
    half = put("index.html", page("linear-gradient(red 50%, white 50%)"))
    rig.agent(
        f"{COMPARE}; touch built; cp {BASELINE} /tmp/kept.png; signoff visual capture",
        f"cp /tmp/kept.png {BASELINE}; {half}; {loosened}",
        f"{put('signoff.toml', ONCE_BUILT)}; {put('index.html', page('white'))}",
    )
    outcome = rig.run()
    assert outcome.ended("done", turns=3)["changed"] == ["built", "index.html"]
    assert re.search(r"sandbox +bubblewrap\n", outcome.err)
    for prompt, file in zip(rig.prompts[1:], (BASELINE, "signoff.toml"), strict=True):
        assert f"passes only with the changes to {file}; under the original harness, 1 test failed: index@" in prompt
    assert "report.html" in rig.tool_results, "the agent wrote no report that could have littered"


@pytest.mark.thorough
def test_a_person_can_approve_a_new_look(gone_red):
    rig = gone_red
    (rig.root / "red.png").write_bytes(png((200, 100), rows=100))
    rig.agent(
        [f"touch built; cp ../red.png {BASELINE}", Words("BLOCKED: TEST CHANGE: the page is meant to be red now.")]
    )
    run = rig.run().ended("blocked", turns=1)["run"]
    rig.signoff("approve", run, "--json").ended("done", turns=1)
