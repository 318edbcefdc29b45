"""Tells that no file of a project has changed, from the files' sizes and times alone."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    """It is empty where the times prove nothing."""
    ignored_paths: list[str]
    ignored_names: list[str]

    @classmethod
    def take(cls, root: Path, paths: list[str], names: list[str], read_at_ns: int) -> "Fingerprint":
        """It stands for the files as they were at `read_at_ns`, and leaves out the ignored paths and names."""
        digest, newest = _walk(root, set(paths), names)
        # An edit in the same tick of the clock as the last one would leave the times as they are.
        tick = _TICK_NS if newest % 1_000_000_000 else _COARSE_TICK_NS
        return cls(digest if newest < read_at_ns - tick else "", paths, names)

    def matches(self, root: Path) -> bool:
        return bool(self.digest) and _walk(root, set(self.ignored_paths), self.ignored_names)[0] == self.digest


def _walk(root: Path, ignored_paths: Collection[str], ignored_names: Collection[str]) -> tuple[str, int]:
    """The digest, and the newest time at which a file or a folder has changed."""
    lines = []
    newest = 0
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        folder = os.path.join(root, prefix)
        try:
            newest = max(newest, os.stat(folder).st_mtime_ns)
            with os.scandir(folder) as entries:
                for entry in entries:
                    path = prefix + entry.name
                    if entry.name in ignored_names or path in ignored_paths:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(f"{path}/")
                        continue
                    status = entry.stat(follow_symlinks=False)
                    # On Windows, ctime is the time of creation.
                    changed_at = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns
                    newest = max(newest, changed_at)
                    lines.append(f"{path}\0{status.st_mode} {status.st_size} {status.st_mtime_ns} {changed_at}")
        except PermissionError:
            lines.append(f"{prefix}\0unreadable")
        except OSError:
            return "", newest
    return hashlib.sha256(os.fsencode("\0".join(sorted(lines)))).hexdigest(), newest
