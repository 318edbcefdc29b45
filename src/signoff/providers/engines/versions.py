"""Reads an engine's version, and compares it with the tested one."""

import re
import subprocess

from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import EngineError


def version_in(text: str) -> str:
    """The first version number in the text, or an empty string."""
    match = re.search(r"\d+\.\d+\.\d+", text)
    return match[0] if match else ""


def ask_version(executable: str) -> str:
    """Run the program with --version. Returns an empty string if it gives none."""
    try:
        answer = subprocess.run(
            [executable, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return version_in(answer.stdout.decode(errors="replace"))


def check_version(spec: EngineSpec, version: str) -> list[str]:
    """Return a warning for an untested version. Raises EngineError for another major one, whose API differs."""
    if version == spec.tested_version:
        return []
    remedy = f"`signoff engines install {spec.name}` installs {spec.tested_version} beside it."
    if version and version.split(".")[0] != spec.tested_version.split(".")[0]:
        raise EngineError(f"{spec.name} {version} is not supported. {remedy}")
    return [f"{spec.name} {version or 'of an unknown version'} is untested. {remedy}"]


def is_newer(version: str, than: str) -> bool:
    return _numbers(version) > _numbers(than)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part]
