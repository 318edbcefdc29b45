"""Starts a run's commands, each with no more access than its job needs."""

import asyncio
import re
import time
from collections.abc import Callable, Iterable, Mapping
from copy import copy as shallow_copy
from dataclasses import replace
from itertools import count
from pathlib import Path

from signoff.config.classifier import secrets_in
from signoff.config.environment import Environment
from signoff.config.files import remove_folder
from signoff.config.home import Home
from signoff.config.settings import Settings
from signoff.config.settings.sandbox import SandboxSettings
from signoff.core.findings import CommandResult
from signoff.workspace.copy import Copy
from signoff.workspace.git import repository_path
from signoff.workspace.git_folders import large_file_stores
from signoff.workspace.relocate import variables_for
from signoff.workspace.sandbox.caches import Caches
from signoff.workspace.sandbox.credentials import Credentials, find_credentials
from signoff.workspace.sandbox.policy import Policy, private_paths
from signoff.workspace.sandbox.process import DEVNULL, STDOUT, Output, Sandbox
from signoff.workspace.sandbox.shell import in_shell
from signoff.workspace.sandbox.view import View

TRANSCRIPT_LIMIT = 8_000_000
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def sandbox_for(settings: SandboxSettings, home: Home) -> Sandbox:
    return Sandbox(wanted=settings.sandbox, layers=home.state)


class CommandLauncher:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        environment: Environment,
        root: Path,
        scratch: Path,
        protected: Callable[[], list[str]] = list,
        copy: Copy | None = None,
    ) -> None:
        self.home = home
        self.environment = environment
        self.scratch = scratch
        self.sandbox = sandbox_for(settings, home)
        if copy and not self.sandbox.mounts:
            self.environment = replace(environment, variables=variables_for(copy.folder, root, environment.variables))
            root, copy = copy.folder, None
        self.root = root
        """Where its processes see the workspace."""
        self._settings = settings
        self._protected = protected
        self._copy = copy
        self._numbers = count(1)
        self.credentials = Credentials()
        if self.sandbox.confines:
            self.credentials = find_credentials(environment.variables, root, settings.readable, scratch)
        self.caches = Caches(environment.variables, scratch / "caches", self.sandbox)
        # In a linked worktree or a subfolder, the repository is outside the workspace.
        self.repository = repository_path(root, "--git-common-dir")

    @property
    def view(self) -> View:
        """What the agent sees as the workspace."""
        return self._copy.view if self._copy else View(self.root)

    @property
    def view_of_checks(self) -> View:
        """The same, with what the checks have written into large ignored folders since `forget_builds`."""
        return self.view.with_writes_in(self.scratch / "built")

    def forget_builds(self) -> None:
        remove_folder(self.scratch / "built")

    def _policy(self, temp: str, view: View, wanted: Iterable[Path] = ()) -> Policy:
        home, settings = self.home, self._settings
        writable = list(map(Path, settings.writable))
        hidden = private_paths(home)
        if settings.hidden:
            hidden.append(Path(settings.hidden))
        if self.repository and settings.allow_git:
            writable.append(self.repository)
        elif self.repository:
            hidden += large_file_stores(self.repository)  # an empty folder that can be written takes their place
        return Policy(
            workspace=self.root,
            temp=self.scratch / temp,
            writable=tuple(writable),
            read_only=(
                *(self.root / path for path in self._protected()),
                home.engines,
                home.prompts,
                *self.credentials.shown,
            ),
            hidden=(*hidden, *self.credentials.hidden),
            cleaned=self.credentials.cleaned,
            wanted=tuple(wanted),
            view=view if self._copy else None,
        )

    def check_policy(self, command: str) -> Policy:
        named = map(Path, re.findall(r"/tmp/[^\s'\";)]+", command))
        return self.caches.add_for_a_check(self._policy(f"check-{next(self._numbers)}", self.view_of_checks, named))

    @property
    def opens_shared_folders(self) -> bool:
        """Whether checks can write outside the workspace, where two that run at once could collide."""
        return bool(self._settings.writable) or self._settings.allow_git

    def without_what_is_opened(self) -> "CommandLauncher":
        """A launcher without the secrets and folders that the user has opened to the checks."""
        closed = {"readable": (), "writable": (), "allow_git": False}
        variables = {
            name: value
            for name, value in self.environment.variables.items()
            if name not in self._settings.pass_env and not secrets_in(name, value)
        }
        launcher = shallow_copy(self)
        launcher._settings = self._settings.model_copy(update=closed)
        launcher.environment = Environment(variables)
        launcher.credentials = find_credentials(variables, self.root, (), self.scratch / "judge")
        return launcher

    async def command(
        self, command: str, policy: Policy, variables: Mapping[str, str], limit: float | None = None
    ) -> CommandResult:
        """Run a check, for `limit` seconds or else the usual time. The output is long enough to name each test."""
        env = {**self.environment.variables, "PYTHONDONTWRITEBYTECODE": "1", "CI": "1", **variables}
        started = time.monotonic()
        output = Output(TRANSCRIPT_LIMIT)
        child = await self.sandbox.spawn(in_shell(command), policy, env, stdin=DEVNULL, stderr=STDOUT)
        try:
            async with asyncio.timeout(limit or self._settings.check_timeout):
                await output.drain(child.stdout)
                exit_code: int | None = await child.process.wait()
        except TimeoutError:
            exit_code = None
        finally:
            await child.stop()
        seconds = round(time.monotonic() - started, 2)
        text = _COLOUR.sub("", output.text).lstrip("\n")
        return CommandResult(command=command, exit_code=exit_code, output=text, seconds=seconds, was_cut=output.is_cut)
