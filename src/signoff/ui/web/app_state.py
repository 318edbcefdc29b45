"""What the dashboard's pages share. It has one user, and so one current project."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signoff.config.files import read_text, write_text
from signoff.config.layers import legacy_workspace, load_settings
from signoff.config.settings import Settings
from signoff.core.errors import InputError
from signoff.store.log import RunRow, Store
from signoff.workspace.workspace import usable_root

_FRESH_FOR = 0.3


@dataclass(frozen=True)
class Refinement:
    """A model's proposal that the user accepted, and the sections that it replaced."""

    replaced: dict[str, str]
    proposed: dict[str, str]


@dataclass(frozen=True)
class Draft:
    """A protocol that is typed but not saved. It is kept here, so that a reload loses nothing."""

    sections: dict[str, str]
    on_disk: str
    """The file that it started from."""
    refinements: tuple[Refinement, ...] = ()


@dataclass(frozen=True)
class FieldEdit:
    before: Any
    value: Any


class AppState:
    def __init__(self, store: Store, folder: Path | None = None, banner: str = "") -> None:
        self.store = store
        self.home = store.home
        self.banner = banner
        self.drafts: dict[Path, Draft] = {}
        self.edits: dict[str, dict[str, FieldEdit]] = {}
        """What is typed but not saved, by form and by field."""
        self.evolution_draft = ""
        """The protocol that a model last drafted for an evolution."""
        self._file = self.home.state / "dashboard.json"
        self._runs: tuple[float, list[RunRow]] = (-_FRESH_FOR, [])
        self.root = usable_root(folder, self.home) if folder else self._likeliest_root()

    def _likeliest_root(self) -> Path | None:
        here = Path.cwd()
        is_project = any((here / name).exists() for name in ("protocol.md", ".git"))
        for folder in filter(
            None, [here if is_project else None, self.recall("folder"), legacy_workspace(self.home), here]
        ):
            with suppress(InputError):
                return usable_root(Path(folder), self.home)
        return None

    def open(self, folder: str) -> None:
        if not folder.strip() or "\0" in folder:
            raise InputError("Type the path of the project's folder.")
        self.root = usable_root(Path(folder.strip().strip("'\"")), self.home)
        self.remember("folder", str(self.root))

    def settings(self, root: Path | None) -> Settings:
        return load_settings(self.home, root, {})[0]

    def runs(self) -> list[RunRow]:
        """Without child runs. Every open page asks for these several times a second."""
        if time.monotonic() - self._runs[0] > _FRESH_FOR:
            self._runs = (time.monotonic(), [row for row in self.store.runs() if not row.parent])
        return self._runs[1]

    def is_busy(self, root: Path) -> bool:
        return any(row.status == "running" and Path(row.workspace) == root for row in self.store.runs_here())

    def require_idle(self, root: Path) -> None:
        if self.is_busy(root):
            raise InputError(
                "A run is active in this folder, and would take the file for its agent's work. Save later."
            )

    def recall(self, name: str) -> Any:
        return self._memory().get(name)

    def remember(self, name: str, value: object) -> None:
        write_text(self._file, json.dumps({**self._memory(), name: value}), private=True)

    def _memory(self) -> dict[str, Any]:
        try:
            return dict(json.loads(read_text(self._file)))
        except (InputError, ValueError, TypeError):
            return {}  # it holds only conveniences
