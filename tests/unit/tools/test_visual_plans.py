"""The plans, comparisons and reports of `signoff visual`, which need no browser."""

import json
import re
import tomllib
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner
from visual_fixtures import BASELINE, COMPARE, TABLE, WHITE, opened, planned, png

from signoff.checks.harness import Harness
from signoff.checks.runners.probe import Probe
from signoff.config.editing import update_settings
from signoff.config.layers import load_settings
from signoff.core.errors import InputError
from signoff.core.findings import Case
from signoff.core.protocol.model import Protocol
from signoff.core.text import markdown
from signoff.providers.scripted.scratch_home import write_files
from signoff.tools.visual import baselines, reports
from signoff.tools.visual.camera import address
from signoff.tools.visual.plan import name_for
from signoff.tools.visual.results import Taken, judge
from signoff.ui.cli.visual import app
from signoff.workspace.ignore import BASELINES, freeze_rules
from signoff.workspace.workspace import Workspace

MARKUP = "</summary><img src=x onerror=alert(1)> `` [a](b) @all {{ 6*7 }} ]]> \x00\x1b\ud800\uffff\n# heading"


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


def harness_after(home, root, change, *, may_change=(), ignored=""):
    write_files(root, {"signoff.toml": TABLE, BASELINE: "old", ".gitignore": ignored})
    workspace = Workspace(home, root, "run", freeze_rules(root))
    start = workspace.snapshot()
    write_files(root, change)
    state = SimpleNamespace(
        protocol=Protocol(targets=()).with_checks([COMPARE]),
        work=SimpleNamespace(start=start, latest=workspace.snapshot(), differing=set(change)),
        consent=SimpleNamespace(approvals=(), accepted={}, freed=()),
    )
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
    assert (
        harness_after(home, tmp_path / "a", change, ignored="*.png").split().tests_and_support.keys() == change.keys()
    )
    freed = harness_after(home, tmp_path / "b", change, may_change=["visual-baselines/", "signoff.toml"])
    assert not freed.split().harness
    may_go = freed.may_go(Case(id="index@200x100", name="index@200x100", outcome="passed"))
    assert may_go == next(iter(change)).endswith(".toml")


def test_the_rest_of_the_settings_file_is_no_harness(home, tmp_path):
    assert not harness_after(home, tmp_path / "a", {"signoff.toml": f"max_turns = 3\n{TABLE}"}).split().harness


def test_baselines_that_git_ignores_are_guarded_too(home, tmp_path):
    assert (
        harness_after(home, tmp_path / "a", {BASELINE: "new"}, ignored="visual-baselines/")
        .split()
        .tests_and_support[BASELINE]
    )
