"""Reads an engine's version, and compares it with the tested one."""

import json
import os
import re
import subprocess
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from signoff.config.files import write_text
from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.core.text import digest
from signoff.providers.engines import EngineSpec
from signoff.providers.engines.base import EngineError

_SMALLEST_PROGRAM = 20_000_000
"""In bytes. A smaller file may be a script or a shim, which can stay the same while the program behind it changes."""
_ANSWER_LASTS = 300


def version_in(text: str) -> str:
    """The first version number in the text, or an empty string."""
    match = re.search(r"\d+\.\d+\.\d+", text)
    return match[0] if match else ""


def ask_version(executable: str) -> str:
    """Run the program with --version. Returns an empty string if it fails or gives none."""
    try:
        answer = subprocess.run(
            [executable, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if answer.returncode else version_in(answer.stdout.decode(errors="replace"))


def version_of(executable: str) -> str:
    """Like `ask_version`, but seldom starts the program, which can take a second."""
    try:
        status = os.stat(executable)
    except OSError:
        return ""
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} "
    file = Path(executable).resolve()
    # A version manager links the names of all its programs to one file of its own.
    if file.stem == Path(executable).stem and status.st_size >= _SMALLEST_PROGRAM:
        return _npm_version(file) or _remembered_version(file, stamp)
    return _recent_version(executable, stamp)


def _recent_version(executable: str, stamp: str) -> str:
    """The program's answer, which this process keeps for a few minutes."""
    return _ask_once(executable, stamp, time.monotonic() // _ANSWER_LASTS)


@lru_cache
def _ask_once(executable: str, _stamp: str, _period: float) -> str:
    return ask_version(executable)


def _npm_version(file: Path) -> str:
    """The version of the npm package whose command this file is, or an empty string."""
    package = file.parent.parent
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        manifest = json.loads((package / "package.json").read_bytes())
        if file in (package / command for command in manifest["bin"].values()):
            return version_in(manifest["version"])
    return ""


def _remembered_version(file: Path, stamp: str) -> str:
    """Ask a program once, and keep its answer on disk until the file's stamp changes."""
    home = Home.find()
    note = home.state / "engine-versions" / digest(file)
    with suppress(OSError, ValueError):
        if (text := note.read_text(encoding="utf-8")).startswith(stamp):
            return text.removeprefix(stamp)
    if version := _recent_version(str(file), stamp):
        with suppress(OSError, InputError):  # it is asked again the next time
            home.create()
            note.parent.mkdir(exist_ok=True)
            write_text(note, stamp + version)
    return version


def major(version: str) -> str:
    return version.partition(".")[0]


def nearest_tested(spec: EngineSpec, version: str) -> str | None:
    """The tested version with the same major number. With none we cannot drive the program, whose API differs."""
    tested = (spec.tested_version, *spec.other_tested_versions)
    return next((other for other in tested if major(other) == major(version)), None)


def check_version(spec: EngineSpec, version: str) -> list[str]:
    """Return a warning for an untested version. Raises EngineError for one that we cannot drive."""
    tested = nearest_tested(spec, version)
    if version == tested:
        return []
    remedy = f"`signoff engines install {spec.name}` installs {spec.tested_version} beside it."
    if version and not tested:
        raise EngineError(f"{spec.name} {version} is not supported. {remedy}")
    if tested in spec.other_tested_versions:  # our copy would not be used in its place
        remedy = f"The tested version is {tested}."
    return [f"{spec.name} {version or 'of an unknown version'} is untested. {remedy}"]


def is_newer(version: str, than: str) -> bool:
    return _numbers(version) > _numbers(than)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part]
