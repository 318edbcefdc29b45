"""Installs the tested version of an engine into Signoff's own folder."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from signoff.config.files import remove_folder, write_text
from signoff.config.home import Home
from signoff.config.settings.agent import AgentSettings
from signoff.core.redact import without_credentials
from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import EngineError
from signoff.providers.engines.versions import ask_version, is_newer


class EngineInstaller(Protocol):
    """One way to obtain an engine's program."""

    @property
    def tool(self) -> str:
        """What does the installing, for messages."""

    def programs_in(self, folder: Path) -> Path:
        """Where the programs are after an installation into `folder`."""

    def install(self, spec: EngineSpec, folder: Path, settings: AgentSettings) -> list[str]:
        """Install the tested version into a new folder, and return warnings. Raises EngineError unless it works."""


@dataclass(frozen=True)
class NpmPackage:
    package: str
    tool = "npm"

    def programs_in(self, folder: Path) -> Path:
        return folder / "node_modules/.bin"

    def install(self, spec: EngineSpec, folder: Path, settings: AgentSettings) -> list[str]:
        npm = shutil.which("npm")
        if not npm:
            raise EngineError(f"Installing {spec.name} needs npm. Install Node.js 22 or newer, and try again.")
        env = dict(os.environ)
        if settings.npm_registry:
            env["npm_config_registry"] = settings.npm_registry
        # npm 12 runs no install script unless this file allows it, and several engines put their program in place so.
        folder.mkdir(parents=True)
        write_text(folder / "package.json", json.dumps({"private": True, "allowScripts": {self.package: True}}))
        release = f"{self.package}@{spec.tested_version}"
        command = [npm, "install", "--no-audit", "--no-fund", "--prefix", str(folder), release]
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        program = shutil.which(spec.program, path=self.programs_in(folder))
        warnings = self._node_warnings(spec, folder)
        if not done.returncode and program and ask_version(program) == spec.tested_version:
            return warnings
        if not done.returncode and _ignores_scripts(npm, env):
            warnings.append(
                "Your npm has ignore-scripts set, and the package may need its install script. "
                "Set the variable npm_config_ignore_scripts to false for this command."
            )
        failure = f"npm could not install a working {self.package} {spec.tested_version}."
        output = without_credentials(done.stderr.decode(errors="replace"))[-1500:].strip()
        raise EngineError("\n".join([" ".join([failure, *warnings]), output]).strip())

    def _node_warnings(self, spec: EngineSpec, folder: Path) -> list[str]:
        """Say so if the installed package asks for a newer Node.js than the user's. npm installs it all the same."""
        try:
            manifest = json.loads((folder / "node_modules" / self.package / "package.json").read_bytes())
            oldest = re.match(r"\s*(?:>=|\^)\s*v?(\d+(?:\.\d+)*)", manifest["engines"]["node"])
        except (OSError, ValueError, LookupError, TypeError):
            return []
        present = ask_version(shutil.which("node") or "node")
        if not (oldest and present and is_newer(oldest[1], present)):
            return []
        return [
            f"{spec.title} needs Node.js {oldest[1]} or newer, and the node on your PATH is {present}. "
            "Upgrade Node.js to use it."
        ]


def _ignores_scripts(npm: str, env: dict[str, str]) -> bool:
    command = [npm, "config", "get", "ignore-scripts"]
    answer = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return answer.stdout.strip() == b"true"


def install_tested(spec: EngineSpec, settings: AgentSettings, home: Home) -> list[str]:
    """Install beside the present copy and then swap, so that a failure leaves that one working. Returns warnings."""
    target = home.engines / spec.name
    draft = home.engines / f"{spec.name}.new"
    home.create()
    home.engines.mkdir(exist_ok=True)
    with FileLock(home.engines / f"{spec.name}.lock"):
        remove_folder(draft)
        try:
            warnings = spec.installer.install(spec, draft, settings)
        except EngineError:
            remove_folder(draft)
            raise
        remove_folder(target)
        draft.rename(target)
    return warnings
