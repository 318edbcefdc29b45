"""A disk that fills at different moments. It is a small tmpfs, which only the test's own processes see."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from rig import BIN, MEND, REPOSITORY, YES, Outcome, protocol

from signoff.config.home import Home
from signoff.core.events import AgentSaid, RunEnded, RunStarted
from signoff.core.limits import Limits
from signoff.core.protocol.model import protocol_from_goal
from signoff.core.redact import Redactor
from signoff.providers.scripted.script import Words
from signoff.store.log import Store

MEGABYTE = 1 << 20
# Runs each line of its input as a command, and answers with a line.
SHELL = """
import json, subprocess, sys
for line in sys.stdin:
    done = subprocess.run(json.loads(line), shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
"""


class Disk:
    """Holds Signoff's folder and a copy of the project, for the commands that go through it."""

    def __init__(self, rig, process, folder):
        self.rig, self.process, self.folder = rig, process, folder
        self.project, self.state = folder / "project", folder / "signoff/state"
        self.fill = f"cat /dev/zero >> {folder}/filler"

    def shell(self, command):
        print(json.dumps(command), file=self.process.stdin, flush=True)
        outcome = Outcome(*json.loads(self.process.stdout.readline()))
        assert "Traceback" not in outcome.err
        assert "a bug of its own" not in outcome.err
        return outcome

    def signoff(self, *arguments):
        return self.shell(shlex.join(map(str, [BIN / "signoff", *arguments])))

    def run(self, *flags):
        return self.signoff("run", self.rig.protocol, "-C", self.project, "--engine=codex", "--json", *flags)

    def report(self, run):
        return self.shell(f"cat {self.state}/runs/{run}/report.md").out

    def free(self):
        return int(self.shell(f"df -B1 --output=avail {self.folder}").out.split()[1])


@pytest.fixture
def disk(rig):
    folder = rig.root / "disk"
    folder.mkdir()
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", str(24 * MEGABYTE), "--tmpfs", folder]
    with subprocess.Popen(
        [*small_disk, sys.executable, "-c", SHELL], env=rig.env | {"SIGNOFF_HOME": str(folder / "signoff")},
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
    ) as process:  # fmt: skip
        made = Disk(rig, process, folder)
        assert made.free() == 24 * MEGABYTE, "nothing may fill a real disk"
        made.shell(shlex.join(["cp", "-r", str(rig.project), str(made.project)]))
        yield made


@pytest.mark.parametrize("by", ["agent", "check"])
@pytest.mark.thorough("check")
def test_the_run_fails_with_its_report_and_prune_makes_room(rig, disk, by):
    # Noise, so that a checkpoint of it needs as much room again. It is bounded in case it lands on another disk.
    fill = "head -c 30000000 /dev/urandom > noise.bin"
    if by == "agent":
        rig.agent(f"{MEND}; {fill}")
    else:
        rig.agent(MEND)
        rig.protocol.write_text(protocol(f"grep -q split slug.py && {fill}"))
    result = disk.run("--no-judge").ended("failed")
    run = result["run"]
    assert "is full" in result["reason"]
    assert disk.report(run).startswith(f"# Run {run}: failed\n\nThe disk that holds")

    disk.shell(disk.fill)
    assert disk.free() == 0
    assert [row["status"] for row in disk.signoff("list", "--json").json] == ["failed"]
    assert "is full" in disk.signoff("show", run).out
    assert disk.signoff("prune", run).code == 0
    assert (disk.signoff("list", "--json").json, disk.free() > 0) == ([], True)


def test_a_run_that_finds_the_disk_full_says_so_and_asks_no_model(rig, disk):
    disk.shell(disk.fill)
    refused = disk.run("--no-judge")
    assert (refused.code, "full" in refused.err) == (1, True), refused.err
    disk.shell(f"truncate --size=-{MEGABYTE} {disk.folder}/filler")
    run = disk.run("--no-judge").ended("failed", turns=0)["run"]
    assert ("is full" in disk.report(run), rig.requests) == (True, [])


@pytest.mark.thorough
def test_a_disk_that_fills_during_the_last_verdict_has_room_for_the_ending(rig, disk):
    def judge(_request):
        # The disk's own shell is busy with the run, so the filling is done from outside.
        [inside] = psutil.Process(disk.process.pid).children()
        filler = f"/proc/{inside.pid}/root{disk.folder}/filler"
        subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=4096", "count=8000"], capture_output=True)
        return Words(YES)

    rig.agent(MEND)
    rig.judge = judge
    run = disk.run("--judge-url", rig.url, "--judge-model", "judge").ended("failed")["run"]
    assert "is full" in disk.report(run)
    assert disk.signoff("show", run, "--json").json["status"] == "failed"
    disk.shell(f"rm {disk.folder}/filler")
    rig.judge = lambda _: Words(YES)
    disk.signoff("resume", run, "--json").ended("done", turns=1)


@pytest.mark.thorough
def test_prune_deletes_a_long_log_from_a_full_disk_and_keeps_the_other_runs(rig, disk):
    rig.agent(MEND)
    kept = disk.run("--no-judge").ended("done")["run"]
    script = f"from test_full_disk import *; print(store_a_long_run({str(disk.project)!r}))"
    folders = shlex.quote(f"{REPOSITORY / 'tests'}:{Path(__file__).parent}")
    long = disk.shell(f"PYTHONPATH={folders} python -c {shlex.quote(script)}").out.strip()
    # The last process to close the log deletes the files beside it, for which there is then no room.
    close = "import sqlite3; log = sqlite3.connect('log.sqlite'); log.execute('PRAGMA table_list'); log.close()"
    disk.shell(f"cd {disk.state}; python -c {shlex.quote(close)}; {disk.fill}")
    assert disk.shell(f"test -e {disk.state}/log.sqlite-shm").code == 1
    assert disk.signoff("show", kept, "--json").json["status"] == "done"
    disk.shell(disk.fill)
    pruned = disk.signoff("prune", long)
    assert pruned.code == 0, pruned.err
    assert disk.free() > 5 * MEGABYTE
    assert [row["run"] for row in disk.signoff("list", "--json").json] == [kept]
    assert "+    return '-'.join" in disk.signoff("diff", kept).out


def store_a_long_run(workspace):
    started = RunStarted(brief=protocol_from_goal("Talk.", []), workspace=workspace, limits=Limits())
    log = Store(Home.find()).create(started, Redactor())
    for _ in range(2000):
        log.record(AgentSaid(text="word " * 600))
    log.record(RunEnded(status="stalled", reason="It only talked."))
    return log.run


def test_a_user_who_is_not_root_can_remove_what_an_overlay_leaves(tmp_path):
    script = """
import os, stat, sys
from pathlib import Path
from signoff.config.files import remove_folder

os.makedirs("fork/work/work/deeper")
os.mkdir("outside", 0o500)
os.symlink("../../../outside", "fork/work/work/link")
Path("shared").touch(0o400)
os.link("shared", "fork/work/work/shared")
os.mknod("fork/work/work/deeper/whiteout", stat.S_IFCHR, 0)
for folder in ("fork/work/work/deeper", "fork/work/work", "fork/work", "fork"):
    os.chmod(folder, 0)
assert not os.access("fork", os.R_OK), "modes must bind this user"
remove_folder(Path("fork"))
"""
    as_a_user = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--uid", "1000", "--cap-drop", "ALL"]
    subprocess.run([*as_a_user, sys.executable, "-c", script], cwd=tmp_path, env={}, check=True)
    assert {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {
        "outside": 0o500,
        "shared": 0o400,
    }
