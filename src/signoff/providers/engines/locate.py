"""Finds an engine's program, checks its version, and installs the tested one."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from itertools import chain

from filelock import FileLock

from signoff.config.files import remove_folder
from signoff.config.home import Home
from signoff.config.settings import EngineName, Settings
from signoff.core.errors import InputError
from signoff.core.redact import without_credentials
from signoff.providers.engines.base import EngineError


@dataclass(frozen=True)
class EngineRelease:
    package: str
    version: str


TESTED: dict[EngineName, EngineRelease] = {
    "opencode": EngineRelease("opencode-ai", "1.19.5"),
    "codex": EngineRelease("@openai/codex", "0.177.3"),
}


def installed(name: EngineName, home: Home) -> str | None:
    """Our own copy."""
    return shutil.which(name, path=home.engines / name / "node_modules/.bin")


def find(name: EngineName, settings: Settings, home: Home) -> str | None:
    """The setting, else our own copy, else the one on PATH. `which` also finds `opencode.cmd` on Windows."""
    chosen = settings.opencode_executable if name == "opencode" else settings.codex_executable
    found = shutil.which(os.path.expanduser(chosen)) if chosen else installed(name, home) or shutil.which(name)
    if chosen and not found:
        raise InputError(f"The setting {name}_executable names {chosen}, which is no program.")
    return os.path.abspath(found) if found else None


def preferred(settings: Settings, home: Home) -> EngineName:
    """An engine of the user's own comes first. They may never have signed in to a copy of ours, such as the demo's."""
    own = (name for name in TESTED if getattr(settings, f"{name}_executable") or shutil.which(name))
    ours = (name for name in TESTED if installed(name, home))
    first: EngineName = next(chain(own, ours, TESTED))
    return settings.engine or first


def choose(settings: Settings, home: Home) -> tuple[EngineName, str]:
    if executable := find(name := preferred(settings, home), settings, home):
        return name, executable
    missing = f"{name} was not found" if settings.engine else "Neither opencode nor codex was found"
    raise EngineError(f"{missing}. Install it with `signoff engines install {name}`, or put yours on PATH.")


def version_in(text: str) -> str:
    match = re.search(r"\d+\.\d+\.\d+", text)
    return match[0] if match else ""


def ask_version(executable: str) -> str:
    try:
        answer = subprocess.run(
            [executable, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return version_in(answer.stdout.decode(errors="replace"))


def check_version(name: EngineName, version: str) -> list[str]:
    """Warnings. A new major version has another API, and is refused."""
    tested = TESTED[name].version
    mend = f"`signoff engines install {name}` installs {tested} beside it."
    if version and version.split(".")[0] != tested.split(".")[0]:
        raise EngineError(f"{name} {version} is not supported. {mend}")
    return [] if version == tested else [f"{name} {version or 'of an unknown version'} is untested. {mend}"]


def install(name: EngineName, settings: Settings, home: Home) -> None:
    """Install beside the present copy and then swap, so that a failure leaves that one working."""
    npm = shutil.which("npm")
    if not npm:
        raise EngineError(f"Installing {name} needs npm. Install Node.js 20 or newer, and try again.")
    release, target, draft = TESTED[name], home.engines / name, home.engines / f"{name}.new"
    home.create()
    home.engines.mkdir(exist_ok=True)
    env = {**os.environ, **({"npm_config_registry": settings.npm_registry} if settings.npm_registry else {})}
    with FileLock(home.engines / f"{name}.lock"):
        remove_folder(draft)
        command = [
            npm,
            "install",
            "--no-audit",
            "--no-fund",
            "--prefix",
            str(draft),
            f"{release.package}@{release.version}",
        ]
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        program = shutil.which(name, path=draft / "node_modules/.bin")
        if done.returncode or not program or ask_version(program) != release.version:
            remove_folder(draft)
            words = without_credentials(done.stderr.decode(errors="replace"))[-1500:].strip()
            raise EngineError(f"npm could not install a working {release.package} {release.version}.\n{words}")
        remove_folder(target)
        draft.rename(target)


def is_newer(version: str, than: str) -> bool:
    return [int(part) for part in version.split(".") if part] > [int(part) for part in than.split(".")]
