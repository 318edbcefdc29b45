"""`run --detach`, `wait` and `worker`."""

import json
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest
from rig import MEND, MENDED, PROJECT, finish, protocol, wait_until

from signoff.providers.scripted.scratch_home import write_files
from signoff.providers.scripted.script import Command, Words


def statuses(rig):
    with closing(sqlite3.connect(rig.home / "signoff/state/log.sqlite")) as log:
        return [status for (status,) in log.execute("SELECT status FROM runs ORDER BY started_at")]


def start_worker(rig, *flags):
    worker = rig.spawn("worker", *flags)
    assert "Waiting for queued runs" in worker.stderr.readline()
    return worker


def test_a_detached_run_starts_a_worker_which_leaves_when_it_is_idle(rig):
    rig.agent(MEND)
    run = rig.signoff("run", rig.protocol, "-C", rig.project, "--engine", "codex", "--detach").out.strip()
    assert rig.signoff("wait", run, "--json").ended("done", turns=1)["changed"] == ["slug.py"]
    wait_until(lambda: not any((rig.home / "signoff/state/workers").iterdir()))


@pytest.mark.thorough
def test_a_queued_run_has_its_submitters_variables_and_only_the_same_secrets(rig):
    rig.env |= {"OTHER_TOKEN": "w", "SERVICE_TOKEN": "made-up-token-shared", "DATABASE": "postgres://a:made-up@prod/x"}
    start_worker(rig)
    del rig.env["OTHER_TOKEN"]
    write_files(rig.root, {"bin/own-tool": "#!/bin/sh\ngrep -q split slug.py"})
    (rig.root / "bin/own-tool").chmod(0o755)
    rig.env |= {"PATH": f"{rig.root}/bin:{rig.env['PATH']}", "VIRTUAL_ENV": "/v", "SIGNOFF_MAX_TURNS": "1"}
    rig.env |= {"DATABASE": "postgres://me:made-up-2@db/x"}
    rig.env["SIGNOFF_PASS_ENV"] = "OTHER_TOKEN,SERVICE_TOKEN,DATABASE"
    rig.protocol.write_text(
        protocol('own-tool && test "$VIRTUAL_ENV$OTHER_TOKEN$DATABASE${SERVICE_TOKEN##*-}" = /vshared')
    )
    rig.agent(MEND)
    result = rig.signoff("wait", rig.run("--detach").json["run"], "--json").ended("done")
    assert "its worker lacks these that you had set: DATABASE." in json.dumps(result["findings"])
    stored = b"".join(file.read_bytes() for file in (rig.home / "signoff/state").glob("*.sqlite*"))
    assert b"made-up" not in stored
    rig.env["SIGNOFF_JUDGE_API_KEY"] = "made-up-other-key"
    assert (
        "SIGNOFF_JUDGE_API_KEY"
        in rig.signoff("wait", rig.run("--detach").json["run"], "--json").ended("failed")["reason"]
    )


@pytest.mark.thorough
def test_runs_take_turns_and_go_on_after_their_worker_or_their_own_process_is_killed(rig):
    def agent(request):
        if request.results:
            return Words("Done.")
        return Command(f'touch {signals}/"$(basename "$PWD")"; until test -e {signals}/go; do sleep 0.1; done; {MEND}')

    signals = rig.signals
    rig.agent(agent)
    rig.judge = lambda _: Words("[MET] 1 — yes\n[KEPT] R1 — yes\nDONE: yes")
    worker, first = start_worker(rig, "--max-parallel-jobs", "2"), rig.project
    folders = [first, first, rig.root / "second", rig.root / "third", rig.root / "fourth"]
    runs = []
    for rig.project in folders:
        rig.write(PROJECT)
        runs.append(rig.run("--detach", "--allow-no-change").json["run"])
    wait_until(lambda: (signals / first.name).exists() and (signals / "second").exists())
    assert statuses(rig) == ["running", "queued", "running", "queued", "queued"]
    assert "Cancelled" in rig.signoff("cancel", runs[4]).out

    (signals / first.name).unlink()
    [errand] = [child for child in psutil.Process(worker.pid).children() if runs[0] in child.cmdline()]
    errand.kill()
    wait_until((signals / first.name).exists)

    child_runs = psutil.Process(worker.pid).children(recursive=True)
    worker.kill()
    wait_until(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in child_runs))
    assert statuses(rig) == ["queued"] * 4 + ["cancelled"]

    (signals / "go").touch()
    worker = start_worker(rig)
    wait_until(lambda: statuses(rig) == ["done"] * 4 + ["cancelled"])
    assert [(folder / "slug.py").read_text() == MENDED for folder in folders] == [True] * 4 + [False]
    ended, started = rig.events(runs[0], "run_ended"), rig.events(runs[1], "dequeued")
    assert len(ended) == len(started) == 1
    assert ended[0]["at"] < started[0]["at"], "the runs of a folder keep their order"
    worker.send_signal(signal.SIGTERM)
    assert finish(worker).code == 0
