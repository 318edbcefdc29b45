"""The settings that Codex gets for one thread, and what it is allowed when it asks."""

from collections.abc import Mapping
from pathlib import Path

from signoff.providers.engines.base import (
    JUDGE_SYSTEM,
    PROVIDER,
    PROVIDER_KEY,
    RESEARCH,
    RESEARCH_TIMEOUT,
    UNATTENDED_ANSWER,
    Json,
    OwnFiles,
    Provider,
    Setup,
)
from signoff.workspace.sandbox.credentials import store_paths
from signoff.workspace.sandbox.policy import created, user_home

# What Codex would obey in the user's next session, outside our sandbox.
_SETTINGS = ("config.toml", "AGENTS.md", "AGENTS.override.md", "hooks.json")
_FOLDERS_OF_SETTINGS = ("rules", "prompts")


def codex_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or user_home(env) / ".codex")


def own_files(setup: Setup, env: Mapping[str, str]) -> OwnFiles:
    home = codex_home(env)
    settings = [*(home / name for name in _SETTINGS), *created(home / name for name in _FOLDERS_OF_SETTINGS)]
    return OwnFiles([home], [setup.project / ".codex", *settings], logins=store_paths(env, "codex"), watched=settings)


def thread_parameters(setup: Setup, hidden_variables: list[str], judges_settings: Json, *, own_sandbox: bool) -> Json:
    """The parameters that start or resume a thread.

    There is no `cwd`: with one, Codex writes the folder into the user's config.toml as trusted.
    """
    features = {"goals": False, "unbounded_connection_retries": False}  # both run on without being asked
    config: Json = {"features": features, "shell_environment_policy": {"exclude": hidden_variables}}
    config["allow_login_shell"] = False  # a login can reset PATH, and the agent must find what the checks find
    parameters: Json = {"config": config, "approvalPolicy": "never", "experimentalRawEvents": True}
    if setup.provider:
        config |= {"model_provider": PROVIDER, "model_providers": {PROVIDER: custom(setup.provider)}}
        parameters["modelProvider"] = PROVIDER
    if setup.system is not None:
        parameters["baseInstructions"] = setup.system
    if setup.research:
        config[f"mcp_servers.{RESEARCH}"] = _research_server(setup, hidden_variables)
    if setup.role == "judge":
        config |= judges_settings | {"features": features | judges_settings["features"]}
        return {**parameters, "sandbox": "read-only", "baseInstructions": JUDGE_SYSTEM}
    if setup.sandbox.confines:
        # Its own sandbox cannot always nest in ours. Under "never", it would refuse even `rm -f`.
        return {
            **parameters,
            "sandbox": "danger-full-access",
            "approvalPolicy": "on-request",
            "approvalsReviewer": "user",
        }
    if setup.role == "plan":
        return {**parameters, "sandbox": "read-only"}
    if not own_sandbox:
        return {**parameters, "sandbox": "danger-full-access"}
    config |= {"default_permissions": "signoff", "permissions": {"signoff": _permissions(setup)}}
    return parameters  # a `sandbox` would silently discard the profile


def custom(provider: Provider) -> Json:
    plain = {"name": PROVIDER, "base_url": provider.url, "env_key": PROVIDER_KEY, "wire_api": "responses"}
    # Codex speaks the stateful wire itself, and lets only a provider of this name compact.
    return {**plain, "name": "OpenAI", "supports_websockets": True} if provider.stateful else plain


def _research_server(setup: Setup, hidden_variables: list[str]) -> Json:
    """The entry for our MCP server. It names each variable, since Codex passes on no others, such as a proxy's."""
    program, *arguments = setup.research
    variables = [name for name in setup.environment.variables if name not in hidden_variables]
    server = {"command": program, "args": arguments, "env_vars": variables, "env": setup.research_variables}
    return {**server, "default_tools_approval_mode": "approve", "startup_timeout_sec": RESEARCH_TIMEOUT}


def _permissions(setup: Setup) -> Json:
    policy = setup.policy
    in_workspace = {".git": "write", **dict.fromkeys(setup.protected, "read")}
    filesystem = {
        **{str(path): "write" for path in policy.writable},
        **{
            str(path): "read"
            for path in policy.read_only
            if path.exists() and not path.is_relative_to(policy.workspace)
        },
        ":workspace_roots": in_workspace,
    }
    return {"extends": ":workspace", "filesystem": filesystem, "network": {"enabled": True}}


def answer(setup: Setup, method: str, request: Json) -> Json | None:
    """Answer a request of Codex's. Inside our sandbox all is granted, since the sandbox still limits it."""
    allowed = setup.sandbox.confines and setup.role != "judge"
    match method:
        case "item/commandExecution/requestApproval" | "item/fileChange/requestApproval":
            return {"decision": "accept" if allowed else "decline"}
        case "item/permissions/requestApproval":
            return {"permissions": request["permissions"] if allowed else {}}
        case "item/tool/requestUserInput":
            return {"answers": {question["id"]: {"answers": [UNATTENDED_ANSWER]} for question in request["questions"]}}
        case "mcpServer/elicitation/request":
            return {"action": "decline"}
    return None
