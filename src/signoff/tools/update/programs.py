"""Runs git and the installers. All that they say is passed on without credentials."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from signoff.core.errors import SignoffError
from signoff.core.redact import without_credentials
from signoff.core.text import clip

Say = Callable[[str], None]

_PATIENCE_SECONDS = 180
# Set in a git hook, these would turn git to the hook's repository.
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


def find(name: str, *also_in: Path) -> str:
    folders = [*os.get_exec_path(), Path(sys.executable).parent, *also_in]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if not found:
        raise SignoffError(f"This needs {name}, which is not on the PATH. Put it there, and try again.")
    return os.path.abspath(found)


def output_of(command: Sequence[str], *, about: str, given: str = "") -> str:
    """What a command prints. `about` completes the words "Could not"."""
    try:
        done = subprocess.run(
            command, input=given, capture_output=True, encoding="utf-8", errors="replace",
            cwd=_neutral_folder(), env=_environment({}), timeout=_PATIENCE_SECONDS, check=False,
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        raise SignoffError(f"Could not {without_credentials(about)}: no answer in {_PATIENCE_SECONDS} s.") from None
    if done.returncode:
        raise SignoffError(clip(without_credentials(f"Could not {about}:\n{done.stderr.strip()}"), 2000))
    return done.stdout


def run_streaming(command: Sequence[str], variables: Mapping[str, str], say: Say) -> int:
    """Runs a command to its end, passing on each line as it comes. Returns its exit code."""
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        encoding="utf-8", errors="replace", cwd=_neutral_folder(), env=_environment(variables),
    ) as process:  # fmt: skip
        for line in process.stdout or ():
            say(without_credentials(line.rstrip()))
    return process.returncode


def _neutral_folder() -> Path:
    """A folder to run installers in, so that the settings of the current project do not choose the index."""
    return Path(sys.prefix).parent


def _environment(variables: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    plain = {"GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1", "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
    return {**inherited, **plain, **variables}
