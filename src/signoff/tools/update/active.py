"""Other processes of this installation. They import late, so an update would give them a mix of two versions."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import psutil

_PYTHON = re.compile(r"python[\d.]*[tw]?(\.exe)?", re.IGNORECASE)
_SIGNOFF = re.compile(r"signoff\b.*")


def active_commands(prefix: Path) -> list[str]:
    """The installation's other processes, each as its command and id. Other arguments may hold secrets."""
    own = psutil.Process()
    found = []
    launchers = {parent.pid for parent in own.parents()}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            command = _command_of(process, prefix.resolve()) if process.pid != own.pid else None
            if command and not (command == "signoff update" and process.pid in launchers):
                found.append(f"{command} (process {process.pid})")
    return found


def _command_of(process: psutil.Process, prefix: Path) -> str | None:
    python, *arguments = process.cmdline() or [""]
    if not _PYTHON.fullmatch(Path(python).name):
        return None
    program, subcommand, *_ = [*(word for word in arguments if not word.startswith("-")), "", ""]
    if not _SIGNOFF.fullmatch(Path(program).name):
        return None
    if not os.path.dirname(python):
        python = shutil.which(python, path=process.environ().get("PATH")) or python
    # An environment's python is a link out of it, and a tool's script is a link into it.
    folders = [Path(process.cwd(), python).parent.resolve()]
    if "-m" not in arguments[: arguments.index(program)]:
        folders.append(Path(process.cwd(), program).resolve().parent)
    if not any(prefix in (folder, folder.parent) for folder in folders):
        return None
    return Path(program).name if program == "signoff.workflows.queue" else f"signoff {subcommand}".strip()
