"""Starts a run's engines and commands, each with no more access than its job needs."""

import asyncio
import re
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path

from signoff.config.environment import Environment
from signoff.config.files import remove_folder
from signoff.config.home import Home
from signoff.config.secrets import provider_key
from signoff.config.settings import EngineName, Settings
from signoff.core.errors import InputError
from signoff.core.findings import CommandResult
from signoff.engines.base import PROVIDER, Engine, Provider, Role, Setup
from signoff.engines.factory import access_for, create_engine
from signoff.engines.locate import choose, preferred
from signoff.run.copy import Copy
from signoff.sandbox.caches import Caches, without_mounts
from signoff.sandbox.credentials import Credentials, find_credentials
from signoff.sandbox.policy import Policy, private_paths
from signoff.sandbox.process import DEVNULL, STDOUT, Output, Sandbox
from signoff.sandbox.shell import in_shell
from signoff.sandbox.view import View
from signoff.workspace.git import repository_path
from signoff.workspace.git_folders import large_file_stores
from signoff.workspace.relocate import variables_for

TRANSCRIPT_LIMIT = 8_000_000
RESEARCH_SERVER = (sys.executable, "-E", "-P", "-m", "signoff.mcp")
"""With -E and -P, no file in the workspace can pose as one of our modules."""
NEEDS_A_MODEL = "--wire stateful needs a model's name, as in --model, since opencode's own providers are not used."
_OUR_CODE = (Path(sys.prefix), Path(sys.base_prefix), Path(__file__))
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def uses_the_gateway(settings: Settings, home: Home) -> bool:
    """Codex speaks the stateful wire itself."""
    return settings.wire == "stateful" and preferred(settings, home) == "opencode"


def sandbox_for(settings: Settings, home: Home) -> Sandbox:
    return Sandbox(wanted=settings.sandbox, layers=home.state)


class Launcher:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        environment: Environment,
        root: Path,
        scratch: Path,
        protected: Callable[[], list[str]] = list,
        copy: Copy | None = None,
        compactions: Path | None = None,
    ) -> None:
        self.home, self.environment, self.scratch = home, environment, scratch
        self.sandbox = sandbox_for(settings, home)
        if copy and not self.sandbox.confines:
            self.environment = replace(environment, variables=variables_for(copy.folder, root, environment.variables))
            root, copy = copy.folder, None
        self.root = root
        """Where its processes see the workspace."""
        self._settings, self._protected, self._copy = settings, protected, copy
        self._compactions, self._numbers = compactions, count(1)
        self._is_routed = uses_the_gateway(settings, home)
        self.credentials = Credentials()
        if self.sandbox.confines:
            self.credentials = find_credentials(environment.variables, root, settings.readable, scratch)
        self.caches = Caches(environment.variables, scratch / "caches", has_overlays=self.sandbox.has_overlays)
        # In a linked worktree or a subfolder, the repository is outside the workspace.
        self._repository = repository_path(root, "--git-common-dir")

    @cached_property
    def chosen(self) -> tuple[EngineName, str]:
        """The engine and its program. A mode with no agent needs none."""
        return choose(self._settings, self.home)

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
        writable, hidden = list(map(Path, settings.writable)), private_paths(home)
        if settings.hidden:
            hidden.append(Path(settings.hidden))
        if self._repository and settings.allow_git:
            writable.append(self._repository)
        elif self._repository:
            hidden += large_file_stores(self._repository)  # an empty folder that can be written takes their place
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

    def _engine_access(self, role: Role, wanted: Iterable[Path]) -> tuple[Policy, Environment]:
        """Only the agent's own writes last. An overlay takes one writer at a time, so each other gets a new one."""
        layer = role if role == "build" else f"{role}-{next(self._numbers)}"
        view = self.view if role == "build" else self.view.with_writes_in(self.scratch / layer)
        policy = self._policy(f"{role}-temp", view, wanted)
        if role == "judge":  # in an empty folder, it reads no instruction or plugin that the agent wrote
            (folder := self.scratch / "judge").mkdir(parents=True, exist_ok=True)
            policy = replace(policy, workspace=folder, wanted=(self.root,), view=None)
        if role != "build":
            policy = replace(policy, frozen=role != "examine", writable=())
        if self.sandbox.confines:
            return self.caches.add_to(policy, layer), self.environment
        moved, caches = without_mounts(self.environment.variables, self.scratch / "caches")
        environment = replace(self.environment, variables=self.environment.variables | moved)
        return replace(policy, writable=(*policy.writable, *caches)), environment

    def access_for_a_supervisor(self) -> tuple[Policy, dict[str, str]]:
        """For a second Signoff, which starts the engine itself."""
        (name, executable), (policy, _) = self.chosen, self._engine_access("build", [Path(sys.prefix)])
        setup = Setup(executable, "build", self._settings.model, self.sandbox, policy, self.environment, self.root)
        return access_for(name, setup)

    async def engine(self, role: Role, model: str | None, system: str | None = None) -> Engine:
        if self._is_routed and not model:
            raise InputError(NEEDS_A_MODEL)
        if model and (self._settings.provider_url or self._is_routed):
            model = model.removeprefix(f"{PROVIDER}/")  # as a running opencode has named it
        research = RESEARCH_SERVER if self._settings.research and role != "judge" else ()
        name, executable = self.chosen
        policy, environment = self._engine_access(role, _OUR_CODE if research else ())
        setup = Setup(
            executable, role, model, self.sandbox, policy, environment, self.root, tuple(self._protected()),
            self._provider(model), system, research,
            backup=None if role == "judge" else self._settings.model_backup,
            may_be_unconfined=not self._settings.sandbox,
        )  # fmt: skip
        engine = create_engine(name, setup)
        try:
            if self._is_routed:
                from signoff.run.gateways import route  # it loads a web server

                await route(engine, self.home, self._settings, self._compactions or self.scratch / "compactions")
            await engine.open()
        except BaseException:
            await engine.close()
            raise
        return engine

    def _provider(self, model: str | None) -> Provider | None:
        settings, is_stateful = self._settings, self._settings.wire == "stateful"
        if not settings.provider_url:
            return None
        models = tuple(filter(None, [model, settings.model_backup]))
        key = provider_key(settings) or "none"  # a local one needs no key
        return Provider(settings.provider_url, models, key, is_stateful)

    def check_policy(self, command: str) -> Policy:
        named = map(Path, re.findall(r"/tmp/[^\s'\";)]+", command))
        return self.caches.add_for_a_check(self._policy(f"check-{next(self._numbers)}", self.view_of_checks, named))

    async def command(self, command: str, policy: Policy, variables: Mapping[str, str]) -> CommandResult:
        """Run a check, under its time limit. The output is long enough to read results by test from it."""
        env = {**self.environment.variables, "PYTHONDONTWRITEBYTECODE": "1", "CI": "1", **variables}
        started, output = time.monotonic(), Output(TRANSCRIPT_LIMIT)
        child = await self.sandbox.spawn(in_shell(command), policy, env, stdin=DEVNULL, stderr=STDOUT)
        try:
            async with asyncio.timeout(self._settings.check_timeout):
                await output.drain(child.stdout)
                exit_code: int | None = await child.process.wait()
        except TimeoutError:
            exit_code = None
        finally:
            await child.stop()
        seconds = round(time.monotonic() - started, 2)
        text = _COLOUR.sub("", output.text).lstrip("\n")
        return CommandResult(command=command, exit_code=exit_code, output=text, seconds=seconds, was_cut=output.is_cut)
