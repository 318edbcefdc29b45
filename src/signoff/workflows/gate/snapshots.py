"""The gate's snapshots of one project. Each session keeps one, which is its base.

They have a store apart from that of the runs, which may be locked or pruned while a session goes on.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from signoff.config.files import remove_folder
from signoff.config.home import Home
from signoff.core.events import IgnoreRules, Snapshot
from signoff.supervisor.prepare import SavedBase
from signoff.workflows.gate.fingerprint import Fingerprint
from signoff.workflows.gate.records import GateRecord, GateRecords
from signoff.workspace.history import History
from signoff.workspace.ignore import CACHE_FOLDERS, freeze_rules
from signoff.workspace.workspace import Workspace

KEPT_SECONDS = 7 * 24 * 3600
_LEAST_SECONDS_BETWEEN_CLEANINGS = 3600


class GateSnapshots:
    def __init__(self, home: Home, root: Path) -> None:
        self._home = home
        self._root = root
        self._history = History(home, root / "signoff gate")  # the path only names the store

    def lock(self, purpose: str) -> FileLock:
        """A lock that the project's sessions share."""
        return FileLock(self._home.state / "locks" / f"{self._history.git.folder.name}-{purpose}")

    def base(self, record: GateRecord) -> SavedBase:
        assert record.base
        return SavedBase(self._history, Snapshot(**record.base["snapshot"]), IgnoreRules(**record.base["rules"]))

    def take_base(self, record: GateRecord) -> None:
        rules = freeze_rules(self._root)
        with self._keeping_only_the_base(record):
            snapshot = self._snapshot(record, rules)
            record.base = {"snapshot": snapshot.model_dump(), "rules": rules.model_dump()}
        record.close()

    def share_base(self, record: GateRecord, other: GateRecord) -> None:
        """Go on where another session has left off."""
        with self._keeping_only_the_base(record):
            record.base = other.base
            record.seen, record.fingerprint = other.seen, other.fingerprint
        record.verdict_on, record.verdict_run = other.verdict_on, other.verdict_run
        record.tests_may_change = other.tests_may_change

    def read_files(self, record: GateRecord) -> None:
        """Bring `seen` up to date. The base's ignore rules hold, so that a new one hides nothing."""
        with self._keeping_only_the_base(record):
            self._snapshot(record, self.base(record).rules)

    def forget(self, sessions: list[GateRecord]) -> None:
        """Delete the bases of these sessions, and all else that no base needs."""
        git = self._history.git
        owners = set(map(_owner, sessions))
        with self.lock("snapshots"):
            if owners.issuperset(ref.name for ref in git.folder.glob("refs/runs/*")):
                remove_folder(git.folder)
            else:
                git.forget(owners)

    @contextmanager
    def _keeping_only_the_base(self, record: GateRecord) -> Iterator[None]:
        git = self._history.git
        with self.lock("snapshots"):
            git.create(self._root)
            yield
            kept = self.base(record).snapshot.id
            git.keep(_owner(record), kept)
            for ref in (git.folder / "refs/runs" / _owner(record)).iterdir():
                if ref.name != kept:
                    ref.unlink()

    def _snapshot(self, record: GateRecord, rules: IgnoreRules) -> Snapshot:
        read_at = time.time_ns()
        try:
            workspace = Workspace(self._home, self._root, _owner(record), rules, self._history)
            snapshot = workspace.snapshot()
        finally:
            remove_folder(self._home.scratch(_owner(record)))
        own = (folder for folder in self._home.folders if folder.is_relative_to(self._root))
        ignored = [*workspace.scan.ignored_files, *workspace.scan.ignored_folders]
        ignored += [folder.relative_to(self._root).as_posix() for folder in own]
        # An agent that only runs the tests makes such folders, and that is no reason for a snapshot.
        walked = {folder.rpartition("/")[2] for folder in workspace.scan.folders}
        names = [name for name in (".git", *CACHE_FOLDERS) if name not in walked]
        record.seen = snapshot.tree
        record.fingerprint = Fingerprint.take(self._root, ignored, names, read_at)
        return snapshot


def forget_old_sessions(home: Home, current: GateRecord) -> None:
    """Delete the records that have been idle for a week, and the snapshots that no other needs."""
    records = GateRecords(home)
    marker = records.folder / "cleaned"
    with FileLock(f"{marker}.lock"):
        if marker.exists() and time.time() - marker.stat().st_mtime < _LEAST_SECONDS_BETWEEN_CLEANINGS:
            return
        marker.touch()
        others = [record for record in records.all() if record.name != current.name]
        old = [record for record in others if records.idle_seconds(record) > KEPT_SECONDS]
        for root in {record.root for record in (current, *old) if record.root}:
            GateSnapshots(home, Path(root)).forget([record for record in old if record.root == root])
        for record in old:
            records.file(record.name).unlink()


def _owner(record: GateRecord) -> str:
    return f"gate-{record.name}"
