"""Turns a policy into a bubblewrap command line."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

from signoff.config.files import remove_folder
from signoff.workspace.sandbox import overlays
from signoff.workspace.sandbox.policy import Policy, created, runtime_folders, user_home
from signoff.workspace.sandbox.view import Overlay, View

Mounts = dict[Path, list[str] | Overlay]
"""By the path at which it is seen: bubblewrap's arguments for a mount, or an overlay."""

TMP = Path("/tmp")
_SOCKETS = Path("/run")
_MOST_IN_HOME = 300
"""Each entry of the home folder takes a mount, and bubblewrap slows with each."""
# Only a PID namespace that dies with its parent ends children that have left their process group.
_BASE = "--ro-bind / / --dev /dev --proc /proc --unshare-pid --die-with-parent --new-session --cap-drop ALL"
# A parent that dies while bubblewrap starts is not noticed. Then nobody reads the pipe, and this empty line fails.
_IF_HEARD = ("--", "/bin/sh", "-c", 'echo && exec "$@"', "sh")


@cache
def why_unusable() -> str | None:
    program = shutil.which("bwrap")
    if not program:
        return "bubblewrap is not installed"
    trial = subprocess.run([program, *_BASE.split(), "/bin/sh", "-c", ":"], capture_output=True, check=False)
    return (
        f"bubblewrap does not work here ({trial.stderr.decode(errors='replace').strip()})" if trial.returncode else None
    )


@cache
def overlay_method(folder: Path) -> overlays.Method | None:
    """How overlays with their upper layer in `folder` can be mounted. They need Linux 5.11 and a fit filesystem."""
    folder.mkdir(parents=True, exist_ok=True)
    for method in overlays.METHODS:
        trial = Path(mkdtemp(prefix="trial-", dir=folder))
        [lower] = created([trial / "lower"])
        overlay = Overlay.over((lower,), trial, "trial")
        mount = overlays.arguments(method, overlay, lower)
        words = [*overlays.launcher(method, _program(), [overlay]), *_BASE.split(), *mount, "touch", f"{lower}/file"]
        works = shutil.which(words[0]) and not subprocess.run(words, capture_output=True, check=False).returncode
        remove_folder(trial)
        if works and overlays.is_dependable(method):
            return method
    return None


def command(policy: Policy, env: Mapping[str, str], method: overlays.Method | None) -> list[str]:
    mounts = _mounts(policy, env)
    used = [mount for mount in mounts.values() if isinstance(mount, Overlay)]
    words = ["--unshare-net"] if policy.offline else []
    for path in sorted(mounts, key=lambda path: len(path.parts)):
        if isinstance(mount := mounts[path], Overlay):
            assert method
            words += overlays.arguments(method, mount, path)
            if policy.frozen and path.is_relative_to(policy.workspace):
                words += ["--remount-ro", str(path)]
        else:
            words += mount
    start = overlays.launcher(method, _program(), used) if method and used else [_program()]
    return [*start, *_BASE.split(), *words, "--chdir", str(policy.workspace), *_IF_HEARD]


def _program() -> str:
    return shutil.which("bwrap") or "bwrap"


def _mounts(policy: Policy, env: Mapping[str, str]) -> Mounts:
    """For one path the last rule wins. Otherwise the deeper one does, since it is mounted later."""
    mounts: Mounts = {}
    if policy.offline and _SOCKETS.is_dir():
        mounts[_SOCKETS] = ["--tmpfs", str(_SOCKETS)]
    for path in _in_covered_folders(policy, env):
        mounts |= _bind("--ro-bind", path, policy)
    mounts |= _home_with_room(policy, env)
    for path, source in policy.replaced.items():
        if isinstance(source, Overlay):
            mounts[path] = source
        elif created([source]):
            mounts[path] = ["--bind", str(source), str(path)]
    for path in policy.writable:
        mounts |= _bind("--bind", path, policy)
    mounts |= _bind("--ro-bind" if policy.frozen else "--bind", policy.workspace, policy)
    if policy.view:
        mounts |= _large_folders(policy.workspace, policy.view)
    for path in policy.read_only:
        mounts |= _read_only(path, mounts.get(path), policy)
    shown = policy.view.read_only if policy.view else {}
    for path, source in shown.items():
        if source.exists():
            mounts[path] = ["--ro-bind", str(source), str(path)]
    for file in policy.stand_ins:
        folder = file.parent.resolve()
        if folder in mounts and (real := policy.behind(folder)).is_dir() and not (real / file.name).exists():
            mounts[folder] = _with_stand_in(folder, real, file.name)
    mounts |= _covers(policy)
    mounts.setdefault(TMP, ["--bind", str(policy.temp), str(TMP)])
    return mounts


def _home_with_room(policy: Policy, env: Mapping[str, str]) -> Mounts:
    """Test tools such as nyc make folders in the home folder. They can, until they end; what is there is read-only."""
    home = user_home(env).resolve()
    is_open = any(map(home.is_relative_to, policy.writable)) or home == home.parent
    entries = os.listdir(home) if not is_open and os.access(home, os.R_OK) and home.is_dir() else None
    if entries is None or len(entries) > _MOST_IN_HOME:
        return {}
    mounts: Mounts = {home: ["--tmpfs", str(home)]}
    for path in (home / name for name in entries):
        if os.path.islink(path):
            mounts[path] = ["--symlink", os.readlink(path), str(path)]
        elif os.path.exists(path):
            mounts[path] = ["--ro-bind-try", str(path), str(path)]
    return mounts


def _covers(policy: Policy) -> Mounts:
    """A hidden file looks empty. /dev/null would not do, since a device that is mounted this way cannot be opened."""
    mounts: Mounts = {path: ["--ro-bind", str(copy), str(path)] for path, copy in policy.cleaned.items()}
    for path in (path.resolve() for path in (*policy.hidden, *policy.throwaway) if path.exists()):
        if path.is_dir():
            mounts[path] = ["--tmpfs", str(path)]
        else:
            (empty := policy.temp / ".empty").touch()
            mounts[path] = ["--ro-bind", str(empty), str(path)]
    return mounts


def _bind(option: str, path: Path, policy: Policy) -> Mounts:
    """Where the agent can write, it can plant a link, which must not open up what it points to."""
    source = policy.behind(path)
    if not source.exists():
        return {}
    real = source.resolve()
    if source != path:
        return {path: [option, str(source), str(path)]} if real == source else {}
    if real != path and policy.may_be_planted(path):
        return {}
    return {real: [option, str(real), str(real)]}


def _read_only(path: Path, mount: list[str] | Overlay | None, policy: Policy) -> Mounts:
    if isinstance(mount, Overlay) and mount.lowers[0].is_dir():
        return {path: ["--ro-bind", str(mount.lowers[0]), str(path)]}
    return _bind("--ro-bind", path, policy)


def _large_folders(workspace: Path, view: View) -> Mounts:
    """A folder is left out if the agent has moved the one above it, or has put a link in its place."""
    mounts: Mounts = {}
    sources: dict[str, Overlay | Path] = {**view.overlays, **view.shared}
    for name, source in sources.items():
        place = view.folder / name
        seen = workspace / name
        if place.is_dir() and place.resolve() == place:
            mounts[seen] = source if isinstance(source, Overlay) else ["--bind", str(source), str(seen)]
    return mounts


def _with_stand_in(folder: Path, source: Path, name: str) -> list[str]:
    words = ["--tmpfs", str(folder)]
    for entry in source.iterdir():
        if entry.is_symlink():
            words += ["--symlink", os.readlink(entry), str(folder / entry.name)]
        else:
            words += ["--ro-bind", str(entry), str(folder / entry.name)]
    return [*words, "--ro-bind", os.devnull, str(folder / name), "--remount-ro", str(folder)]


def _in_covered_folders(policy: Policy, env: Mapping[str, str]) -> Iterator[Path]:
    """A home, a toolchain or a project's neighbours may live in /tmp or the runtime folder, which we cover."""
    covered = [TMP, *runtime_folders()]
    if policy.offline:
        covered.append(_SOCKETS)
    named = [value for name, value in env.items() if name.endswith(("PATH", "_HOME", "_ENV", "_CONFIG", "_FILE"))]
    paths = [Path(entry) for value in named for entry in value.split(os.pathsep)]
    for path in (policy.workspace, user_home(env), *policy.wanted, *paths):
        for folder in covered:
            if folder in path.parents:
                top = folder / path.relative_to(folder).parts[0]
                if not any(top.is_relative_to(hidden) for hidden in policy.hidden if hidden not in covered):
                    yield top
