"""Takes all tools from a Codex that serves as the judge."""

import json

from signoff.providers.engines.base import Json, Setup
from signoff.providers.engines.codex.catalogue import bundled_models

_CATALOGUE = "models-without-tools.json"
_FEATURES_OFF = (
    "shell_tool",
    "view_image",
    "sleep_tool",
    "code_mode",
    "code_mode_only",
    "multi_agent",
    "multi_agent_v2",
    "apps",
    "tool_suggest",
    "image_generation",
    "browser_use",
    "computer_use",
    "hooks",
)
_NO_TOOLS: Json = {
    "tool_mode": None,
    "multi_agent_version": None,
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}


def settings_without_tools(setup: Setup, users_config: Json) -> Json:
    """The settings for the judge's threads.

    No setting switches off the tools that a model's entry in the catalogue brings, such as `exec`. So the judge gets
    a catalogue of its own, which is written here.
    """
    config: Json = {
        "features": dict.fromkeys(_FEATURES_OFF, False),
        "agents": {"enabled": False},
        "tools": {"experimental_request_user_input": {"enabled": False}},
        "mcp_servers": {name: {"enabled": False} for name in users_config.get("mcp_servers") or {}},
        "web_search": "disabled",
    }
    if models := [model | _NO_TOOLS for model in bundled_models(setup.executable)]:
        (setup.policy.temp / _CATALOGUE).write_text(json.dumps({"models": models}), encoding="utf-8")
        config["model_catalog_json"] = str(setup.sandbox.temp_as_seen(setup.policy) / _CATALOGUE)
    return config
