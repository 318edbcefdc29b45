"""Runs that a release has stored, in every status, still show, diff, undo and resume. See stored_runs.py."""

import json
import os
import re
from pathlib import Path

import pytest
from rig import BROKEN, MEND, MENDED, PROJECT
from stored_runs import PROPOSED_TESTS, UMASK, UNDERSCORED, unpack
from typer.testing import CliRunner

from signoff.providers.scripted.script import Command, Words
from signoff.ui.cli.main import app

ARCHIVE = Path(__file__).parents[2] / "stores/644ae20.tar.xz"
NOTES = {"notes.txt": "draft\n"}
STATUSES = {
    "done": "done",
    "undone": "done",
    "failed": "failed",
    "unverified": "unverified",
    "blocked": "blocked",
    "stalled": "stalled",
    "exhausted": "exhausted",
    "cancelled": "cancelled",
    "interrupted": "interrupted",
    "queued": "queued",
    "verify": "unverified",
    "evolve": "exhausted",
    "swarm": "blocked",
    "swarm/mend": "done",
    "swarm/risky": "done",
    "swarm/applied": "failed",
    "swarm/kept": "failed",
}


@pytest.fixture
def runs(rig, home):
    before = os.umask(UMASK)
    yield unpack(ARCHIVE, rig)
    os.umask(before)


@pytest.fixture
def open_run(rig, runs):
    """Points the rig at a stored run's project, and returns the run's id."""

    def opened(name):
        rig.project = rig.root / "projects" / name
        return runs[name]

    return opened


def succeed(rig, *arguments):
    outcome = rig.signoff(*arguments)
    assert outcome.code == 0, outcome.err
    return outcome.out


def look(*arguments):
    """Runs a command that only reads in this process, which saves starting one. The rig's home is `home` too."""
    outcome = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome.stdout


def shown(run):
    result = json.loads(look("show", run, "--json"))
    return result["status"], result["turns"], result["changed"]


def added_lines(run, *flags):
    return re.findall(r"^\+(?!\+\+)(.*)", look("diff", run, *flags), re.MULTILINE)


def changes(rig):
    """The project's files that are not as they were before the run. One that is gone is None."""
    paths = (path.relative_to(rig.project) for path in rig.project.rglob("*") if path.is_file())
    left_out = {".git", "__pycache__", ".pytest_cache"}
    now = {path.as_posix(): rig.read(path) for path in paths if left_out.isdisjoint(path.parts)}
    return {name: now.get(name) for name in now | PROJECT if now.get(name) != PROJECT.get(name)}


def test_every_run_is_listed_shown_and_pruned(rig, runs):
    listed = {row["run"]: row["status"] for row in json.loads(look("list", "--json"))}
    assert listed == {runs[name]: status for name, status in STATUSES.items()}
    for run in runs.values():
        assert run in look("show", run)
        assert look("log", run, "--verbose")
    succeed(rig, "prune", *(run for name, run in runs.items() if name != "queued"))
    assert [row["run"] for row in json.loads(look("list", "--json"))] == [runs["queued"]]
    assert not list((rig.home / "signoff/state").glob("forks/*"))


def test_a_done_run_shows_its_turns_and_goes_back_to_each(rig, open_run):
    run = open_run("done")
    assert shown(run) == ("done", 2, ["notes.txt", "slug.py"])
    assert "copes with extra spaces" in look("show", run)
    assert "echo draft > notes.txt" in look("log", run, "--verbose")
    assert added_lines(run, "--turn", "2") == MENDED.splitlines()[1:]
    succeed(rig, "undo", run, "--to", "1")
    assert changes(rig) == NOTES
    succeed(rig, "undo", run)
    assert rig.git("status", "--porcelain") == ""


def test_an_undone_run_can_be_redone(rig, open_run):
    run = open_run("undone")
    assert (shown(run), changes(rig)) == (("done", 1, ["notes.txt", "slug.py"]), {})
    succeed(rig, "undo", run, "--to", "end")
    assert changes(rig) == NOTES | {"slug.py": MENDED}


@pytest.mark.parametrize(
    ("status", "turns"),
    [
        ("failed", 1),
        ("cancelled", 0),
        ("stalled", 5),
        pytest.param("unverified", 3, marks=pytest.mark.thorough),
        pytest.param("exhausted", 1, marks=pytest.mark.thorough),
    ],
)
def test_a_stopped_run_resumes_with_its_work_and_is_undone_as_a_whole(rig, open_run, status, turns):
    run = open_run(status)
    assert (shown(run), added_lines(run)) == ((status, turns, ["notes.txt"]), ["draft"])
    rig.agent(f"grep -q draft notes.txt && {MEND}")
    result = rig.signoff("resume", run, "--max-turns", "9", "--json").ended("done", turns=turns + 1)
    assert (result["changed"], changes(rig)) == (["notes.txt", "slug.py"], NOTES | {"slug.py": MENDED})
    succeed(rig, "undo", run)
    assert changes(rig) == {}


def test_a_stopped_run_is_undone_and_spares_the_users_later_work(rig, open_run):
    run = open_run("failed")
    rig.write({"mine.txt": "mine"})
    succeed(rig, "undo", run)
    assert changes(rig) == {"mine.txt": "mine"}


def test_a_killed_turn_is_undone_though_it_has_no_checkpoint(rig, open_run):
    run = open_run("interrupted")
    assert (shown(run)[0], added_lines(run), changes(rig)) == ("interrupted", [], NOTES)
    succeed(rig, "undo", run)
    assert changes(rig) == {}


def test_a_killed_turn_counts_as_the_runs_work_after_a_resume(rig, open_run):
    run = open_run("interrupted")
    rig.agent(MEND)
    assert rig.signoff("resume", run, "--json").ended("done")["changed"] == ["notes.txt", "slug.py"]
    assert changes(rig) == NOTES | {"slug.py": MENDED}


def test_a_proposed_change_to_a_test_is_shown_and_approved(rig, open_run):
    run = open_run("blocked")
    assert '+    assert slug("  Hello   World ") == "hello_world"' in look("show", run)
    rig.signoff("approve", run, "--json").ended("done", turns=1)
    assert changes(rig) == {"slug.py": UNDERSCORED, "tests/test_slug.py": PROPOSED_TESTS}
    succeed(rig, "undo", run)
    assert changes(rig) == {}


def test_a_queued_run_is_carried_out_by_a_worker(rig, open_run):
    run = open_run("queued")
    assert shown(run) == ("queued", 0, [])
    rig.agent(MEND)
    succeed(rig, "worker", "--until-idle")
    assert (shown(run), changes(rig)) == (("done", 1, ["slug.py"]), {"slug.py": MENDED})


def test_a_verification_shows_its_change_and_undoes_nothing(rig, open_run):
    run = open_run("verify")
    assert (shown(run), added_lines(run)) == (("unverified", 0, ["notes.txt"]), ["draft"])
    assert (rig.signoff("undo", run).code, changes(rig)) == (2, NOTES)


def test_a_swarms_children_are_applied_and_taken_back(rig, runs, open_run):
    run, before = open_run("swarm"), {"slug.py": MENDED, "applied.txt": "applied\n"}
    children = json.loads(look("show", run, "--json"))["children"]
    assert ([child["label"] for child in children if child["adopted"]], changes(rig)) == (["mend"], before)
    assert added_lines(runs["swarm/kept"]) == ["kept"]
    said = succeed(rig, "apply", runs["swarm/kept"])
    assert changes(rig) == before | {"kept.txt": "kept\n"}
    succeed(rig, *re.search(r"signoff (undo \w+(?: --to \w+)?)", said)[1].split())
    assert changes(rig) == before
    succeed(rig, "undo", run)
    assert changes(rig) == {}


def test_a_swarm_is_approved_and_its_workers_go_on(rig, open_run):
    run = open_run("swarm")
    rig.agent(lambda request: Words("Finished.") if request.results else Command("true"))
    rig.signoff("approve", run, "--json").ended("done")
    from_workers = {"applied.txt": "applied\n", "kept.txt": "kept\n", "deploy.key": "risky\n"}
    assert changes(rig) == from_workers | {"slug.py": MENDED}


def test_an_evolution_is_applied_from_its_fork(rig, open_run):
    run = open_run("evolve")
    assert (shown(run), added_lines(run)) == (("exhausted", 1, ["notes.txt"]), ["draft"])
    assert changes(rig) == {"build/table.txt": "built\n"}
    succeed(rig, "apply", run)
    assert (rig.git("status", "--porcelain"), rig.read("slug.py")) == ("?? notes.txt\n", BROKEN)


def test_an_evolution_resumes_with_its_repository_and_its_ignored_folder(rig, open_run):
    """Its check needs both."""
    run = open_run("evolve")
    rig.agent(f"grep -q draft notes.txt && {MEND}")
    rig.signoff("resume", run, "--max-turns", "2", "--json").ended("done", turns=2)
    assert changes(rig) == NOTES | {"slug.py": MENDED, "build/table.txt": "built\n"}
    succeed(rig, "undo", run)
    assert changes(rig) == {"build/table.txt": "built\n"}
