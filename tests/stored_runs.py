"""Has a `signoff` program store runs in every status, and packs that store so that a test can unpack it anywhere.

    .venv/bin/python tests/stored_runs.py PROGRAM tests/stores/NAME.tar.xz

Each run has a project of its own, which is named after it. In the archive, the log is SQL text, a snapshot store is
named after its project, and placeholders stand for paths and for the model's address.
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from rig import BIN, MEND, NO, PROJECT, PYTEST, REPOSITORY, TESTS, YES, Rig, finish, protocol, put, wait_until

from signoff.core.text import digest
from signoff.providers.scripted.script import Command, HttpError, Tool, Words

UNDERSCORED = "def slug(title):\n    return '_'.join(title.lower().split())\n"
PROPOSED_TESTS = TESTS.replace("hello-world", "hello_world")
UMASK = 0o022
"""Snapshots hold modes as their difference from it, so a test must use the same."""
NOTE = "echo draft > notes.txt"
REFUSED = HttpError(401, "No such key.")


class Maker(Rig):
    """A rig for another program. Each of its `store_` methods makes one run, and returns its result."""

    def __init__(self, root, program):
        super().__init__(root)
        self.program = program

    def spawn(self, *arguments, cwd=None):
        return subprocess.Popen(
            [self.program, *map(str, arguments)], cwd=cwd or self.root, env=self.env, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        )  # fmt: skip

    def store_done(self):
        self.commit()
        self.agent(NOTE, MEND)
        return self.run().ended("done", turns=2)

    def store_undone(self):
        self.agent(f"{NOTE}; {MEND}")
        result = self.run().ended("done")
        assert self.signoff("undo", result["run"]).code == 0
        return result

    def store_failed(self):
        self.agent([NOTE, REFUSED])
        return self.run().ended("failed")

    def store_unverified(self):
        self.agent(NOTE)
        return self.run().ended("unverified")

    def store_blocked(self):
        self.protocol.write_text(protocol(PYTEST))
        change = f"{put('slug.py', UNDERSCORED)}; {put('tests/test_slug.py', PROPOSED_TESTS)}"
        self.agent([change, Words("BLOCKED: test_extra_spaces expects hyphens, and I have changed it.")])
        return self.run().ended("blocked")

    def store_stalled(self):
        self.judge = lambda _: Words(NO)
        self.agent(NOTE, lambda request: Tool(f"give_up_{len(request.results)}", {}))
        return self.run().ended("stalled")

    def store_exhausted(self):
        self.agent(NOTE)
        return self.run("--max-turns", "1").ended("exhausted")

    def store_cancelled(self):
        process = self._start_a_long_turn()
        process.terminate()
        return finish(process).ended("cancelled")

    def store_interrupted(self):
        process = self._start_a_long_turn()
        process.kill()
        finish(process)
        return self.signoff("show", "--json", cwd=self.project).json

    def _start_a_long_turn(self):
        is_waiting = []

        def agent(request):
            if not request.results:
                return Command(NOTE)
            is_waiting.append(True)
            return Command("sleep 600")

        self.agent(agent)
        process = self.start()
        wait_until(lambda: is_waiting)
        return process

    def store_verify(self):
        self.commit()
        self.write({"notes.txt": "draft\n"})
        return self.verify("--check", PYTEST).ended("unverified")

    def store_swarm(self):
        """One task is merged, one waits for approval, and two fail. One of those is applied."""
        steps = {
            "mend": [MEND, Words("Finished.")],
            "risky": ["echo risky > deploy.key", Words("Finished.")],
            "applied": ["echo applied > applied.txt", REFUSED],
            "kept": ["echo kept > kept.txt", REFUSED],
        }

        def agent(request):
            step = steps[re.search(r"Brief of (\w+)", request.text)[1]][len(request.results)]
            return Command(step) if isinstance(step, str) else step

        self.agent(agent)
        self.judge = lambda request: Words(NO if re.search(r"\+(applied|kept)", request.text) else YES)
        plan = self.root / "plan.json"
        plan.write_text(json.dumps([{"id": name, "title": name, "brief": f"Brief of {name}."} for name in steps]))
        result = self.run("--plan", plan, command="swarm").ended("blocked")
        [child] = [one["run"] for one in result["children"] if (one["label"], one["status"]) == ("applied", "failed")]
        assert self.signoff("apply", child).code == 0
        return result

    def store_evolve(self):
        self.write({"build/table.txt": "built\n"})
        self.commit()
        self.protocol.write_text(protocol("test -s build/table.txt && git log -1 && grep -q split slug.py"))
        self.agent(NOTE)
        flags = ("-C", self.project, "--engine", "codex", "--no-judge", "--no-scan", "--max-turns", "1", "--json")
        return self.signoff("evolve", "--protocol", self.protocol, *flags).ended("exhausted")

    def store_queued(self):
        workers = _state(self) / "workers"
        workers.mkdir(parents=True, exist_ok=True)
        with FileLock(workers / "busy"):  # it passes for a worker, so none is started
            return self.run("--detach").json


def make(program, archive):
    # Codex sets up none of its helper programs when its home is in /tmp.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as root, Maker(Path(root).resolve(), program) as maker:
        del maker.env["RUSTUP_HOME"]
        maker.env |= {"SIGNOFF_RESEARCH": "false", "PYTHONDONTWRITEBYTECODE": "1", "GIT_TEMPLATE_DIR": ""}
        os.umask(UMASK)
        runs = {}
        for name in [name.removeprefix("store_") for name in vars(Maker) if name.startswith("store_")]:
            maker.project = maker.root / "projects" / name
            maker.write(PROJECT)
            maker.judge = lambda _: Words(YES)
            maker.protocol.write_text(protocol())
            result = getattr(maker, f"store_{name}")()
            runs[name] = result["run"]
            runs |= {f"{name}/{child['label']}": child["run"] for child in result["children"]}
            print(name, result["run"], result["status"], flush=True)
        _pack(maker, runs, archive)


def _pack(maker, runs, archive):
    state, packed = _state(maker), maker.root / "packed"
    for folder in (maker.root / "projects", state / "runs", state / "forks"):
        shutil.copytree(folder, packed / folder.name, symlinks=True)
    for project in (maker.root / "projects").iterdir():
        if _snapshots(maker, project).exists():
            shutil.copytree(_snapshots(maker, project), packed / "snapshots" / project.name)
    with closing(sqlite3.connect(state / "log.sqlite")) as log:
        (packed / "log.sql").write_text("\n".join(log.iterdump()))
    (packed / "about.json").write_text(json.dumps({"runs": runs, "packed_at": time.time()}))
    for file in _texts(packed):
        text = file.read_text()
        for placeholder, value in _placeholders(maker).items():
            text = text.replace(value, placeholder)
        file.write_text(text)
    _refuse_traces(maker, packed)
    with tarfile.open(archive, "w:xz") as tar:
        tar.add(packed, ".", filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False))


def _refuse_traces(maker, packed):
    """The archive is published, so it must hold no path of this machine and no key."""
    contents = {file: file.read_bytes() for file in packed.rglob("*") if file.is_file()}
    for objects in packed.rglob("objects"):
        command = ["git", "--git-dir", objects.parent, "cat-file", "--batch-all-objects", "--batch"]
        if (objects.parent / "HEAD").exists():
            contents[objects] = subprocess.check_output(command, env=maker.env)
    folders = (maker.root, REPOSITORY, maker.program.parent.parent, sys.base_prefix + "/lib", f"{Path.home()}/")
    for trace in (*map(str, folders), maker.env["SIGNOFF_JUDGE_API_KEY"]):
        holders = [file for file, content in contents.items() if trace.encode() in content]
        assert not holders, f"{trace} is in {holders}"


def unpack(archive, rig):
    """Lays the store out in the rig's home, as if it had just been made there. Returns the runs' ids by name."""
    state, packed = _state(rig), rig.root / "packed"
    with tarfile.open(archive) as tar:
        tar.extraction_filter = getattr(tarfile, "tar_filter", None)  # Python 3.11.2 has no filters
        tar.extractall(packed)
    for file in _texts(packed):
        text = file.read_text()
        for placeholder, value in _placeholders(rig).items():
            text = text.replace(placeholder, value)
        file.write_text(text)
    (state / "snapshots").mkdir(parents=True)
    (packed / "projects").rename(rig.root / "projects")
    for name in ("runs", "forks"):
        (packed / name).rename(state / name)
    for snapshots in (packed / "snapshots").iterdir():
        snapshots.rename(_snapshots(rig, rig.root / "projects" / snapshots.name))
    about = json.loads((packed / "about.json").read_text())
    # Files that are newer than a killed run's last sign of life count as the user's, and unpacking has renewed all.
    # So that sign is renewed too, and the log's times with it, or the time between would count as spent.
    for sign_of_life in state.glob("runs/*/.alive"):
        sign_of_life.touch()
    with closing(sqlite3.connect(state / "log.sqlite", isolation_level=None)) as log:
        log.executescript("PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF")
        log.executescript((packed / "log.sql").read_text())
        for table, column in (("events", "at"), ("runs", "started_at"), ("submissions", "at")):
            log.execute(f"UPDATE {table} SET {column} = {column} + ?", [time.time() - about["packed_at"]])
    return about["runs"]


def _state(rig):
    return rig.home / "signoff/state"


def _snapshots(rig, project):
    return _state(rig) / "snapshots" / digest(os.path.normcase(project))


def _texts(packed):
    return [packed / "log.sql", *(file for file in packed.glob("runs/*/*") if file.is_file())]


def _placeholders(rig):
    """A value comes before any that it may contain."""
    return {"@PATH@": rig.env["PATH"], "@ROOT@": str(rig.root), "@VENV@": str(BIN.parent), "@MODEL@": rig.url}


if __name__ == "__main__":
    if len(sys.argv) != 3 or not shutil.which(sys.argv[1]):
        sys.exit(__doc__)
    make(Path(shutil.which(sys.argv[1])).absolute(), Path(sys.argv[2]))
