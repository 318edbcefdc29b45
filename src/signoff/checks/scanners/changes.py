"""What differs between a folder and a commit. `git diff` would rewrite the user's index and run their filters."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from signoff.checks.scanners.kinds import is_python, is_scanned
from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.workspace.git import ask_repository, run_git, split_paths
from signoff.workspace.ignore import freeze_rules
from signoff.workspace.scan import Scanner

# In a partial clone, git would fetch what is missing into .git.
_READ_ONLY = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}


@dataclass(frozen=True)
class Changes:
    before: dict[str, bytes]
    after: dict[str, bytes]
    context: dict[str, bytes]


def find_changes(
    home: Home, root: Path, paths: Sequence[Path] = (), base: str | None = None, *, everything: bool = False
) -> Changes:
    """The changes since `base` or HEAD. With `everything`, or with no commit to go by, every file counts as added."""
    if not root.is_dir():
        problem = "is not a folder" if root.exists() else "does not exist"
        raise InputError(f"The workspace {root} {problem}.")
    if base is not None and everything:
        raise InputError("--all compares with nothing, so it cannot go with --base.")
    root = root.resolve()
    chosen = [_within(root, path) for path in paths] or [Path()]
    tree = None if everything else _tree(root, base)
    old, submodules = _committed(root, tree) if tree else ({}, ())
    now = {path: data for path, data in _present(home, root).items() if not path.startswith(submodules)}
    changed = (path for path, data in now.items() if path not in old or _lf(old[path]) != _lf(data))
    after = {path: now[path] for path in changed if any(Path(path).is_relative_to(one) for one in chosen)}
    # A file that is gone may have been renamed, and then its findings are not new.
    before = {path: data for path, data in old.items() if path in after or path not in now}
    return Changes(before, after, {path: data for path, data in now.items() if is_python(path) and path not in after})


def _within(root: Path, path: Path) -> Path:
    real = Path(os.path.realpath(root / path))
    if not real.is_relative_to(root):
        raise InputError(f"{path} is outside of {root}. Name its project with -C.")
    if not real.exists():
        raise InputError(f"{path} does not exist in {root}.")
    return real.relative_to(root)


def _tree(root: Path, base: str | None) -> str | None:
    name = "HEAD" if base is None else base
    found = ask_repository(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{tree}}").strip()
    if base is not None and not found.isalnum():
        raise InputError(f"--base names {base}, which is no commit of a git repository in {root}.")
    return found.decode() or None


def _committed(root: Path, tree: str) -> tuple[dict[str, bytes], tuple[str, ...]]:
    """The files below `root`, and the folders of submodules, whose files belong to another history."""
    blobs, submodules = {}, []
    for entry in split_paths(run_git("ls-tree", "-r", "-z", tree, cwd=root, env=_READ_ONLY)):
        details, _, path = entry.partition("\t")
        mode, kind, name = details.split()
        if kind == "commit":
            submodules.append(f"{path}/")
        elif mode.startswith("100") and is_scanned(path):
            blobs[path] = name
    names = "".join(f"{name}\n" for name in blobs.values()).encode()
    stream, files = io.BytesIO(run_git("cat-file", "--batch", cwd=root, env=_READ_ONLY, stdin=names)), {}
    for path in blobs:
        if (size := stream.readline().split()[-1]).isdigit():
            files[path] = stream.read(int(size) + 1)[:-1]
    return files, tuple(submodules)


def _present(home: Home, root: Path) -> dict[str, bytes]:
    listing = Scanner(root, freeze_rules(root), skip=home.folders).scan()
    try:
        files = (path for path in sorted(listing.files) if is_scanned(path) and not (root / path).is_symlink())
        return {path: (root / path).read_bytes() for path in files}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _lf(data: bytes) -> bytes:
    """The data with Unix line ends, since git may have changed them on checkout."""
    return data.replace(b"\r\n", b"\n")
