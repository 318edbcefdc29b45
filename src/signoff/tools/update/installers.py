"""The commands with which pip, uv and pipx look at their index and replace Signoff."""

import json
import re
import shlex
import site
import sys
import sysconfig
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from signoff.core.errors import SignoffError
from signoff.tools.update import programs, receipt
from signoff.tools.update.installation import NAME, Installation

_PIP = (sys.executable, "-P", "-m", "pip", "--disable-pip-version-check", "--no-input")
# Wheels only: to learn the version of anything else, an installer runs its code.
_LOOK_ONLY = ("--quiet", "--no-deps", f"--only-binary={NAME}")


@dataclass(frozen=True)
class Installer:
    command: Sequence[str]
    """All but the requirement."""
    extras: Sequence[str]
    uv: str | None = None
    """Set if uv is what reads the index."""
    index_options: Sequence[str] = ()
    variables: dict[str, str] = field(default_factory=dict)

    def command_for(self, wanted: str) -> list[str]:
        """The command that installs `wanted`.

        The requirement begins with the name, so nothing in `wanted` can become an option.
        """
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        return [*self.command, f"{NAME}{extras}{wanted}"]

    def offered(self, specifier: str = "") -> Version:
        """The version that it would take from its index, by the user's own settings."""
        wanted = NAME + specifier
        options = [*_LOOK_ONLY, *self.index_options]
        about = f"find {wanted} in the installer's index"
        if self.uv:
            resolve = [self.uv, "pip", "compile", f"--python={sys.executable}", f"--refresh-package={NAME}"]
            answer = programs.output_of([*resolve, *options, "-"], about=about, given=wanted)
        else:
            rehearse = [*_PIP, "install", "--dry-run", "--ignore-installed", "--report=-"]
            answer = programs.output_of([*rehearse, *options, wanted], about=about)
        try:
            if self.uv:
                return Version(re.findall(rf"^{NAME}==(\S+)", answer, re.MULTILINE)[0])
            return Version(json.loads(answer)["install"][0]["metadata"]["version"])
        except (LookupError, ValueError):
            raise SignoffError(f"Could not {about}: its answer names no version.") from None


def installer_of(installation: Installation) -> Installer:
    """Find the installer. Raises, with what to do instead, if Signoff must leave this installation alone."""
    _refuse_what_others_manage(installation)
    for name, read in (("uv-receipt.toml", _uv_tool), ("pipx_metadata.json", _pipx)):
        if (record := installation.prefix / name).is_file():
            try:
                return read(installation, record.read_text("utf-8"))
            except (LookupError, TypeError, ValueError):
                raise SignoffError(f"Could not understand {record}. Install Signoff again.") from None
    if installation.installer == "uv":
        uv = programs.find("uv")
        command = [uv, "pip", "install", f"--python={sys.executable}", f"--reinstall-package={NAME}"]
        return Installer(command, installation.extras, uv)
    if installation.installer == "pip":
        command = [*_PIP, "install", "--upgrade"]
        if installation.location == _user_packages():
            command.append("--user")
        return Installer(command, installation.extras)
    by = installation.installer or "an installer that left no name"
    raise SignoffError(f"Signoff was installed by {by}. Update it with that: it can drive only uv, pipx and pip.")


def _refuse_what_others_manage(installation: Installation) -> None:
    prefix = installation.prefix
    of_pipx_run = (prefix / "pipx_metadata.json").is_file() and prefix.parent.name != "venvs"
    if of_pipx_run or prefix.parent.name.startswith("archive-v"):
        raise SignoffError("This is a cached copy. For a fresh one, use `uvx --refresh` or `pipx run --no-cache`.")
    lock = prefix.parent / "uv.lock"
    if lock.is_file() and f'\nname = "{NAME}"\n' in lock.read_text("utf-8", "replace"):
        raise SignoffError(f"{lock} holds Signoff's version. In that project, run: uv sync --upgrade-package {NAME}")
    if installation.location not in (Path(sysconfig.get_path("purelib")).resolve(), _user_packages()):
        raise SignoffError(
            f"Signoff is in {installation.location}, where this Python installs nothing. "
            "Update it in the way that it was put there."
        )


def _user_packages() -> Path:
    return Path(site.getusersitepackages()).resolve()


def _uv_tool(installation: Installation, record: str) -> Installer:
    """The installer of a uv tool. It installs again, since `uv tool upgrade` cannot leave a tag or a pin."""
    tool = tomllib.loads(record)["tool"]
    uv = programs.find("uv")
    options = receipt.options(tool)
    # With another Python than it has now, uv would delete the environment before it knew that the build works.
    python = getattr(sys, "_base_executable", sys.executable)
    command = [uv, "tool", "install", f"--python={python}", f"--reinstall-package={NAME}"]
    folders = {"UV_TOOL_DIR": str(installation.prefix.parent), "UV_TOOL_BIN_DIR": str(receipt.bin_folder(tool))}
    return Installer(
        [*command, *options, *receipt.installed_alongside(tool)], receipt.extras(tool), uv, options, folders
    )


def _pipx(installation: Installation, record: str) -> Installer:
    """The installer of a pipx program. It installs again, since `pipx upgrade` cannot leave a tag."""
    recorded = json.loads(record)
    pipx = programs.find("pipx")
    package = recorded["main_package"]
    environment = installation.prefix.name
    if package["package"] != NAME:
        raise SignoffError(f"Signoff was injected into {environment}. Update it with `pipx inject --force`.")
    if package.get("pinned"):
        raise SignoffError(f"Signoff is pinned. To update it, first run: pipx unpin {environment}")
    if package.get("lock_file"):
        raise SignoffError("A lock file holds Signoff's version. Renew that, and give it to pipx again.")
    options = [option for option in package["pip_args"] if option != "--force-reinstall"]
    command = [pipx, "install", "--force"]
    command += [f"--suffix={package['suffix']}"] if package.get("suffix") else []
    command += [f"--pip-args={shlex.join(options)}"] if options else []
    command += ["--include-deps"] if package.get("include_dependencies") else []
    uv = programs.find("uv", Path(pipx).resolve().parent) if recorded.get("backend") == "uv" else None
    return Installer(command, installation.extras, uv, options, {"PIPX_HOME": str(installation.prefix.parent.parent)})
