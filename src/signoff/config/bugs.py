"""Reports an error that no code of ours expected: a line for the user, and its traceback in a file."""

import os
import time
import traceback
from contextlib import suppress
from pathlib import Path

from signoff import __version__
from signoff.config.classifier import is_secret
from signoff.config.home import Home
from signoff.config.keys import saved_keys
from signoff.config.secrets import secrets_of
from signoff.core.errors import SignoffError
from signoff.core.redact import Redactor, without_credentials
from signoff.core.text import harmless, one_line

ERROR_LOG = "errors.log"


def is_expected(error: Exception) -> bool:
    """Whether its own words tell the user what is wrong. A TimeoutError is an OSError too, but has no such words."""
    if isinstance(error, OSError):
        return error.errno is not None and not isinstance(error, TimeoutError)
    return isinstance(error, SignoffError)


def report_bug(error: Exception, folder: Path, redactor: Redactor) -> str:
    """Adds the traceback to the error log in `folder`, and returns a message that names the error and that file."""

    def without_secrets(text: str) -> str:
        return without_credentials(redactor.text(text))

    cause = f"{type(error).__name__}: {without_secrets(str(error))}".removesuffix(": ")
    message = f"Signoff met a bug of its own: {one_line(cause, 300).removesuffix('.')}."
    trace = harmless(without_secrets("".join(traceback.format_exception(error))))
    file = folder / ERROR_LOG
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(0o600)
        with file.open("a", encoding="utf-8", errors="backslashreplace") as stream:
            stream.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} signoff {__version__}\n{trace}\n")
    except OSError as problem:
        return f"{message} Its traceback could not be written to {file}: {problem.strerror}."
    return f"{message} Its traceback is in {file}"


def known_secrets(home: Home, project: Path = Path()) -> Redactor:
    """A redactor for where there is no run's: it knows the environment, the saved keys and a project's `.env`."""
    redactor = Redactor()
    # Any of these may be the very thing that has just failed.
    redactor.add(*(value for name, value in os.environ.items() if is_secret(name, value)))
    with suppress(Exception):
        redactor = secrets_of(project, None)
    with suppress(Exception):
        redactor.add(*saved_keys(home))
    return redactor
