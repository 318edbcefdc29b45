"""Turns an exception into a message and an exit code."""

from signoff.config.bugs import is_expected, known_secrets, report_bug
from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.ui.cli.console import complain


def report_error(error: Exception) -> int:
    """Print the error without a traceback, and return the exit code for it."""
    if is_expected(error):
        complain(str(error))
    else:
        home = Home.find()
        complain(report_bug(error, home.state, known_secrets(home)))
    if isinstance(error, InputError):
        return 2
    return 1
