"""Starts a run's engines, each with no more access than its job needs."""

import sys
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from signoff.config.environment import Environment
from signoff.config.home import Home
from signoff.config.secrets import provider_key
from signoff.config.settings import Settings
from signoff.config.settings.values import EngineName
from signoff.core.errors import InputError
from signoff.providers.engines import engine_spec, engine_specs
from signoff.providers.engines.base import PROVIDER, Engine, Provider, Role, Setup, with_own_files
from signoff.providers.engines.locate import choose, preferred
from signoff.workspace.launcher import CommandLauncher
from signoff.workspace.sandbox.caches import without_mounts
from signoff.workspace.sandbox.policy import Policy

RESEARCH_SERVER = (sys.executable, "-E", "-P", "-m", "signoff.tools.mcp")
"""With -E and -P, no file in the workspace can pose as one of our modules."""
NEEDS_A_MODEL = "--wire stateful needs a model's name, as in --model, since the engine's own providers are not used."
_OUR_CODE = (Path(sys.prefix), Path(sys.base_prefix), Path(__file__))


def uses_the_gateway(settings: Settings, home: Home) -> bool:
    """Whether the agent's requests go through our gateway, since its engine does not speak the stateful wire."""
    return settings.wire == "stateful" and not engine_spec(preferred(settings, home)).speaks_stateful_wire


def refuse_unusable_provider(settings: Settings, engine: str) -> None:
    """Raise InputError if the engine would ignore the provider that is set, and send the code to its own."""
    spec = engine_spec(engine)
    if not spec.takes_a_provider and (settings.provider_url or settings.wire == "stateful"):
        setting = "--provider-url" if settings.provider_url else "--wire stateful"
        able = " or ".join(other.name for other in engine_specs() if other.takes_a_provider)
        raise InputError(
            f"{spec.title} cannot use {setting}. Set the provider in its own settings, or pass --engine {able}."
        )


class Launcher(CommandLauncher):
    """Starts engines as well as commands."""

    @cached_property
    def chosen(self) -> tuple[EngineName, str]:
        """The engine and its program. A mode with no agent needs none."""
        return choose(self._settings, self.home)

    @cached_property
    def for_the_judge(self) -> "Launcher":
        """The launcher of the judge's engine. Another engine than the agent's uses its own providers."""
        if not self._settings.judge_engine or self._settings.judge_engine == preferred(self._settings, self.home):
            return self
        own = {"engine": self._settings.judge_engine, "provider_url": None, "wire": "http"}
        launcher = copy(self)
        launcher._settings = self._settings.model_copy(update=own)
        launcher.chosen = choose(launcher._settings, self.home)
        return launcher

    def _engine_access(self, role: Role, wanted: Iterable[Path]) -> tuple[Policy, Environment]:
        """The sandbox's policy and the variables for an engine in this role."""
        if role == "build":
            layer: str = role
            view = self.view
        else:  # only the agent's own writes last, and an overlay takes one writer at a time
            layer = f"{role}-{next(self._numbers)}"
            view = self.view.with_writes_in(self.scratch / layer)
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
        """The policy and the further variables for a second Signoff, which starts the engine itself."""
        name, executable = self.chosen
        spec = engine_spec(name)
        policy, _ = self._engine_access("build", [Path(sys.prefix)])
        setup = Setup(executable, "build", self._settings.model, self.sandbox, policy, self.environment, self.root)
        sign_in = spec.create(setup).expected_sign_in()
        files = spec.own_files(setup, self.environment.variables)
        secrets = {variable: self.environment.secrets[variable] for variable in sign_in.variables}
        return with_own_files(setup, files, sign_in), secrets

    async def engine(
        self, role: Role, model: str | None, system: str | None = None, compactions: Path | None = None
    ) -> Engine:
        """Start an engine. The caller closes it."""
        refuse_unusable_provider(self._settings, self.chosen[0])
        through_gateway = uses_the_gateway(self._settings, self.home)
        if through_gateway and not model:
            raise InputError(NEEDS_A_MODEL)
        if model and (self._settings.provider_url or through_gateway):
            model = model.removeprefix(f"{PROVIDER}/")  # as a running engine has named it
        research = RESEARCH_SERVER if self._settings.research and role != "judge" else ()
        name, executable = self.chosen
        policy, environment = self._engine_access(role, _OUR_CODE if research else ())
        setup = Setup(
            executable=executable,
            role=role,
            model=model,
            sandbox=self.sandbox,
            policy=policy,
            environment=environment,
            project=self.root,
            protected=tuple(self._protected()),
            provider=self._provider(model),
            system=system,
            research=research,
            backup=None if role == "judge" else self._settings.model_backup,
            may_be_unconfined=not self._settings.sandbox,
            users_folders=tuple(map(Path, self._settings.writable)),
            arguments=self._settings.arguments_of(name),
        )
        engine = engine_spec(name).create(setup)
        try:
            if through_gateway:
                from signoff.providers.wire_setup import route  # it loads a web server

                await route(engine, self.home, self._settings, compactions or self.scratch / "compactions")
            await engine.open()
        except BaseException:
            await engine.close()
            raise
        return engine

    def _provider(self, model: str | None) -> Provider | None:
        settings = self._settings
        if not settings.provider_url:
            return None
        models = tuple(filter(None, [model, settings.model_backup]))
        key = provider_key(settings) or "none"  # a local one needs no key
        return Provider(settings.provider_url, models, key, stateful=settings.wire == "stateful")
