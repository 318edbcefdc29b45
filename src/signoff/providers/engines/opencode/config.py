"""The settings that opencode gets for one run, and what it is allowed when it asks.

opencode expands `{env:...}` and `{file:...}` in its settings, so no text with braces goes into them.
Paths and the choice of a model travel in API calls.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from signoff.config.files import write_text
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
from signoff.workspace.sandbox.credentials import store_paths
from signoff.workspace.sandbox.loopback import HOST
from signoff.workspace.sandbox.policy import created, user_home, xdg_folder

AGENTS: dict[Role, str] = {"build": "build", "examine": "build", "plan": "signoff-plan", "judge": "signoff-judge"}
_PROJECT_FILES = ("opencode.json", "opencode.jsonc")
_SYSTEM_FILE = "system-prompt.md"
_MAX_OUTPUT_TOKENS = 32_000
_A_DAY_IN_MS = 86_400_000
_SESSION_DATA = ("log", "tool-output", "storage")
_SECRET_FILES = {"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"}
# opencode's own plan agent can still write through its shell.
_OUR_AGENTS = {
    AGENTS["plan"]: {
        "mode": "primary",
        "permission": {"*": "deny", "read": _SECRET_FILES, "grep": "allow", "glob": "allow", f"{RESEARCH}_*": "allow"},
    },
    AGENTS["judge"]: {"mode": "primary", "prompt": "You review work. You have no tools.", "permission": {"*": "deny"}},
}


def environment(setup: Setup, env: Mapping[str, str], password: str) -> dict[str, str]:
    try:
        theirs = json.loads(env.get("OPENCODE_CONFIG_CONTENT") or "{}")
        config = {**theirs, "agent": {**theirs.get("agent", {}), **_OUR_AGENTS}}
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
    ours = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_SERVER_USERNAME": "opencode",
        "OPENCODE_SERVER_PASSWORD": password,
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
    }
    if setup.provider and setup.provider.stateful:  # a proxy must not get what is meant for our gateway
        exempt = [env.get("no_proxy") or env.get("NO_PROXY") or "localhost", HOST]
        ours |= dict.fromkeys(("NO_PROXY", "no_proxy"), "*" if "*" in exempt else ",".join(exempt))
    if setup.role == "examine":
        ours["OPENCODE_DB"] = ":memory:"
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
    created([setup.policy.temp])
    write_text(setup.policy.temp / _SYSTEM_FILE, setup.system)
    return f"{{file:{_literal((setup.sandbox.temp_as_seen(setup.policy) / _SYSTEM_FILE).as_posix())}}}"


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


def session_rules(setup: Setup) -> list[Json]:
    """What the session is denied. Unlike settings, these rules override the user's and bind sub-agents."""
    denied = [("question", "*")]
    if not setup.sandbox.confines:
        # Patterns start at the git root, or else at the filesystem's.
        paths = (*setup.protected, *(f"{path}/*" for path in setup.protected))
        above = "".join(f"{part}/" for part in setup.policy.workspace.parts[-1:])
        denied += [("edit", pattern) for path in paths for pattern in (path, f"*{above}{path}")]
    return [{"permission": tool, "pattern": pattern, "action": "deny"} for tool, pattern in denied]


def refusal(setup: Setup, request: Json) -> str | None:
    """Why a request is refused. With a reason the turn goes on; a bare refusal would end it."""
    patterns = request.get("patterns", [])
    if request["permission"] == "read" and any(".env" in Path(pattern).name for pattern in patterns):
        return "That file may hold secrets. Go on without reading it."
    if request["permission"] == "external_directory" and not setup.sandbox.confines:
        folders = [Path(pattern.rstrip("*")).resolve() for pattern in patterns]
        if not all(any(folder.is_relative_to(allowed) for allowed in setup.policy.writable) for folder in folders):
            return "That is outside the workspace. Go on without it."
    return None
