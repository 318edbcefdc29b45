"""Works out from Codex's settings which secrets it signs in with."""

import tomllib

from signoff.providers.engines.base import EngineError, Json, Setup
from signoff.providers.engines.codex.config import codex_home
from signoff.providers.engines.sign_in import SignIn, by_cloud, by_variables

OPENAI_KEYS = ("OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN")


def expected(setup: Setup) -> SignIn:
    """A guess from the user's own file, before the start. Where it is wrong, Codex is started again."""
    home = codex_home(setup.environment.variables)
    try:
        config = tomllib.loads((home / "config.toml").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        config = {}
    try:
        is_openai = config.get("model_provider", "openai") == "openai"
        return needed(setup, config, lacks_a_login=is_openai and not (home / "auth.json").exists())
    except (AttributeError, TypeError):  # what is wrong with the file is for Codex to say
        return SignIn()


def needed(setup: Setup, config: Json, *, lacks_a_login: bool) -> SignIn:
    if setup.provider:
        return SignIn()
    name = config.get("model_provider") or "openai"
    provider = (config.get("model_providers") or {}).get(name) or {}
    names = [*(provider.get("env_http_headers") or {}).values()]
    if key := provider.get("env_key"):
        return by_variables([key, *names], setup.environment)
    if lacks_a_login:
        names += OPENAI_KEYS
    return by_variables(names, setup.environment) | (by_cloud(name, setup.environment) or SignIn())


def refuse_a_hidden_keyring(setup: Setup, config: Json) -> None:
    """Raise EngineError if Codex, which has found no login, looks for it where the sandbox does not let it."""
    if setup.provider or not setup.sandbox.confines:
        return
    if config.get("cli_auth_credentials_store") in ("keyring", "auto"):
        file = codex_home(setup.environment.variables) / "config.toml"
        raise EngineError(
            "Codex finds no login. It is set to keep that in the system's keyring, which the sandbox hides, since "
            f'the agent could read all your other passwords there. Set cli_auth_credentials_store = "file" in {file}, '
            "and run `codex login` again."
        )
