"""Lets a confined process use the user's package caches, and keeps what it writes there to itself."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from signoff.workspace.sandbox.overlays import can_be_a_lower
from signoff.workspace.sandbox.policy import Policy, created, user_home, xdg_folder
from signoff.workspace.sandbox.process import Sandbox
from signoff.workspace.sandbox.view import Overlay, written_in

# A package manager's folder below the home folder. `~/.cache` serves most of the others.
_BY_TOOL = {
    "npm": ".npm",
    "pnpm": ".local/share/pnpm/store",
    "yarn": ".yarn/berry",
    "bun": ".bun/install/cache",
    "uv": ".local/share/uv/python",
    "cargo": ".cargo",
    "go": "go/pkg",
    "mvn": ".m2/repository",
    "gradle": ".gradle",
    "dotnet": ".nuget/packages",
}
_VARIABLES = (
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "npm_config_cache",
    "CARGO_HOME",
    "GOCACHE",
    "GOMODCACHE",
    "GRADLE_USER_HOME",
)
# Programs and settings that share a folder with a cache. No tool fetches them again when they are missing.
_NOT_DOWNLOADS = (
    "bin",
    "env",
    "config",
    "config.toml",
    "init.d",
    "init.gradle",
    "gradle.properties",
    "cpython-*",
    "pypy-*",
    "pypoetry/virtualenvs",
    "ms-playwright",
    "Cypress",
    "puppeteer",
    "huggingface",
)


# Where nothing can be mounted, these tools are pointed at other folders. The others have no such variable.
_MOVED_BY = ("PIP_CACHE_DIR", "UV_CACHE_DIR", "PRE_COMMIT_HOME", "npm_config_cache", "GOCACHE", "GOMODCACHE")
_UNMOVABLE = (".cargo/registry", ".cargo/git", ".m2/repository", ".gradle/caches", ".gradle/wrapper", ".nuget/packages")


def without_mounts(env: Mapping[str, str], folder: Path) -> tuple[dict[str, str], list[Path]]:
    """For a sandbox with no mounts: variables that move caches into `folder`, and the folders that it must write."""
    unmovable = [path for name in _UNMOVABLE if (path := user_home(env) / name).is_dir()]
    return {name: str(folder / name.lower()) for name in _MOVED_BY}, [*created([folder]), *unmovable]


class Caches:
    """The agent and the checks each write to a layer of their own, so an edit in a cache helps no check pass."""

    def __init__(self, env: Mapping[str, str], layers: Path, sandbox: Sandbox) -> None:
        self._env = env
        self._are_moved = sandbox.confines and not sandbox.mounts
        self._layers = layers
        self._folders = _folders(env)
        self._overlaid = {folder for folder in self._folders if sandbox.has_overlays and can_be_a_lower(folder, layers)}
        cache = xdg_folder(env, "CACHE", ".cache").resolve()
        self._poetry = cache / "pypoetry/virtualenvs"
        self._installations = (self._poetry, cache / "ms-playwright", user_home(env).resolve() / _BY_TOOL["uv"])

    def add_to(self, policy: Policy, layer: str) -> Policy:
        """Open the caches to a process. Its writes go to the named layer, which one process may use at a time."""
        if self._are_moved:
            variables, folders = without_mounts(self._env, self._layers / "moved" / layer)
            return replace(policy, writable=(*policy.writable, *folders), variables=variables)
        replaced: dict[Path, Overlay | Path] = {}
        kept: list[Path] = []
        for folder in self._folders:
            if folder in self._overlaid:
                replaced[folder] = Overlay.over((folder,), self._layers / layer, _name(folder))
            else:  # the process starts with an empty cache
                replaced[folder] = written_in(self._layers / "plain") / _name(folder)
                kept += [path for pattern in _NOT_DOWNLOADS for path in folder.glob(pattern)]
        return replace(policy, replaced={**policy.replaced, **replaced}, read_only=(*policy.read_only, *kept))

    def add_for_a_check(self, policy: Policy) -> Policy:
        """Open the caches to a check.

        A check fetches its own downloads, but it needs the interpreters and browsers that the agent installed.
        """
        policy = self.add_to(policy, "checks")
        installed = {}
        for folder in self._installations:
            if (agents := self._written_by_the_agent(folder)).is_dir():
                installed[folder] = Overlay.over((folder, agents), self._layers / "installations", _name(folder))
        return replace(policy, replaced={**policy.replaced, **installed})

    @property
    def agents_environments(self) -> Path:
        """What the agent has written into Poetry's virtual environments, which lie outside the workspace."""
        return self._written_by_the_agent(self._poetry)

    def _written_by_the_agent(self, folder: Path) -> Path:
        return written_in(self._layers / "build") / _name(folder)


def _name(folder: Path) -> str:
    return folder.relative_to(folder.anchor).as_posix()


def _folders(env: Mapping[str, str]) -> list[Path]:
    """The outermost caches. A mount needs a folder that exists, so those of installed tools are created."""
    home = user_home(env)
    wanted = [xdg_folder(env, "CACHE", ".cache"), *(Path(env[name]) for name in _VARIABLES if env.get(name))]
    for tool, folder in _BY_TOOL.items():
        if shutil.which(tool, path=env.get("PATH")) or (home / folder).exists():
            wanted.append(home / folder)
    folders = {folder.resolve() for folder in created(folder for folder in wanted if folder.is_absolute())}
    return sorted(folder for folder in folders if folders.isdisjoint(folder.parents))
