"""Writes a run's log and snapshots in this process, with no engine, for tests of what is done with a result."""

import shutil
import subprocess

from signoff.config.settings import Settings
from signoff.core import events as e
from signoff.core.findings import TargetStatus
from signoff.core.protocol.model import Protocol, Target
from signoff.core.redact import Redactor
from signoff.providers.scripted.scratch_home import write_files
from signoff.supervisor.reports.whereabouts import locate
from signoff.workspace.ignore import freeze_rules
from signoff.workspace.workspace import Workspace

ONE_TARGET = Protocol(targets=(Target(text="It works.", check="true"),))


def git(root, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    env = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_GLOBAL": "/dev/null"}
    command = [shutil.which("git"), *identity, *arguments]
    return subprocess.run(command, cwd=root, env=env, check=True, capture_output=True, text=True).stdout


def committed_project(root, files):
    write_files(root, files)
    git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "A commit")
    return root


class LoggedRun:
    def __init__(self, store, root, protocol=ONE_TARGET, *, in_place=False, settings=None, **start):
        self.store, self.root, self.in_place = store, root, in_place
        self.settings = Settings(**settings or {})
        started = e.RunStarted(
            brief=protocol, workspace=str(root), limits=self.settings.limits, settings=self.settings.stored(), **start
        )
        self.id = store.create(started, Redactor()).run
        rules = freeze_rules(root)
        self.folder = Workspace(store.home, root, self.id, rules)
        self.record(e.WorkspaceOpened(snapshot=self.folder.snapshot(), rules=rules, on_copy=not in_place))

    @property
    def state(self):
        return self.store.state(self.id)

    @property
    def row(self):
        return self.store.find(self.id)

    @property
    def where(self):
        return locate(self.store, self.row, self.state)

    def record(self, *events):
        log = self.store.open(self.id, Redactor())
        for event in events:
            log.record(event)

    def turn(self, files, states=("unmet",), **review):
        """A turn that writes these files, and deletes those with None. `states` are those of the targets after it."""
        state, history = self.state, self.folder.history
        work, number = state.work, state.progress.turns + 1
        contents = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
        edits = {path: None if data is None else history.store(data) for path, data in contents.items()}
        snapshot = history.edited(self.id, work.latest, edits)
        if self.in_place:
            self.folder.apply(edits)
        differing = {change.path for change in history.changes(work.start, snapshot)}
        targets = tuple(
            TargetStatus(text=target.text, state=how, evidence="the check says so")
            for target, how in zip(state.protocol.targets, states, strict=True)
        )
        results = tuple(
            e.CommandResult(command=one, exit_code=1, output="", seconds=0) for one in state.protocol.commands
        )
        self.record(
            e.BaselineTaken(results=results),
            e.TurnStarted(phase="build", number=number, prompt=""),
            e.TurnEnded(outcome="completed"),
            *(e.CommandRan(result=result) for result in results),
            e.Checkpointed(
                snapshot=snapshot,
                touched=tuple(files),
                now_differ=tuple(differing),
                differ_no_more=tuple(work.differing - differing),
            ),
            e.Reviewed(
                **{"turn": number, "claimed": True, "targets": targets}
                | {"findings": (), "objections": ("a target is unmet",) * ("unmet" in states)}
                | review
            ),
        )
        return self

    def end(self, status, reason="It has ended."):
        self.record(e.RunEnded(status=status, reason=reason))
        return self

    def sign_off(self, reason="Every target holds."):
        """Ends the run as done, and writes its work to the folder as a sign-off does."""
        work, history = self.state.work, self.folder.history
        if not self.in_place:
            folder = Workspace(self.store.home, self.root, self.id, work.rules)
            before = folder.snapshot()
            edits = {change.path: change.new for change in history.changes(before, work.latest)}
            folder.apply(edits)
            self.record(
                e.Applied(before=before, after=folder.snapshot(), paths=(*edits,), holds=work.latest, at_sign_off=True)
            )
        return self.end("done", reason)

    def resume(self):
        self.record(e.RunResumed(limits=self.settings.limits, settings=self.settings.stored()))
        return self
