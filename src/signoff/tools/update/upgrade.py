"""Replaces Signoff with a newer offer, and makes sure of the result."""

import platform
import shlex
import sys

from packaging.version import Version

from signoff.core.errors import SignoffError
from signoff.core.redact import without_credentials
from signoff.core.text import some
from signoff.tools.update import programs
from signoff.tools.update.active import active_commands
from signoff.tools.update.installation import NAME, Installation
from signoff.tools.update.installers import installer_of
from signoff.tools.update.programs import Say
from signoff.tools.update.releases import parse_version
from signoff.tools.update.sources import Offer


def upgrade(installation: Installation, offer: Offer, say: Say) -> Version:
    """Install the offer, and return the version that now starts."""
    if offer.instead:
        raise SignoffError(f"Signoff was not updated. {offer.instead}")
    installer = installer_of(installation)
    command = installer.command_for(offer.wanted)
    if active := active_commands(installation.prefix):
        raise SignoffError(
            f"Signoff was not updated, because this installation is in use: {some(active)}. "
            "Let that end, or stop it, and try again. `signoff resume` continues a run that was stopped."
        )
    if platform.system() == "Windows":
        raise SignoffError(
            "Windows locks a running program, so Signoff cannot replace itself. "
            f"In PowerShell, run:\n{without_credentials(_for_powershell(command))}"
        )
    say(f"$ {without_credentials(shlex.join(command))}")
    code = programs.run_streaming(command, installer.variables, say)
    return _verified(offer.version, code)


def _verified(expected: Version, exit_code: int) -> Version:
    failed = f"The update to {expected} failed."
    if exit_code:
        failed = f"The update to {expected} failed: the installer exited with {exit_code}."
    try:
        answer = programs.output_of([sys.executable, "-E", "-P", "-m", NAME, "--version"], about="start Signoff")
    except (SignoffError, OSError) as error:
        raise SignoffError(f"{failed} Signoff no longer starts, so install it again. {error}") from None
    version = parse_version(answer.strip().removeprefix(NAME))
    if exit_code or version is None or version < expected:
        raise SignoffError(f"{failed} Signoff is at {version or 'an unknown version'}.")
    return version


def _for_powershell(command: list[str]) -> str:
    return " ".join(["&", *("'" + word.replace("'", "''") + "'" for word in command)])
