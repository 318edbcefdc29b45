"""What differs between the agents that speak ACP. A ready entry is one `AcpAgent`, as in `gemini.py`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import Engine, OwnFiles, Setup
from signoff.providers.engines.installers import EngineInstaller
from signoff.providers.engines.shared_folder import settings_in
from signoff.providers.engines.sign_in import SignIn
from signoff.workspace.sandbox.credentials import store_paths


@dataclass(frozen=True, kw_only=True)
class AcpAgent:
    arguments: tuple[str, ...] = ()
    """With these, its program speaks ACP."""
    model_option: str | None = None
    """The option that names its model. Without one, the model is chosen through the protocol."""
    variables: Callable[[Setup], Mapping[str, str]] = lambda _: {}
    """Variables for unattended work. The user's own values come first."""
    sign_in: Callable[[Setup], SignIn] = lambda _: SignIn()

    folder: Callable[[Mapping[str, str]], Path] | None = None
    """Takes its variables, and returns the folder that holds its settings, its login and its sessions."""
    data: tuple[str, ...] = ()
    """Patterns for what it may write in that folder."""
    placeholders: Mapping[str, str | None] = field(default_factory=dict)
    """The entries of that folder that can run code. See `settings_in`."""
    project_settings: tuple[str, ...] = ()
    """Files and folders of a repository from which it would run hooks unasked."""

    counts_for_the_process: bool = False
    """The tokens in its reply are a running total, and not those of the turn."""

    def own_files(self, name: str, setup: Setup, env: Mapping[str, str]) -> OwnFiles:
        if not self.folder:
            return OwnFiles(setup.users_folders, [])
        folder = self.folder(env)
        return OwnFiles(
            [folder],
            settings_in(folder, self.data, self.placeholders),
            logins=store_paths(env, name),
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
