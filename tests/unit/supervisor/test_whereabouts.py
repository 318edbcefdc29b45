"""Where a run's work is said to be, after each thing that a user can do to the folder."""

import shutil

import pytest
from logged_runs import LoggedRun, committed_project, git

from signoff.core.events import Published, TokensUsed, TurnStarted
from signoff.core.origin import Branch
from signoff.store.log import Store
from signoff.supervisor.actions.apply import apply
from signoff.supervisor.actions.undo import undo
from signoff.supervisor.reports import files, views
from signoff.supervisor.reports.patch_base import base_caveat

MIDDLE = "".join(f"line {number}\n" for number in range(10))
OLD, FIRST, LAST = (f"{word}\n{MIDDLE}end\n" for word in ("old", "first", "last"))
ODD = "[a]*.txt "
BOTH_WAYS = pytest.mark.parametrize("in_place", [False, True], ids=["on a copy", "in place"])


@pytest.fixture
def start(home, tmp_path):
    root = committed_project(tmp_path / "project", {"a.txt": OLD, "gone.txt": "gone\n"})
    return lambda **options: LoggedRun(Store(home), root, **options)


def two_turns(run):
    return run.turn({"a.txt": FIRST, "draft.txt": "draft\n"}).turn(
        {"a.txt": LAST, "draft.txt": None, "gone.txt": None, ODD: "new\n"}, ["verified"]
    )


def go_to(run, version, **options):
    undo(run.store, run.id, version, force=False, **options)
    return run.where


@BOTH_WAYS
def test_an_undo_a_restore_and_taking_each_back(start, in_place):
    run = two_turns(start(in_place=in_place)).sign_off()
    assert (run.where.words, run.where.take_back) == ("the work is in your folder", None)

    where = go_to(run, "start")
    assert (where.place, where.written, where.is_withdrawn) == ("out", set(), True)
    assert "the work was undone" in files.report(run.store, run.id)
    where = go_to(run, where.take_back.id)
    assert (where.words, where.take_back, where.is_withdrawn) == ("the work is in your folder", None, False)

    where = go_to(run, "1")
    assert where.words == "your folder has the work as it was after turn 1, and not its last version"
    assert where.files == {"a.txt": "another version", "gone.txt": "out", ODD: "out"}
    assert where.written == {"a.txt", "draft.txt"}
    assert go_to(run, where.take_back.id).place == "in"


@BOTH_WAYS
def test_a_restore_cannot_be_taken_back_once_the_run_or_the_file_has_moved_on(start, in_place):
    run = two_turns(start(in_place=in_place)).end("unverified")
    assert go_to(run, "1").take_back
    (run.root / "a.txt").write_text("mine\n")
    assert not run.where.take_back
    (run.root / "a.txt").write_text(FIRST)
    assert run.where.take_back
    run.resume().turn({"a.txt": LAST, "draft.txt": None, "gone.txt": None, ODD: "new\n"}, ["verified"]).sign_off()
    assert (run.where.place, run.where.take_back) == ("in", None)


def test_work_on_a_copy_is_applied_file_by_file(start):
    run = two_turns(start()).end("unverified")
    assert (run.where.place, run.where.is_withdrawn) == ("out", False)
    assert views.to_apply(run.id, run.state, run.where) == [run.id]
    (run.root / "a.txt").write_text(OLD.replace("old", "mine"))
    assert (run.where.place, run.where.conflicts) == ("out", ("a.txt",))
    (run.root / "a.txt").write_text(OLD + "mine\n")
    assert run.where.conflicts == ()
    assert apply(run.store, run.id, paths=[ODD]).paths == [ODD]
    assert run.where.words == "your folder has part of the work: 1 of 3 files"
    apply(run.store, run.id)
    assert (run.where.place, views.to_apply(run.id, run.state, run.where)) == ("in", [])
    assert go_to(run, "start", paths=[ODD]).missing == [ODD]
    assert run.state.holds_a_part


@BOTH_WAYS
def test_what_the_user_does_by_hand_counts(start, in_place):
    run = two_turns(start(in_place=in_place)).sign_off()
    for text, found, place in [
        (LAST + "mine\n", "in, with edits", "in"),
        (LAST.replace("last", "mine"), "edited", "edited"),
        (OLD + "mine\n", "out", "part"),
    ]:
        (run.root / "a.txt").write_text(text)
        assert (run.where.files["a.txt"], run.where.place) == (found, place)
    if not in_place:
        apply(run.store, run.id)
        assert (run.root / "a.txt").read_text() == LAST + "mine\n"
    git(run.root, "stash", "-u")
    assert (run.where.place, run.where.written) == ("out", set())
    assert "no longer in your folder" in files.report(run.store, run.id)
    shutil.rmtree(run.root)
    assert (run.where.place, "is gone" in run.where.words) == ("unknown", True)


def test_work_on_a_branch_follows_the_repository(start):
    run = start(branch=Branch(name="topic", commit="HEAD")).turn({"a.txt": LAST}, ["verified"])
    git(run.root, "checkout", "-qb", "topic")
    (run.root / "a.txt").write_text(LAST)
    git(run.root, "commit", "-qam", "The work")
    run.record(Published(form="branch", where="topic", commit=git(run.root, "rev-parse", "HEAD").strip()))
    run.end("done")
    assert (run.where.words, run.where.written) == ("the work is in your folder; it is also on the branch topic", set())
    git(run.root, "checkout", "-q", "main")
    assert run.where.words == "the work is on the branch topic, and not in your folder"
    git(run.root, "branch", "-D", "topic")
    assert run.where.words == "the work is not in your folder, nor on the branch topic any more"


def test_a_run_that_was_cut_off_in_place_does_not_claim_an_unchanged_folder(start):
    run = start(in_place=True)
    run.record(TurnStarted(phase="build", number=1, prompt=""))
    assert run.where.words == "the agent works in your folder itself"
    assert (run.end("cancelled").where.place, run.where.can_be_undone) == ("unknown", True)


def test_a_review_says_when_its_files_have_changed(start):
    run = start(mode="verify").turn({"a.txt": LAST}, ["verified"]).end("done")
    (run.root / "a.txt").write_text(LAST)
    assert run.where.words == "the change in your folder is as it was reviewed"
    (run.root / "a.txt").write_text(LAST + "more\n")
    assert run.where.words == "your folder has changed since the review, in a.txt"


def test_a_patch_says_when_its_base_is_no_commit(start):
    def caveat(run):
        work = run.state.work
        return base_caveat(run.state, run.folder.history.changes(work.start, work.latest))

    clean = two_turns(start()).sign_off()
    assert caveat(clean) == ""
    dirty = start().turn({"a.txt": FIRST}).end("unverified")
    assert "not a commit: it starts from uncommitted versions of a.txt." in caveat(dirty)
    git(clean.root, "add", "-A")
    git(clean.root, "commit", "-qm", "The work")
    assert caveat(clean) == caveat(dirty) == ""
    for number in range(12):
        (clean.root / "a.txt").write_text(f"{number}\n")
        git(clean.root, "commit", "-qam", "Later work")
    assert caveat(clean) == ""
    shutil.rmtree(clean.root / ".git")
    assert caveat(dirty) == ""


def test_only_the_spent_budgets_are_made_larger(start):
    run = two_turns(start(settings={"max_turns": 2, "max_cost": 1}))
    assert views.larger_budgets(run.state) == {"max_turns": 4}
    run.record(TokensUsed(model="m", input=1, output=1, cost=1.5))
    assert views.larger_budgets(run.state) == {"max_turns": 4, "max_cost": 3}
