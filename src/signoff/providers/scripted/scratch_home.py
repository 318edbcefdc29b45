"""A home folder in which both engines know only the scripted model, and dial nothing else."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

PROVIDER = "scripted"
_WINDOWS_NEEDS = ("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP")


def scratch_environment(home: Path, url: str, path: str, models: Iterable[str] = ("agent",)) -> dict[str, str]:
    """Writes the engines' settings into `home`, and returns an environment built from nothing."""
    models = list(models)
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "apiKey": "made-up"},
        "models": {model: {"limit": {"context": 150_000, "output": 8_000}} for model in models},
    }
    opencode = {"model": f"{PROVIDER}/{models[0]}", "enabled_providers": [PROVIDER], "provider": {PROVIDER: provider}}
    codex = f"""\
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
    write_files(home, {".config/opencode/opencode.json": json.dumps(opencode), ".codex/config.toml": codex})
    return {
        **{name: os.environ[name] for name in _WINDOWS_NEEDS if os.name == "nt" and name in os.environ},
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PATH": path,
        "LANG": "C.UTF-8",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "npm_config_offline": "true",
    }


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")
