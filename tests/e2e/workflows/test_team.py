"""Runs on a git URL, and workers that share nothing but Postgres and that repository."""

import json
import re
from collections import Counter
from contextlib import suppress

import psutil
import psycopg
import pytest
from rig import BROKEN, MEND, MENDED, finish, protocol, wait_until
from servers import PASSWORD, postgres

from signoff.config.home import Home
from signoff.providers.scripted.scratch_home import scratch_environment
from signoff.providers.scripted.script import Command, Words
from signoff.supervisor.actions.submit import submit
from signoff.supervisor.prepare import prepare_run, read_protocol
from signoff.workflows.clone import prepare_clone


@pytest.fixture
def url(rig):
    rig.write({"protocol.md": protocol(), "old.txt": "old"})
    rig.commit()
    rig.git("clone", "-q", "--bare", ".", rig.root / "origin.git")
    return (rig.root / "origin.git").as_uri()


def in_origin(rig, *arguments):
    return rig.git("-C", rig.root / "origin.git", *arguments)


def test_a_run_on_a_git_url_ends_as_a_branch(rig, url):
    rig.agent(
        "mkdir build; echo split > build/it; ln -sf build/it slug.py",
        f"rm slug.py; {MEND}; rm old.txt; mkdir old.txt; echo x > old.txt/new; chmod +x slug.py; echo private > .env",
    )
    result = rig.signoff("run", "-C", url, "--engine", "codex", "--no-judge", "--json").ended("done", turns=2)
    assert "fails without the changes to what git ignores, which are not delivered: build" in rig.prompts[1]
    branch = result["published"]["where"]
    changes = in_origin(rig, "diff", "--summary", "HEAD", branch).splitlines()
    assert changes == [
        " delete mode 100644 old.txt",
        " create mode 100644 old.txt/new",
        " mode change 100644 => 100755 slug.py",
    ]
    assert (in_origin(rig, "show", f"{branch}:slug.py"), rig.read("slug.py")) == (MENDED, BROKEN)
    assert "+    return '-'.join" in rig.signoff("diff", result["run"]).out
    for wrong, cause in {f"{url}#none": "cannot be cloned", "https://me:made-up@127.0.0.1/a": "no password"}.items():
        refused = rig.signoff("run", "-C", wrong)
        assert (refused.code, cause in refused.err, "made-up" in refused.err) == (2, True, False)


class Machine:
    """A worker with a home of its own. It dies and pauses with all of its processes, as a machine does."""

    def __init__(self, rig, name):
        self.home, own = rig.root / name, rig.env
        rig.env = own | scratch_environment(self.home, rig.url, own["PATH"]) | {"SIGNOFF_HOME": str(self.home / "s")}
        self.worker = rig.spawn("worker", "--max-parallel-jobs", "1")
        rig.env, self.paused = own, []

    def pause(self):
        self.paused = [psutil.Process(self.worker.pid)]
        for process in self.paused:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
                self.paused += process.children()

    def signal(self, name):
        for process in self.paused:
            with suppress(psutil.NoSuchProcess):
                getattr(process, name)()


@pytest.mark.timeout(600)
@pytest.mark.thorough
def test_thirty_runs_end_exactly_once_though_one_worker_is_killed_and_one_paused(rig, url, home, monkeypatch):
    def agent(request):
        """The first two runs have a second turn, in which they wait for their machine's fate."""
        if request.results or "Take one turn" in request.text:
            return Words("Done.") if request.results else Command(MEND)
        if "was not signed off" not in request.prompt:
            return Command("echo first > turn")
        if "its edits are lost" in request.prompt:
            return Command(MEND)
        return Command(f"touch lost; until test -e {rig.root}/woken; do sleep 0.2; done; {MEND}")

    def queue(goal):
        flags = {"engine": "codex", "judge": False}

        def prepare(root):
            return prepare_run(ours, root, read_protocol(None, goal, ["grep -q split slug.py"], root), flags)

        return submit(prepare_clone(ours, url, prepare)).run

    def sql(query):
        return connection.execute(query).fetchall()

    rig.agent(agent)
    with postgres() as database, psycopg.connect(database, autocommit=True) as connection:
        on_end = f"echo $SIGNOFF_RUN $SIGNOFF_STATUS >> {rig.root}/ends"
        rig.env |= {"SIGNOFF_DATABASE_URL": database, "SIGNOFF_TAKEOVER_AFTER": "8s", "SIGNOFF_ON_END": on_end}
        monkeypatch.setenv("SIGNOFF_DATABASE_URL", database)
        machines, ours = [Machine(rig, name) for name in "abc"], Home.find()
        runs = [queue("Take two turns.") for _ in range(2)]
        wait_until(lambda: sum(any(one.home.glob("s/state/forks/*/clone/lost")) for one in machines) == 2)
        killed, paused = (one for one in machines if any(one.home.glob("s/state/forks/*/clone/lost")))
        try:
            killed.pause()
            killed.signal("kill")
            paused.pause()
            runs += [queue("Take one turn.")]
            wait_until(lambda: sql("SELECT count(*) FROM events WHERE kind = 'run_resumed'") == [(2,)])
        finally:
            (rig.root / "woken").touch()
            paused.signal("resume")
        for left in range(27, 0, -1):
            runs.append(queue(f"Take one turn, with {left} to go."))
        for ended in range(5, 31, 5):
            wait_until(lambda ended=ended: sql("SELECT count(*) FROM events WHERE kind = 'run_ended'")[0][0] >= ended)
        wait_until(lambda: len((rig.root / "ends").read_text().splitlines()) >= 30)
        for machine in machines:
            machine.worker.terminate()
        assert finish(paused.worker).err.count(": done") > 1, "the worker that woke takes new runs"

        assert {row["run"]: row["status"] for row in rig.signoff("list", "--json").json} == dict.fromkeys(runs, "done")
        assert sorted((rig.root / "ends").read_text().splitlines()) == sorted(f"{run} done" for run in runs)
        assert Counter(run for (run,) in sql("SELECT run FROM events WHERE kind = 'run_ended'")) == Counter(runs)
        assert in_origin(rig, "branch", "--list", "signoff/*").split() == sorted(f"signoff/{run}" for run in runs)
        for run in runs[:2]:
            assert in_origin(rig, "diff", "--name-only", "HEAD", f"signoff/{run}").split() == ["slug.py", "turn"]
            assert (
                len(
                    {
                        json.loads(data)["machine"]
                        for (data,) in sql(f"SELECT data FROM events WHERE kind = 'cloned' AND run = '{run}'")
                    }
                )
                == 2
            )
        assert re.findall(r"\+\+\+ b/(.*)", rig.signoff("diff", runs[0]).out) == ["slug.py", "turn"], (
            "from a fourth home"
        )
        assert PASSWORD not in str(sql("SELECT data FROM events UNION ALL SELECT data FROM submissions"))


@pytest.mark.parametrize(
    ("address", "code", "cause"),
    [
        ("mysql://me:made-up@127.0.0.1/a", 2, "must be like"),
        ("postgres://me:made-up@/a?host=/none", 1, "cannot be used"),
    ],
)
def test_a_wrong_database_is_named_without_its_password(rig, address, code, cause):
    rig.env["SIGNOFF_DATABASE_URL"] = address
    outcome = rig.signoff("list")
    assert (outcome.code, cause in outcome.err, "made-up" in outcome.err) == (code, True, False)
