"""What the gate remembers about each session of an agent. No word of a prompt is kept, but for the tests it frees."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from signoff.config.files import peek, write_text
from signoff.config.home import Home
from signoff.workflows.gate.fingerprint import Fingerprint


@dataclass
class GateRecord:
    name: str
    """A digest of the session's id, so that it is safe as a file's name."""
    root: str = ""
    base: dict[str, Any] | None = None
    """The snapshot that the work is compared with, and its ignore rules. None if the session is not checked."""
    seen: str = ""
    """The tree of the files when they were last read."""
    fingerprint: Fingerprint | None = None
    """Of those same files."""
    is_open: bool = False
    """A prompt has been submitted, and no stop has passed since. Until one does, the base stays."""
    verdict_on: str = ""
    """The tree that a review has last failed to pass."""
    verdict_run: str = ""
    accepted: str = ""
    """The tree that the user has last accepted with no pass."""
    refusals: int = 0
    """Since the last prompt."""
    tests_may_change: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that the project may set, as they were before the agent could edit them."""
    settings_read: str = ""
    """The digest of the project's signoff.toml at that time."""
    settings_at_stop: str = ""
    """Its digest at the last stop, if no prompt has come since."""
    told: list[str] = field(default_factory=list)
    """What the user needs to hear only once."""

    @property
    def base_tree(self) -> str:
        return str(self.base["snapshot"]["tree"]) if self.base else ""

    def covers(self, cwd: Path) -> bool:
        """Whether a folder is part of the session's project. A worktree that lies inside that is another project."""
        root = Path(self.root)
        if not self.root or not cwd.is_relative_to(root):
            return False
        return not any((folder / ".git").exists() for folder in (cwd, *cwd.parents) if root in folder.parents)

    def is_up_to_date(self) -> bool:
        """Whether `seen` is known to be true still."""
        return bool(self.fingerprint and self.fingerprint.matches(Path(self.root)))

    def settings_now(self) -> str:
        """The digest of the project's signoff.toml, which git may well ignore."""
        return _digest(peek(Path(self.root, "signoff.toml")))

    def close(self) -> None:
        """Note that no work is left to pass."""
        self.is_open = False
        self.verdict_on = self.verdict_run = ""
        self.refusals = 0
        self.tests_may_change = []

    def is_news(self, text: str) -> bool:
        """It is true the first time only."""
        if text in self.told:
            return False
        self.told.append(text)
        return True


class GateRecords:
    def __init__(self, home: Home) -> None:
        self.folder = home.state / "gate"

    def of_session(self, session: str) -> GateRecord:
        name = _digest(session)
        return self._read(self.file(name)) or GateRecord(name)

    def all(self) -> list[GateRecord]:
        return [record for file in self.folder.glob("*.json") if (record := self._read(file))]

    def save(self, record: GateRecord) -> None:
        write_text(self.file(record.name), json.dumps(asdict(record)), private=True)

    def idle_seconds(self, record: GateRecord) -> float:
        return time.time() - self.file(record.name).stat().st_mtime

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def _read(self, file: Path) -> GateRecord | None:
        """A damaged record counts as none, and the user then hears that the work was not checked."""
        with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
            fields = json.loads(file.read_bytes())
            fingerprint = Fingerprint(**fields["fingerprint"]) if fields["fingerprint"] else None
            return GateRecord(**fields | {"fingerprint": fingerprint})
        return None


def _digest(text: str) -> str:
    """`core.text` has one too, but takes a tenth of a second to import."""
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:16]
