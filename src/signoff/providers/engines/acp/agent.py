"""What differs between the agents that speak ACP. A ready entry is one `AcpAgent`, as in `gemini.py`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from signoff.config.environment import Environment
from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import Engine, OwnFiles, Setup
from signoff.providers.engines.installers import EngineInstaller
from signoff.providers.engines.shared_folder import settings_in
from signoff.providers.engines.sign_in import SignIn, by_cloud, by_variables
from signoff.workspace.sandbox.credentials import expanded, store_paths


@dataclass(frozen=True, kw_only=True)
class AcpAgent:
    arguments: tuple[str, ...] = ()
    """With these, its program speaks ACP."""
    model_option: str | None = None
    """The option that names its model. Without one, the model is chosen through the protocol."""
    variables: Callable[[Setup], Mapping[str, str]] = lambda _: {}
    """Variables for unattended work. The user's own values come first."""
    keys: tuple[str, ...] = ()
    """The variables with which it signs in."""
    cloud: tuple[str, str] | None = None
    """A variable that shows that it uses a cloud's own credentials where it has no key, and that cloud's name."""

    folders: tuple[str, ...] = ()
    """Where it keeps its settings, its login and its sessions. The first whose variable is set applies."""
    data: tuple[str, ...] = ()
    """Patterns for what it may write in that folder."""
    placeholders: Mapping[str, str | None] = field(default_factory=dict)
    """The entries of that folder that can run code. See `settings_in`."""
    watched: tuple[str, ...] = ()
    """More such entries, which an empty file in their place would harm."""
    project_settings: tuple[str, ...] = ()
    """Files and folders of a repository from which it would run hooks unasked."""

    counts_for_the_process: bool = False
    """The tokens in its reply are a running total, and not those of the turn."""

    def sign_in(self, environment: Environment) -> SignIn:
        keys = by_variables(self.keys, environment)
        if self.cloud and self.cloud[0] in environment.variables and not keys.variables:
            return by_cloud(self.cloud[1], environment) or keys
        return keys

    def own_files(self, name: str, setup: Setup, env: Mapping[str, str]) -> OwnFiles:
        folder = next((path for place in self.folders for path in expanded(place, env)), None)
        if not folder:
            return OwnFiles(setup.users_folders, [])
        settings = settings_in(folder, self.data, self.placeholders)
        return OwnFiles(
            [folder],
            settings,
            logins=store_paths(env, name),
            watched=[*settings, *(folder / name for name in self.watched)],
            blanked=[setup.policy.workspace / path for path in self.project_settings],
        )


def acp_spec(
    agent: AcpAgent,
    *,
    name: str,
    title: str,
    program: str,
    tested_version: str,
    installer: EngineInstaller,
    login_arguments: tuple[str, ...] = (),
) -> EngineSpec:
    def load_class() -> Callable[[EngineSpec, Setup], Engine]:
        from signoff.providers.engines.acp.engine import AcpEngine

        return partial(AcpEngine, agent)

    return EngineSpec(
        name=name,
        title=title,
        program=program,
        tested_version=tested_version,
        installer=installer,
        load_class=load_class,
        own_files=partial(agent.own_files, name),
        login_arguments=login_arguments,
        judges_without_tools=False,
    )
