"""The models that the installed Codex knows, with their windows and its prompt for each."""

import json
import os
import subprocess
from functools import cache
from tempfile import TemporaryDirectory

from signoff.providers.engines import BundledPrompt
from signoff.providers.engines.base import Json


@cache
def bundled_models(executable: str) -> list[Json]:
    """Ask Codex for the models that it knows, best first. The list is empty if this Codex cannot say."""
    needed = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "COMSPEC") if name in os.environ}
    with TemporaryDirectory(ignore_cleanup_errors=True) as home:  # Codex writes there, and must use no login
        try:
            answer = subprocess.run(
                [executable, "debug", "models", "--bundled"], cwd=home, env={**needed, "CODEX_HOME": home},
                stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True,
            )  # fmt: skip
            return sorted(json.loads(answer.stdout)["models"], key=lambda model: model.get("priority") or 0)
        except (OSError, subprocess.SubprocessError, ValueError, LookupError, TypeError):
            return []


def bundled_prompts(executable: str) -> list[BundledPrompt]:
    """Codex's system prompt for each model that has one, best first."""
    return [
        BundledPrompt(model["slug"], model.get("display_name") or model["slug"], model["base_instructions"])
        for model in bundled_models(executable)
        if model.get("base_instructions")
    ]
