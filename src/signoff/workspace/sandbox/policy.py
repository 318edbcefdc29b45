"""What a confined process may write, and what it may not even read."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from signoff.config.home import Home
from signoff.workspace.sandbox.view import Overlay, View


@dataclass(frozen=True)
class Policy:
    """Everything that is not named here is readable, and nothing else is writable."""

    workspace: Path
    temp: Path
    """A private folder, which the process sees as /tmp where it can be mounted."""
    writable: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    """Exceptions within what is writable or hidden."""
    hidden: tuple[Path, ...] = ()
    throwaway: tuple[Path, ...] = ()
    """Folders within what is writable that seem empty, and keep nothing. That takes a mount."""
    cleaned: Mapping[Path, Path] = field(default_factory=dict)
    """Files in whose place another is shown, read-only."""
    wanted: tuple[Path, ...] = ()
    """Paths that must stay readable even if they are in the shared /tmp."""
    stand_ins: tuple[Path, ...] = ()
    """Files that a program insists on creating in a read-only folder. Inside, they seem to exist already."""
    frozen: bool = False
    """The workspace itself is read-only."""
    offline: bool = False
    """It has no network but, where that can be, a loopback of its own. The machine's services are out of reach."""
    view: View | None = None
    """What is seen at `workspace`, if that is not the folder itself."""
    replaced: Mapping[Path, Overlay | Path] = field(default_factory=dict)
    """Folders that can be written, while what is written goes elsewhere."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """They send a process to other folders, where those cannot be mounted in the place of the usual ones."""

    def may_be_planted(self, path: Path) -> bool:
        """Whether the path leads through a link in a folder that the process can write."""
        agents = {self.workspace, *self.writable}
        return any(part.is_symlink() and not agents.isdisjoint(part.parents) for part in (path, *path.parents))

    def behind(self, path: Path) -> Path:
        """The real place of what the process sees at `path`."""
        if not self.view or not path.is_relative_to(self.workspace):
            return path
        return self.view.find(path.relative_to(self.workspace).as_posix())

    def leaving_no_trace(self, layers: Path) -> "Policy":
        """Send what is written outside the workspace to overlays in `layers`, for the caller to remove."""
        replaced: dict[Path, Overlay | Path] = {}
        for number, (path, source) in enumerate(({path: path for path in self.writable} | {**self.replaced}).items()):
            lowers = source.folders if isinstance(source, Overlay) else (source,)
            if not path.is_relative_to(self.workspace):
                replaced[path] = Overlay.over(lowers, layers, str(number))
        return replace(self, writable=(), replaced=replaced)


def user_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def xdg_folder(env: Mapping[str, str], kind: str, default: str) -> Path:
    return Path(env.get(f"XDG_{kind}_HOME") or user_home(env) / default)


def created(folders: Iterable[Path]) -> list[Path]:
    made = []
    for folder in folders:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError:
            continue  # what we cannot write, the process could not either
        made.append(folder)
    return made


def private_paths(home: Home) -> list[Path]:
    """Our logs, snapshots and keys. The runtime folder holds the socket that leads to the keyring."""
    data = xdg_folder(os.environ, "DATA", ".local/share")
    return [*home.folders, home.legacy_settings_file, data / "keyrings", data / "python_keyring", *runtime_folders()]


def runtime_folders() -> list[Path]:
    return [Path(folder)] if (folder := os.environ.get("XDG_RUNTIME_DIR")) else []
