"""Installs the tested version of an engine into Signoff's own folder."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from signoff.config.files import remove_folder
from signoff.config.home import Home
from signoff.config.settings.agent import AgentSettings
from signoff.core.redact import without_credentials
from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import EngineError
from signoff.providers.engines.versions import ask_version


class EngineInstaller(Protocol):
    """One way to obtain an engine's program."""

    @property
    def tool(self) -> str:
        """What does the installing, for messages."""

    def programs_in(self, folder: Path) -> Path:
        """Where the programs are after an installation into `folder`."""

    def install(self, spec: EngineSpec, folder: Path, settings: AgentSettings) -> None:
        """Install the tested version into a new folder. Raises EngineError unless it works afterwards."""


@dataclass(frozen=True)
class NpmPackage:
    package: str
    tool = "npm"

    def programs_in(self, folder: Path) -> Path:
        return folder / "node_modules/.bin"

    def install(self, spec: EngineSpec, folder: Path, settings: AgentSettings) -> None:
        npm = shutil.which("npm")
        if not npm:
            raise EngineError(f"Installing {spec.name} needs npm. Install Node.js 20 or newer, and try again.")
        env = dict(os.environ)
        if settings.npm_registry:
            env["npm_config_registry"] = settings.npm_registry
        release = f"{self.package}@{spec.tested_version}"
        command = [npm, "install", "--no-audit", "--no-fund", "--prefix", str(folder), release]
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        program = shutil.which(spec.program, path=self.programs_in(folder))
        if done.returncode or not program or ask_version(program) != spec.tested_version:
            output = without_credentials(done.stderr.decode(errors="replace"))[-1500:].strip()
            raise EngineError(f"npm could not install a working {self.package} {spec.tested_version}.\n{output}")


def install_tested(spec: EngineSpec, settings: AgentSettings, home: Home) -> None:
    """Install beside the present copy and then swap, so that a failure leaves that one working."""
    target = home.engines / spec.name
    draft = home.engines / f"{spec.name}.new"
    home.create()
    home.engines.mkdir(exist_ok=True)
    with FileLock(home.engines / f"{spec.name}.lock"):
        remove_folder(draft)
        try:
            spec.installer.install(spec, draft, settings)
        except EngineError:
            remove_folder(draft)
            raise
        remove_folder(target)
        draft.rename(target)
