"""Gives each tool a virtual environment of its own, so that its dependencies and its licence stay apart from ours."""

import asyncio
import os
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from signoff.checks.scanners.process import run_to_end
from signoff.checks.scanners.report import ToolError
from signoff.config.files import remove_folder
from signoff.config.home import Home
from signoff.workspace.sandbox.policy import Policy
from signoff.workspace.sandbox.process import Sandbox

VERSIONS = {
    "semgrep": "1.189.0",
    "pip-audit": "2.10.1",
    "pylint": "4.2.1",
    "bandit": "1.9.4",
    "pyflakes": "4.1.0",
    "ruff": "0.17.8",
    "vulture": "2.16",
    "deadcode": "2.7.0",
    "pyscn": "1.33.0",
    "autoflake": "2.4.0",
    "isort": "9.0.2",
    "autopep8": "2.3.2",
    "pyupgrade": "3.22.0",
}
_BIN = "Scripts" if os.name == "nt" else "bin"
_TIME_LIMIT = 600
_PIP_OPTIONS = ("--quiet", "--no-input", "--only-binary=:all:", "--retries=1", "--timeout=15")
# We use only Semgrep's native program. Its 60 Python dependencies are slow to install, and pip may fail to match them
# up. On Windows its launcher imports one of them.
_SEMGREP_OPTIONS = ("--no-compile",) if os.name == "nt" else ("--no-compile", "--no-deps")
# These would put a tool somewhere else, or make pip believe that it is there already.
_MISLEADING = ("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT")

_failures: dict[Path, str] = {}
"""Why a folder could not be filled. The tools folder itself stands for an index that does not answer."""


def tools_folder(home: Home) -> Path:
    return (home.data / "tools").resolve()


def search_path() -> str:
    """PATH without relative entries, which would lead into the code that is scanned."""
    return os.pathsep.join(folder for folder in os.get_exec_path() if os.path.isabs(folder))


class ToolInstaller:
    def __init__(self, home: Home) -> None:
        self._home, self._folder = home, tools_folder(home)
        self._slots = asyncio.Semaphore(4)

    async def find(self, name: str) -> str:
        """The path of a tool: our own copy, or else the one on PATH."""
        try:
            return await self.install(name)
        except ToolError:
            if found := shutil.which(name, path=search_path()):
                return found
            raise

    async def install(self, name: str) -> str:
        folder = self._folder / f"{name}-{VERSIONS[name]}"
        if not _is_ready(folder, name):
            async with self._slots:
                await self._try_once(name, folder)
        return _program(folder, name)

    async def _try_once(self, name: str, folder: Path) -> None:
        reason = _failures.get(folder) or _failures.get(self._folder)
        if not reason:
            try:
                return await self._build(name, folder)
            except (ToolError, OSError) as error:
                reason = _failures[folder] = str(error)
        raise ToolError(f"it could not be installed: {reason}")

    async def _build(self, name: str, folder: Path) -> None:
        self._home.create()
        self._folder.mkdir(exist_ok=True)
        pip = await self._pip()
        async with _locked(folder):
            if _is_ready(folder, name):
                return
            await self._create(folder, "--without-pip")
            options = list(_PIP_OPTIONS)
            if name == "semgrep":
                options += _SEMGREP_OPTIONS
            await self._run(*pip, "--python", _program(folder, "python"), "install", *options, _pin(name))
            _mark_ready(folder)

    async def _pip(self) -> tuple[str, ...]:
        """The command for the one pip that serves all tools. Installing pip takes longer than most tools do."""
        folder = self._folder / "pip"
        async with _locked(folder):
            if not _is_ready(folder, "python"):
                await self._create(folder)
                _mark_ready(folder)
        return (_program(folder, "python"), "-I", "-m", "pip", "--disable-pip-version-check")

    async def _create(self, folder: Path, *options: str) -> None:
        remove_folder(folder)
        await self._run(sys.executable, "-I", "-m", "venv", *options, str(folder))

    async def _run(self, *command: str) -> None:
        """Run an installer unconfined, as pip needs the user's settings. It ends with us, before the lock does."""
        env = {name: value for name, value in os.environ.items() if name not in _MISLEADING} | {"PIP_USER": "0"}
        policy = Policy(workspace=self._folder, temp=self._folder)
        output = await run_to_end(Sandbox(wanted=False), command, policy, env, _TIME_LIMIT)
        if output.code and ("ConnectTimeoutError" in output.err or "ReadTimeoutError" in output.err):
            _failures[self._folder] = "the package index does not answer"
            raise ToolError(_failures[self._folder])
        if output.code:
            raise ToolError("the package index cannot be reached" if "Retrying (" in output.err else output.error_line)


def _pin(name: str) -> str:
    return f"{name}=={VERSIONS[name]}"


def _program(folder: Path, name: str) -> str:
    if found := shutil.which(name, path=folder / _BIN):
        return found
    raise ToolError(f"{folder} holds no program {name}")


def _mark_ready(folder: Path) -> None:
    """Mark an environment as complete. It cannot be renamed into place, since its scripts name its path."""
    (folder / "ready").write_bytes(os.fsencode(folder))


def _is_ready(folder: Path, name: str) -> bool:
    """Whether an environment is usable: not after a crash, a move of its folder, or the loss of its Python."""
    try:
        marked = (folder / "ready").read_bytes() == os.fsencode(folder)
    except OSError:
        return False
    return marked and all(shutil.which(program, path=folder / _BIN) for program in (name, "python"))


@asynccontextmanager
async def _locked(folder: Path) -> AsyncIterator[None]:
    """Hold a folder's lock. It polls, since a thread that waits could not be cancelled."""
    lock = FileLock(f"{folder}.lock")
    while not _acquired(lock):  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    try:
        yield
    finally:
        lock.release()


def _acquired(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True
