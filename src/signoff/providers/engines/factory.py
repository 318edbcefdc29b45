"""Makes the engine that the settings ask for."""

from signoff.config.settings import EngineName
from signoff.providers.engines import codex_config, opencode_config
from signoff.providers.engines.base import Engine, Setup, with_own_files
from signoff.workspace.sandbox.policy import Policy


def create_engine(name: EngineName, setup: Setup) -> Engine:
    """Each is imported only when it is used, which spares a Codex run the HTTP client."""
    if name == "codex":
        from signoff.providers.engines.codex import Codex

        return Codex(setup)
    from signoff.providers.engines.opencode import Opencode

    return Opencode(setup)


def access_for(name: EngineName, setup: Setup) -> tuple[Policy, dict[str, str]]:
    """The policy and the further variables for a process that will start this engine itself."""
    sign_in, environment = create_engine(name, setup).expected_sign_in(), setup.environment
    files = (opencode_config.own_files if name == "opencode" else codex_config.own_files)(setup, environment.variables)
    secrets = {variable: environment.secrets[variable] for variable in sign_in.variables}
    return with_own_files(setup, files, sign_in), secrets
