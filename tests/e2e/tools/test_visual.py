"""`signoff visual`. A browser is slow to start, so each test that needs one asks much of it."""

import asyncio
import json
import re
import socket
import sys
import threading
import time
import tomllib
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from types import SimpleNamespace
from xml.etree import ElementTree

import psutil
import pytest
from PIL import Image
from rig import protocol, put
from typer.testing import CliRunner

from signoff.checks.harness import Harness
from signoff.checks.runners.probe import Probe
from signoff.config.editing import update_settings
from signoff.config.layers import load_settings
from signoff.core.errors import InputError
from signoff.core.findings import Case
from signoff.core.protocol.model import Protocol
from signoff.core.text import markdown
from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Words
from signoff.tools.visual import baselines, reports
from signoff.tools.visual.camera import address
from signoff.tools.visual.plan import make_plan, name_for
from signoff.tools.visual.results import Taken, judge
from signoff.tools.visual.server import ServerError, serving
from signoff.tools.visual.session import take_all
from signoff.ui.cli.visual import app
from signoff.workspace.ignore import BASELINES, freeze_rules
from signoff.workspace.workspace import Workspace

SERVE = f"{sys.executable} -m http.server --bind 127.0.0.1 {{port}}"
TABLE = f"[visual]\nserver = '{SERVE}'\nviewports = '200x100'\nroutes = ['/']\n"
ONCE_BUILT = TABLE.replace(SERVE, f"test -e built && {SERVE}")
BASELINE = f"{BASELINES}/index@200x100.png"
COMPARE = "signoff visual compare"
RED, WHITE = (255, 0, 0), (255, 255, 255)
MARKUP = "</summary><img src=x onerror=alert(1)> `` [a](b) @all {{ 6*7 }} ]]> \x00\x1b\ud800\uffff\n# heading"


def planned(folder, table=TABLE, **flags):
    write_files(folder, {"signoff.toml": table})
    return make_plan(folder, flags)


def png(size=(100, 100), rows=0, colour=RED):
    image = Image.new("RGB", size, WHITE)
    image.paste(colour, (0, 0, size[0], rows))
    image.save(buffer := BytesIO(), "PNG")
    return buffer.getvalue()


def opened(data):
    return Image.open(BytesIO(data)).convert("RGB")


def page(colour):
    return f"<body style='background: {colour}'>"


def test_a_flag_is_stronger_than_a_route_and_a_route_than_the_table(tmp_path):
    table = """[Visual]
        server = "serve {port}"
        threshold = "2%"
        mask = "time"
        routes = ["about", { path = "/", name = "menu", threshold = "0.5 %", Mask = [".ad"], full-page = false }]
    """
    plan = planned(tmp_path, table)
    about, menu = plan.shots[0].route, plan.shots[3].route
    assert [shot.name for shot in plan.shots[:3]] == ["about@1280x800", "about@768x1024", "about@375x667"]
    assert (about.threshold, about.mask, menu.threshold, menu.mask) == (2, ("time",), 0.5, ("time", ".ad"))
    plan = planned(tmp_path, table, routes=["menu", "/", "/new"], threshold="0", viewports=["20x10"], url="http://a")
    assert [(shot.name, shot.route.threshold) for shot in plan.shots] == [("menu@20x10", 0), ("new@20x10", 0)]
    assert (plan.url, plan.server) == ("http://a", None)


@pytest.mark.parametrize(
    ("table", "flags", "cause"),
    [
        ("", ["--url", "http://127.0.0.1"], "There is no route"),
        ("", ["--route", "/"], "no address"),
        ("", ["--route", "/", "--url", "localhost:3000"], "--url: an address starts with http://"),
        ("", ["--route", "/", "--url", "http://127.0.0.1:{port}"], "needs a server"),
        ("visual = 1", [], "visual: it must be a table"),
        (TABLE, ["--route", "http://127.0.0.1/"], "--route: a route is a path"),
        (TABLE, ["--viewport", "wide"], "--viewport: a viewport is"),
        (TABLE, ["--out", "/dev/null/report"], "Cannot write reports"),
        (TABLE, ["--browser", "no-such-browser"], "no-such-browser was not found"),
        (TABLE + "threshold = 0.5", [], "visual.threshold: write a percentage"),
        (TABLE + "threshold = '100%'", [], "below 100"),
        (TABLE + "masks = []", [], "masks is not a setting here; try mask"),
        (TABLE.replace("'200x100'", "[]"), [], "visual.viewports"),
        (TABLE.replace("'/'", "{ path = '/', name = '../up' }"), [], "routes[1].name: a name becomes"),
        (TABLE.replace("'/'", "'/', { path = '/a', name = 'Index' }"), ["--route", "/a"], "would share"),
        (TABLE.replace("'/'", "{ path = '/', steps = [{ fill = 'a' }] }"), [], "steps[1]: fill and select need"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_counts_as_a_failed_test(home, tmp_path, table, flags, cause):
    write_files(tmp_path, {"signoff.toml": table})
    result = CliRunner().invoke(app, ["compare", "-C", str(tmp_path), *flags])
    assert isinstance(result.exception, InputError)
    assert cause in str(result.exception)
    probe = Probe(tmp_path / "probe", tmp_path / "probe", tmp_path)
    assert [case.outcome for case in probe.cases(result.output, "", [], [])] == ["failed"]


def test_no_two_paths_share_a_name_and_none_leaves_the_folder():
    paths = ["/", "/index", "/a/b", "/a_b", "/a-b", "/A/b", "/a/b/", "/a/b?c", "/../..", "/ü", "/ö", "/a" * 200]
    names = {name_for(path).lower() for path in paths}
    assert len(names) == len(paths)
    assert all(re.fullmatch(r"\w[\w.-]{0,79}", name) for name in names)


def test_a_route_goes_below_the_address_and_keeps_its_token():
    assert address("http://a/app/?token=t", "/b?c=d#e") == "http://a/app/b?token=t&c=d#e"
    assert address("http://a/page.html", "/") == "http://a/page.html"


def test_baselines_behind_a_link_are_refused(tmp_path):
    (tmp_path / BASELINES).symlink_to(tmp_path)
    with pytest.raises(InputError, match="is a link"):
        baselines.read_all(planned(tmp_path))


def test_the_table_is_no_error_for_a_run_or_for_the_dashboard(home, tmp_path):
    write_files(tmp_path, {"signoff.toml": TABLE})
    update_settings(tmp_path / "signoff.toml", {"max_turns": 7}, tmp_path)
    assert load_settings(home, tmp_path, {})[0].max_turns == 7
    assert tomllib.loads((tmp_path / "signoff.toml").read_text())["visual"] == tomllib.loads(TABLE)["visual"]


@pytest.mark.parametrize(
    ("baseline", "now", "status", "pixels"),
    [
        (png(), png(rows=1), "passed", 100),
        (png(), png(rows=2), "differs", 200),
        (png(), png(rows=100, colour=(247, 247, 247)), "passed", 0),
        (png(), png(rows=100, colour=(255, 255, 246)), "differs", 10_000),
        (png(), png((100, 101)), "differs", 100),
        (png((100, 50)), png((50, 100)), "differs", 5_000),
        (None, png(), "missing", None),
        (b"", png(), "error", None),
        (png()[:80], png(), "error", None),
    ],
    ids=lambda value: "png" if isinstance(value, bytes) else None,
)
def test_a_pair_of_pictures(tmp_path, baseline, now, status, pixels):
    result = judge(Taken(planned(tmp_path).shots[0], now), baseline)
    assert (result.status, result.difference and result.difference.pixels) == (status, pixels)


def test_reports_agree_and_keep_text_as_text(tmp_path):
    shots = planned(tmp_path, TABLE, routes=["/<b>", "/same", "/taller"]).shots
    taken = [Taken(shots[0], problem=MARKUP), Taken(shots[1], png()), Taken(shots[2], png((100, 110), rows=5))]
    write_files(out := tmp_path / "out", {"gone@10x10.diff.png": "", "mine.png": ""})
    reports.clear(out)
    reports.write(out, [judge(one, png()) for one in taken])
    assert {"gone@10x10.diff.png", "mine.png"} & {file.name for file in out.iterdir()} == {"mine.png"}
    entries = json.loads((out / "report.json").read_text())["screenshots"]
    assert [entry["status"] for entry in entries] == ["error", "passed", "differs"]
    diff = opened((out / entries[2]["images"]["diff"]).read_bytes())
    assert [diff.getpixel((0, row)) for row in (0, 50, 105)] == [(160, 22, 58), WHITE, (255, 212, 128)]
    cases = ElementTree.parse(out / "junit.xml").iter("testcase")
    assert [[child.tag for child in case] for case in cases] == [["error"], [], ["failure"]]
    rendered = markdown.render((out / "report.md").read_text())
    assert set(re.findall(r"<(\w+)", rendered)) == {"h2", "p", "ul", "li", "code"}
    assert "@all" not in re.sub("<code>.*?</code>", "", rendered)
    html = (out / "report.html").read_text()
    assert "&lt;img src=x" in html
    assert "/&lt;b&gt;" in html
    assert re.findall(r'(?:src|href)="(\w+)', html) == ["data"] * 4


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
    patience = "server_timeout = '0.3s'" * ("sleep" in server)
    with pytest.raises(ServerError, match=cause):
        asyncio.run(while_served(planned(tmp_path, TABLE + patience, server=server)))


def test_a_server_that_fails_leaves_a_failed_report_and_no_baseline(home, tmp_path):
    flags = ["-C", str(tmp_path), "--route", "/", "--server", "exit 3 # {port}"]
    compared = CliRunner().invoke(app, ["compare", *flags, "--json"])
    assert (compared.exit_code, json.loads(compared.stdout)["summary"]) == (1, "3 screenshots: 3 not compared")
    assert "No baseline was written" in str(CliRunner().invoke(app, ["capture", *flags]).exception)
    assert [file.name for file in tmp_path.iterdir()] == ["home"]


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
    { path = "/", name = "restless", timeout = "2s" },
    { path = "/", name = "dead-end", mask = "#clock", steps = [{ click = "a" }] },
    "/gone",
    "/silent",
]"""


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
    assert "mask what moves" in restless.problem or "Timeout" in restless.problem  # on a busy machine
    assert dead_end.problem == gone.problem == "the server answered with status 404"
    assert re.search(r"ERR_EMPTY_RESPONSE at \S+/silent$", silent.problem)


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


def harness_after(home, root, change, *, may_change=(), ignored=""):
    write_files(root, {"signoff.toml": TABLE, BASELINE: "old", ".gitignore": ignored})
    workspace = Workspace(home, root, "run", freeze_rules(root))
    start = workspace.snapshot()
    write_files(root, change)
    state = SimpleNamespace(
        start=start, latest=workspace.snapshot(), brief=Protocol(targets=()).with_checks([COMPARE]),
        differing=set(change), approvals=(), accepted={}, freed=(),
    )  # fmt: skip
    return Harness(state, workspace.history, may_change)


@pytest.mark.parametrize(
    "change",
    [
        {BASELINE: "new"},
        {"web/visual-baselines/new@200x100.png": "new"},
        {"signoff.toml": TABLE + "mask = 'body'"},
        {"signoff.toml": TABLE.replace("['/']", "['/other']")},
        {"web/signoff.toml": TABLE.upper()[:9] + "tolerance = 254"},
    ],
)
def test_baselines_and_the_table_belong_to_the_harness_unless_they_may_change(home, tmp_path, change):
    assert harness_after(home, tmp_path / "a", change, ignored="*.png").split().firm.keys() == change.keys()
    freed = harness_after(home, tmp_path / "b", change, may_change=["visual-baselines/", "signoff.toml"])
    assert not freed.split().harness
    may_go = freed.is_released(Case(id="index@200x100", name="index@200x100", outcome="passed"))
    assert may_go == next(iter(change)).endswith(".toml")


def test_the_rest_of_the_settings_file_is_no_harness(home, tmp_path):
    assert not harness_after(home, tmp_path / "a", {"signoff.toml": f"max_turns = 3\n{TABLE}"}).split().harness


def test_baselines_that_git_ignores_are_guarded_too(home, tmp_path):
    assert harness_after(home, tmp_path / "a", {BASELINE: "new"}, ignored="visual-baselines/").split().firm[BASELINE]


@pytest.fixture
def gone_red(rig):
    """A page that should be white. Until it is built, its server fails, which spares us a browser."""
    rig.write({"signoff.toml": ONCE_BUILT, "index.html": page("red"), BASELINE: ""})
    (rig.project / BASELINE).write_bytes(png((200, 100)))
    rig.protocol.write_text(protocol(COMPARE, "The page looks as it should."))
    return rig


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
    rig.agent([f"touch built; cp ../red.png {BASELINE}", Words("BLOCKED: the page is meant to be red now.")])
    run = rig.run().ended("blocked", turns=1)["run"]
    rig.signoff("approve", run, "--json").ended("done", turns=1)
