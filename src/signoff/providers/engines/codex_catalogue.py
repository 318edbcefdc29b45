"""The models that the installed Codex knows, with their windows and its prompt for each."""

import json
import os
import subprocess
from functools import cache
from tempfile import TemporaryDirectory

from signoff.providers.engines.base import Json


@cache
def bundled_models(executable: str) -> list[Json]:
    """Best first. It is empty if this Codex cannot say."""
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
