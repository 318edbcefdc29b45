"""What a confined process sees in the workspace's place."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os.path import lexists
from pathlib import Path, PurePosixPath

from signoff.core.text import digest


@dataclass(frozen=True)
class Overlay:
    """Folders that are seen as one. Every write goes to `upper`, and the others stay as they are."""

    lowers: tuple[Path, ...]
    """The lowest comes first."""
    upper: Path
    work: Path
    """The kernel's own folder, on the same filesystem as `upper`."""

    @classmethod
    def over(cls, lowers: tuple[Path, ...], layers: Path, name: str) -> "Overlay":
        """An overlay whose writes go to `name` in the folder `layers`."""
        return cls(lowers, written_in(layers) / name, layers / "work" / digest(name))

    @property
    def folders(self) -> tuple[Path, ...]:
        return (*self.lowers, self.upper)


def written_in(layers: Path) -> Path:
    """The folder that holds what was written to all overlays of `layers`, each under its name."""
    return layers / "upper"


@dataclass(frozen=True)
class View:
    """A folder, and what is mounted in it. Names are relative to the workspace."""

    folder: Path
    overlays: Mapping[str, Overlay] = field(default_factory=dict)
    shared: Mapping[str, Path] = field(default_factory=dict)
    """Folders from elsewhere that can be written."""
    read_only: Mapping[Path, Path] = field(default_factory=dict)
    """By the absolute path at which each is seen, since a repository can lie outside the workspace."""

    @property
    def roots(self) -> list[Path]:
        """The folders in which a file that was just written can be found under its name."""
        places = {name: overlay.upper for name, overlay in self.overlays.items()} | dict(self.shared)
        return [self.folder, *{place.parents[name.count("/")] for name, place in places.items()}]

    def with_writes_in(self, layers: Path) -> "View":
        """The same files, with a new layer on each overlay."""
        overlays = {name: Overlay.over(overlay.folders, layers, name) for name, overlay in self.overlays.items()}
        return replace(self, overlays=overlays)

    def find(self, name: str) -> Path:
        """Where the file is that a process sees under this name."""
        path = PurePosixPath(name)
        for folder in (path, *path.parents):
            if overlay := self.overlays.get(folder.as_posix()):
                places = [layer / path.relative_to(folder) for layer in reversed(overlay.folders)]
                return next(filter(lexists, places), places[0])
        return self.folder / name
