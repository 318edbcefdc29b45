"""Reviewing and landing a result on its page. The runs are logged without an engine, so one server shows many."""

import re
from contextlib import contextmanager

import httpx2 as httpx
import pytest
from browser import Server, assert_readable, download, fill, press, region, visit
from logged_runs import LoggedRun, committed_project, git
from playwright.sync_api import expect
from rig import MEND
from servers import gitea

from signoff.core import events as e
from signoff.core.changed_tests import ChangedTest
from signoff.core.findings import Finding
from signoff.core.mutations import Mutations, Untested
from signoff.core.origin import Branch
from signoff.core.protocol.model import Protocol, Target
from signoff.supervisor.actions.undo import undo

MARKUP = "<img src=x onerror=alert(1)><b>{{ 6*7 }}</b>"
OLD = "def leap(year):\n    return year % 4 == 0\n"
NEW = (
    f"def leap(year):\n    if year % 100 == 0:\n        return year % 400 == 0\n    return year % 4 == 0  # {MARKUP}\n"
)
ODD = "docs/[draft] *.md"
PROTOCOL = Protocol(
    targets=(Target(text="`leap` follows the Gregorian calendar.", check="true"), Target(text="The docs say so.")),
    restrictions=("Add no dependency.",),
)
REVIEW = {
    "findings": (Finding(kind="note", source="scan", summary="A magic number.", path="leap.py", line=2),),
    "changed_tests": (ChangedTest(test="test_1900", path="test_leap.py", allowed_by="the protocol"),),
    "mutations": Mutations(lines=2, lines_tried=2, untested=(Untested(path="leap.py", line=3, mutation="400 → 401"),)),
}


def new_run(rig, name, **options):
    root = rig.root / name
    if not root.exists():
        committed_project(root, {"leap.py": OLD, "test_leap.py": "assert leap(1900)\n"})
        git(root, "config", "user.name", "A User")
        git(root, "config", "user.email", "user@example.invalid")
    return LoggedRun(rig.store, rig.root / name, **options)


def reviewed_run(rig, name):
    files = {"leap.py": NEW, "test_leap.py": "assert not leap(1900)\n", ODD: "Leap years.\n"}
    return new_run(rig, name, protocol=PROTOCOL).turn(files, ["verified", "judged"], **REVIEW).sign_off()


def expect_buttons(page, *names):
    """These, and no other that acts on the run or its folder."""
    buttons = page.locator(".headline, .glance").get_by_role("button")
    expect(buttons).to_have_text([re.compile(f"{re.escape(name)}$") for name in names])


def confirm(page, *names):
    for name in names:
        press(page, name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def file_named(page, path):
    return region(page, "The change").get_by_role("group", name=path, exact=True)


@contextmanager
def pages_of_runs(rig):
    """A page, and a function that opens a run in it."""
    server = Server(rig, "web", "-C", rig.project, "--no-worker")
    with visit(server) as page:

        def show(run):
            page.goto(f"{server.base}/run/{run.id}")
            return run

        yield page, show


def test_results_are_reviewed_and_landed_on_their_pages(rig):
    with pages_of_runs(rig) as (page, show):
        run = show(reviewed_run(rig, "calendar"))
        the_top_and_the_diff_say_what_to_look_at(page)
        the_page_follows_the_folder(page, run)
        a_part_is_kept_and_committed(page, run)
        a_follow_up_is_started(page, run)
        blocked = new_run(rig, "blocked", in_place=True).turn({"leap.py": NEW}).end("blocked")
        page.get_by_role("link", name="Runs").click()
        the_board_begins_with_what_waits(page, blocked, run)
    shown = rig.signoff("show", run.id).out
    assert (", and not in your folder" in shown, "signoff undo" in shown) == (True, False)


@pytest.mark.thorough
def test_a_page_is_readable_and_offers_only_what_can_work(rig):
    with pages_of_runs(rig) as (page, show):
        show(reviewed_run(rig, "calendar"))
        expect(page.locator(".lines .removed").last).to_contain_text("assert leap(1900)")
        expect(page.get_by_role("checkbox")).to_have_count(3)
        assert_readable(page, ".glance, .file")
        a_restore_is_offered_only_while_it_can_work(page, show(new_run(rig, "restored", in_place=True)))
        a_stopped_run_takes_a_message_and_a_larger_budget(page, show(new_run(rig, "spent", settings={"max_turns": 1})))
        undone_work_cannot_be_approved(page, show(new_run(rig, "blocked", in_place=True)))


@pytest.mark.thorough
def test_a_large_change_a_review_and_a_branch_read_truly(rig):
    with pages_of_runs(rig) as (page, show):
        large = show(large_run(rig))
        what_is_too_large_is_left_out_and_said(page)
        a_review_offers_nothing(page, show(new_run(rig, "verified", mode="verify")))
        work_on_a_branch_is_there(page, show(new_run(rig, "branched", branch=Branch(name="topic", commit="HEAD"))))
    patch = rig.signoff("diff", large.id, "--path", "leap.py")
    assert (patch.out.startswith("diff --git"), "is not a commit" in patch.err) == (True, True)


@pytest.mark.thorough
def test_a_run_goes_from_its_page_through_a_follow_up_to_a_pull_request(rig):
    (rig.root / "gitea").mkdir()
    with gitea(rig.root / "gitea", ["owner"]) as (api, tokens):
        url = httpx.post(
            f"{api}/user/repos", json={"name": "slug", "default_branch": "main"},
            headers={"Authorization": f"token {tokens['owner']}"}, trust_env=False, timeout=60,
        ).json()["clone_url"]  # fmt: skip
        rig.commit()
        rig.git("branch", "-M", "main")
        rig.git("remote", "add", "origin", url.replace("//", f"//owner:{tokens['owner']}@"))
        rig.git("push", "-q", "origin", "main")
        rig.write({"mine.txt": "not pushed"})
        rig.commit()
        rig.agent(MEND, "echo Slugs. > README.md")
        first = rig.run("--no-judge", judge=False).ended("done")["run"]
        rig.env |= {"GH_TOKEN": tokens["owner"], "SIGNOFF_API_URL": api}
        server = Server(rig)
        with visit(server) as page:
            page.goto(f"{server.base}/run/{first}")
            press(page, "Follow up…")
            fill(page, "What else should be true", "There is a README.")
            fill(page, "Check", "test -s README.md")
            press(page, "Start the follow-up")
            expect(region(page, "Evidence")).to_contain_text("1 target passing")
            for name in ("Pull request…", "Open it", "Push them too"):
                press(page, name)
            expect(page.get_by_role("dialog", name="The pull request is open")).to_contain_text("/pulls/1")
            confirm(page, "Close")
            expect(region(page, "Where the work is").get_by_role("link")).to_contain_text("/pulls/1")
            expect(page.get_by_role("button", name="Pull request…")).to_have_count(0)
            assert tokens["owner"] not in page.content()
        rig.git("fetch", "-q", "origin", "refs/pull/1/head")
    assert rig.git("diff", "--name-only", "origin/main", "FETCH_HEAD").split() == ["README.md", "mine.txt", "slug.py"]


def the_top_and_the_diff_say_what_to_look_at(page):
    expect(region(page, "Where the work is")).to_contain_text("In your folder")
    for words in ("1 target proved by a check", "1 target only judged by a model"):
        expect(region(page, "Evidence")).to_contain_text(words)
    for words in ("test_1900 now expects something else", "Add no dependency.", "1 changed line of leap.py"):
        expect(region(page, "For your eye")).to_contain_text(words)
    source = file_named(page, "leap.py")
    expect(source.get_by_role("note")).to_have_text([re.compile("A magic number"), re.compile("400 → 401")])
    expect(source.locator(".marked")).to_have_text(["if year % 100 == 0:", "return year % 400 == 0"])
    expect(source).to_contain_text(MARKUP)
    assert page.locator("img, b").count() == 0
    expect(region(page, "The change")).not_to_contain_text("not a commit")
    page.set_viewport_size({"width": 375, "height": 667})
    page.wait_for_function("document.documentElement.scrollWidth == 375")
    page.set_viewport_size({"width": 1280, "height": 720})


def the_page_follows_the_folder(page, run):
    place = region(page, "Where the work is")
    expect_buttons(page, "Follow up…", "Commit…", "Pull request…", "Undo the run")
    confirm(page, "Undo the run", "Undo")
    expect(place).to_contain_text("The work was undone")
    expect_buttons(page, "Follow up…", "Apply its change", "Take that back")
    confirm(page, "Take that back", "Take it back")
    expect_buttons(page, "Follow up…", "Commit…", "Pull request…", "Undo the run")
    assert "undone" not in download(page, "Download the report")
    git(run.root, "stash", "-u")
    expect(place).to_contain_text("no longer in your folder")
    expect_buttons(page, "Follow up…", "Apply its change")
    assert "no longer in your folder" in download(page, "Download the report")
    page.get_by_role("checkbox", name="Keep leap.py").click()
    confirm(page, "Keep the ticked files", "Keep them")
    expect(place).to_contain_text("1 of 3 files")
    confirm(page, "Apply its change", "Apply")
    expect(place).to_contain_text("In your folder")


def a_part_is_kept_and_committed(page, run):
    tick = page.get_by_role("checkbox", name=f"Keep {ODD}")
    tick.click()
    press(page, "Reset the ticks")
    expect(tick).to_be_checked()
    tick.click()
    confirm(page, "Keep the ticked files", "Keep them")
    for words in ("2 of 3 files", "The sign-off covered the whole change", "signoff verify --base HEAD -C"):
        expect(region(page, "Where the work is")).to_contain_text(words)
    expect(file_named(page, ODD)).to_contain_text("not in your folder")
    press(page, "Commit…")
    fill(page, "Commit message", "Count leap years")
    confirm(page, "Commit")
    assert git(run.root, "show", "--name-only", "--format=%s") == "Count leap years\n\nleap.py\ntest_leap.py\n"
    expect(page.get_by_role("button", name="Commit…")).to_have_count(0)
    press(page, "Pull request…")
    press(page, "Open it")
    expect(page.get_by_role("dialog", name="Nothing was pushed")).to_contain_text("follows the Gregorian calendar")
    confirm(page, "Close")


def a_follow_up_is_started(page, run):
    press(page, "Follow up…")
    press(page, "Start the follow-up")
    expect(page.get_by_text("The follow-up is empty.")).to_be_visible()
    fill(page, "What else should be true", "Negative years work.")
    page.wait_for_timeout(500)
    page.keyboard.press("Escape")  # it must not close a dialog that holds typing
    page.wait_for_timeout(500)
    page.get_by_role("button", name="Start the follow-up").dblclick(delay=80)
    expect(page.get_by_role("link", name=f"Follows up run {run.id}")).to_be_visible()
    expect(page.get_by_role("heading", level=1)).to_have_text("Negative years work.")
    assert [row.status for row in run.store.runs()] == ["queued", "done"]


def a_restore_is_offered_only_while_it_can_work(page, run):
    run.turn({"leap.py": "refused\n"}).turn({"leap.py": "refused again\n"})
    page.locator("summary", has_text="Turn 1").click()
    expect(page.locator("details[open]")).to_contain_text("return year % 4")
    expect_buttons(page, "Say…", "System prompt…", "Stop")
    expect(page.get_by_role("button", name="Restore this turn")).to_have_count(0)
    expect(page.get_by_role("checkbox")).to_have_count(0)
    run.end("unverified")
    confirm(page, "Restore this turn", "Restore")
    expect(region(page, "Where the work is")).to_contain_text("as it was after turn 1")
    expect(page.get_by_role("button", name="Take that back")).to_be_visible()
    run.resume().turn({"leap.py": NEW}, ["verified"]).sign_off()
    expect_buttons(page, "Follow up…", "Commit…", "Pull request…", "Undo the run")
    other = LoggedRun(run.store, run.root)
    expect(region(page, "Where the work is")).to_contain_text(f"while run {other.id} works on it")
    expect_buttons(page, "Follow up…")
    other.end("cancelled")


def a_stopped_run_takes_a_message_and_a_larger_budget(page, run):
    run.turn({"leap.py": NEW}).end("exhausted", "Raise --max-turns.")
    expect(page.get_by_role("status").filter(has_text="Exhausted")).to_contain_text("Raise “Turns”.")
    (run.root / "leap.py").write_text("mine\n")
    expect(region(page, "Where the work is")).to_contain_text("conflicting edits in leap.py")
    expect_buttons(page, "Resume…", "Say…", "System prompt…", "Follow up…")
    press(page, "Say…")
    fill(page, "Message", MARKUP)
    confirm(page, "Send")
    page.reload()
    expect(region(page, "Waiting messages")).to_contain_text(MARKUP)
    press(page, "Resume…")
    turns = page.get_by_role("dialog").get_by_label("Turns", exact=True)
    expect(turns).to_have_value("2")
    turns.fill("1")
    press(page, "Resume")
    expect(page.get_by_text("The run has used that up already.")).to_be_visible()
    turns.fill("2")
    confirm(page, "Resume")
    assert (run.row.status, run.state.limits.max_turns) == ("queued", 2)


def undone_work_cannot_be_approved(page, run):
    suspicion = Finding(kind="suspicion", source="scan", summary="It looks odd.", number=1)
    run.turn({"leap.py": NEW, "test_leap.py": "assert True\n"}, findings=(suspicion,)).end("blocked")
    for words in ("S1: It looks odd.", "The work touches test_leap.py", "Untested lines were not looked for."):
        expect(region(page, "For your eye")).to_contain_text(words)
    approve = page.get_by_role("button", name="Approve…")
    expect(approve).to_be_visible()
    undo(run.store, run.id, "start", force=False)
    expect(region(page, "Where the work is")).to_contain_text("Apply its change before you approve it.")
    expect(approve).to_have_count(0)
    confirm(page, "Apply its change", "Apply")
    approve.click()
    expect(page.get_by_role("dialog")).to_contain_text("It looks odd.")
    undo(run.store, run.id, "start", force=False)
    press(page, "Approve")
    expect(page.get_by_text("nothing was approved")).to_be_visible()
    confirm(page, "Cancel")


def large_run(rig):
    root = committed_project(rig.root / "large", {"leap.py": OLD})
    (root / "leap.py").write_text("not committed\n")
    files = {"a.png": b"\x89PNG\0" * 99, "b.json": "x" * 2**21, "c.txt": "line\n" * 5000, "d.js": "y" * 9000 + "\n"}
    files |= {f"many/{number}": "" for number in range(40)}
    return LoggedRun(rig.store, root).turn(files | {"leap.py": NEW}).end("stalled")


def what_is_too_large_is_left_out_and_said(page):
    expect(region(page, "The change")).to_contain_text("it starts from uncommitted versions of leap.py")
    expect(file_named(page, "a.png")).to_contain_text("This binary file is not shown.")
    expect(file_named(page, "b.json")).to_contain_text("This file has 2.0 MiB, and is not shown.")
    expect(file_named(page, "d.js")).to_contain_text("Cut off after 500 characters: 1 line.")
    expect(file_named(page, "c.txt")).to_contain_text("It is closed")
    expect(region(page, "The change")).to_contain_text("Not shown: 5 more files.")
    press(page, "Show more files")
    expect(file_named(page, "many/9")).to_be_visible()
    press(page, "c.txt")
    expect(file_named(page, "c.txt")).to_contain_text("Not shown: 3,001 more lines.")


def a_review_offers_nothing(page, run):
    run.turn({"leap.py": NEW}, ["verified"]).end("done")
    expect(region(page, "Where the work is")).to_contain_text("Changed since the review")
    (run.root / "leap.py").write_text(NEW)
    expect(region(page, "Where the work is")).to_contain_text("In your folder, as reviewed")
    expect_buttons(page)
    expect(page.get_by_role("checkbox")).to_have_count(0)


def work_on_a_branch_is_there(page, run):
    run.record(e.Amended(protocol=PROTOCOL, by="A User", changes=("replaced target 1",)))
    git(run.root, "branch", "topic")
    published = e.Published(form="branch", where="topic", commit=git(run.root, "rev-parse", "topic").strip())
    run.turn({"leap.py": NEW}, ["verified", "judged"]).record(published)
    run.end("done")
    expect(region(page, "Where the work is")).to_contain_text("on the branch topic, and not in your folder")
    expect(region(page, "For your eye")).to_contain_text("A User replaced target 1")
    expect(page.get_by_role("heading", level=1)).to_have_text("leap follows the Gregorian calendar.")
    expect_buttons(page, "Follow up…", "Pull request…", "Apply its change")


def the_board_begins_with_what_waits(page, blocked, partly_kept):
    expect(page.locator("a.run").first).to_contain_text(blocked.id)
    expect(region(page, "Waiting for you")).to_contain_text("In your folder, with no sign-off")
    expect(region(page, "Queued")).to_contain_text("Negative years work.")
    row = region(page, "Ended").get_by_role("link").filter(has_text=partly_kept.id)
    expect(row).to_contain_text("Partly in your folder")
    git(partly_kept.root, "checkout", "-q", "HEAD^")
    expect(row).to_contain_text("In a commit")
