"""A home folder in which every engine knows only the scripted model, and dials nothing else."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

PROVIDER = "scripted"
_KEY = "made-up"
_WINDOWS_NEEDS = ("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP")
_QUIET = {
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "COPILOT_OFFLINE": "true",
    "npm_config_offline": "true",
}


def scratch_environment(home: Path, url: str, path: str, models: Iterable[str] = ("agent",)) -> dict[str, str]:
    """Write the engines' settings into `home`, and return an environment built from nothing."""
    models = list(models)
    write_files(
        home, {".config/opencode/opencode.json": _opencode(url, models), ".codex/config.toml": _codex(url, models)}
    )
    return {
        **{name: os.environ[name] for name in _WINDOWS_NEEDS if os.name == "nt" and name in os.environ},
        **_QUIET,
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PATH": path,
        "LANG": "C.UTF-8",
    }


def sign_in(engine: str, home: Path, url: str, models: Iterable[str] = ("agent",)) -> dict[str, str]:
    """Point one more engine at the scripted model, and return the variables to add for it.

    opencode and Codex need nothing more than `scratch_environment`.
    """
    model, *others = models
    root = url.removesuffix("/v1")
    match engine:
        case "claude":
            return {"ANTHROPIC_BASE_URL": root, "ANTHROPIC_API_KEY": _KEY, "ANTHROPIC_MODEL": model}
        case "gemini":
            write_files(home, {".gemini/settings.json": _gemini("gemini-api-key")})
            return {"GOOGLE_GEMINI_BASE_URL": root, "GEMINI_API_KEY": _KEY, "GEMINI_MODEL": model}
        case "qwen":
            write_files(home, {".qwen/settings.json": _gemini("openai")})
            return {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": _KEY, "OPENAI_MODEL": model}
        case "copilot":
            return {"COPILOT_PROVIDER_BASE_URL": url, "COPILOT_PROVIDER_API_KEY": _KEY, "COPILOT_MODEL": model}
        case "kimi":
            write_files(home, {".kimi-code/config.toml": _kimi(url, [model, *others])})
    return {}


def _opencode(url: str, models: list[str]) -> str:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "apiKey": _KEY},
        "models": {model: {"limit": {"context": 150_000, "output": 8_000}} for model in models},
    }
    enabled = [PROVIDER, "signoff"]  # opencode 2 does not let us add the one that stands for --provider-url
    return json.dumps(
        {"model": f"{PROVIDER}/{models[0]}", "enabled_providers": enabled, "provider": {PROVIDER: provider}}
    )


def _codex(url: str, models: list[str]) -> str:
    return f"""\
model = "{models[0]}"
model_provider = "{PROVIDER}"
web_search = "disabled"
analytics.enabled = false
features.plugins = false

[model_providers.{PROVIDER}]
name = "{PROVIDER}"
base_url = "{url}"
wire_api = "responses"
"""


def _gemini(login: str) -> str:
    """The settings of Gemini CLI, which Qwen Code shares."""
    return json.dumps(
        {
            "security": {"auth": {"selectedType": login}},
            "general": {"enableAutoUpdate": False, "maxAttempts": 1},
            "privacy": {"usageStatisticsEnabled": False},
        }
    )


def _kimi(url: str, models: list[str]) -> str:
    text = f"""\
default_model = "{models[0]}"
telemetry = false

[providers.{PROVIDER}]
type = "openai"
base_url = "{url}"
api_key = "{_KEY}"
"""
    for model in models:
        text += f'\n[models."{model}"]\nprovider = "{PROVIDER}"\nmodel = "{model}"\nmax_context_size = 150000\n'
    return text


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")
