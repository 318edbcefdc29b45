"""The settings that opencode gets for one run. Version 2 reads those of version 1, but for a few.

opencode expands `{env:...}` and `{file:...}` in its settings, so no text with braces goes into them.
Paths and the choice of a model travel in API calls.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from signoff.providers.engines.base import (
    PROVIDER,
    PROVIDER_KEY,
    RESEARCH,
    EngineError,
    Json,
    OwnFiles,
    Provider,
    Role,
    Setup,
)
from signoff.providers.engines.opencode import databases, permissions
from signoff.workspace.sandbox.credentials import store_paths
from signoff.workspace.sandbox.loopback import HOST
from signoff.workspace.sandbox.policy import created, user_home, xdg_folder

AGENTS: dict[Role, str] = {"build": "build", "examine": "build", "plan": "signoff-plan", "judge": "signoff-judge"}
SERVE = ("serve", "--hostname", "127.0.0.1", "--port", "0")
_PROJECT_FILES = ("opencode.json", "opencode.jsonc")
_SYSTEM_FILE = "system-prompt.md"
_MAX_OUTPUT_TOKENS = 32_000
_ENDLESS_WINDOW = 1_000_000_000
_A_DAY_IN_MS = 86_400_000
_SESSION_DATA = ("log", "tool-output", "storage", "shell")
_OUR_AGENTS = {
    AGENTS["plan"]: {"mode": "primary", "permission": permissions.of_agent("plan")},
    AGENTS["judge"]: {
        "mode": "primary",
        "prompt": "You review work. You have no tools.",
        "permission": permissions.of_agent("judge"),
    },
}


def environment_v1(setup: Setup, env: Mapping[str, str], password: str) -> dict[str, str]:
    database = {databases.VARIABLE: ":memory:"} if setup.role == "examine" else databases.variables_v1(env)
    login = {"OPENCODE_SERVER_USERNAME": "opencode", "OPENCODE_SERVER_PASSWORD": password}
    return _environment(setup, env, _settings(setup, env)) | database | login


def environment_v2(setup: Setup, env: Mapping[str, str], password: str) -> dict[str, str]:
    config = _settings(setup, env)
    config["warming"] = False  # that would send requests between the turns
    if setup.provider and setup.provider.stateful:
        # Near the window's end it asks for ever shorter replies, and each such change resends the whole history.
        for model in config["provider"][PROVIDER]["models"].values():
            if "limit" in model:
                model["limit"]["context"] = _ENDLESS_WINDOW
    if setup.research:  # by default, a server's tools can only be called from a script
        research = config["mcp"].pop(RESEARCH) | {"codemode": False}
        theirs = config["mcp"].get("servers")
        config["mcp"]["servers"] = {**(theirs if isinstance(theirs, dict) else {}), RESEARCH: research}
    return _environment(setup, env, config) | {
        databases.VARIABLE: str(databases.ours_v2(setup, setup.sandbox.temp_as_seen(setup.policy))),
        "OPENCODE_PASSWORD": password,
        "OPENCODE_FILEWATCHER_DISABLE": "1",  # it would load a plugin or settings as soon as the agent wrote them
    }


def _settings(setup: Setup, env: Mapping[str, str]) -> Json:
    try:
        theirs = json.loads(env.get("OPENCODE_CONFIG_CONTENT") or "{}")
        config: Json = {**theirs, "agent": {**theirs.get("agent", {}), **_OUR_AGENTS}}
        if setup.system is not None:
            agent = AGENTS[setup.role]
            config["agent"][agent] = {**config["agent"].get(agent, {}), "prompt": _system_prompt(setup)}
        if setup.research:
            config["mcp"] = {**theirs.get("mcp", {}), RESEARCH: _research_server(setup)}
    except (ValueError, TypeError, AttributeError):
        raise EngineError("OPENCODE_CONFIG_CONTENT is not a JSON object.") from None
    config |= {"snapshot": False, "autoupdate": False, "share": "disabled"}
    if setup.provider:
        config |= {"provider": {PROVIDER: _custom(setup.provider)}, "enabled_providers": [PROVIDER]}
    if setup.provider and setup.provider.stateful:  # either would rewrite the history that the provider holds
        config["compaction"] = {"auto": False, "prune": False}
    return config


def _environment(setup: Setup, env: Mapping[str, str], config: Json) -> dict[str, str]:
    ours = {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "OPENCODE_DISABLE_AUTOUPDATE": "1"}
    if setup.provider and setup.provider.stateful:  # a proxy must not get what is meant for our gateway
        exempt = [env.get("no_proxy") or env.get("NO_PROXY") or "localhost", HOST]
        ours |= dict.fromkeys(("NO_PROXY", "no_proxy"), "*" if "*" in exempt else ",".join(exempt))
    # The judge works in an empty folder, out of reach of the agent's AGENTS.md, yet needs the project's provider.
    files = [str(file) for name in _PROJECT_FILES if (file := setup.project / name).is_file()]
    if files and setup.role == "judge":
        return {"OPENCODE_CONFIG": files[0], **env, **ours}
    return {**env, **ours}


def _literal(text: str) -> str:
    if "{" in text or "}" in text:
        raise EngineError(f"opencode would expand the braces in “{text}”, so it cannot be used.")
    return text


def _research_server(setup: Setup) -> Json:
    variables = {name: _literal(value) for name, value in setup.research_variables.items()}
    return {"type": "local", "command": list(map(_literal, setup.research)), "environment": variables}


def _system_prompt(setup: Setup) -> str:
    """The setting for the prompt: a reference to a file, since opencode expands nothing that it reads from one."""
    if not setup.system:
        return " "  # an empty prompt would bring opencode's own back
    return f"{{file:{_literal(Path(setup.temp_file(_SYSTEM_FILE, setup.system)).as_posix())}}}"


def _custom(provider: Provider) -> Json:
    # Our gateway says nothing while the provider compacts, and the setting `silence` is the limit for that.
    patience = dict.fromkeys(("headerTimeout", "chunkTimeout"), _A_DAY_IN_MS) if provider.stateful else {}
    return {
        "npm": "@ai-sdk/openai" if provider.stateful else "@ai-sdk/openai-compatible",
        "options": {"baseURL": _literal(provider.url), "apiKey": f"{{env:{PROVIDER_KEY}}}", **patience},
        "models": {_literal(model): _model(provider.windows.get(model)) for model in provider.models},
    }


def _model(window: int | None) -> Json:
    return {"limit": {"context": window, "output": min(_MAX_OUTPUT_TOKENS, window // 4)}} if window else {}


def own_files(setup: Setup, env: Mapping[str, str]) -> OwnFiles:
    """opencode's files. Its settings are read-only, since it would edit them, and an agent could add a plugin."""
    homes = {"DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}
    folders = [
        *created([xdg_folder(env, "CONFIG", ".config") / "opencode"]),
        *(folder / ".opencode" for folder in (setup.project, *setup.project.parents, user_home(env))),
        *map(Path, filter(None, [env.get("OPENCODE_CONFIG_DIR")])),
    ]
    data = [xdg_folder(env, kind, default) / "opencode" for kind, default in homes.items()]
    return OwnFiles(
        data=data,
        throwaway=[data[0] / name for name in _SESSION_DATA if setup.role == "examine"],
        settings=[*folders, *(setup.project / name for name in _PROJECT_FILES)],
        stand_ins=[folder / ".gitignore" for folder in folders],  # it does not start if it cannot write one
        logins=store_paths(env, "opencode"),
    )
