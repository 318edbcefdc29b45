"""Adds our values to environment variables, and keeps the user's own."""

import os
import shlex
from collections.abc import Iterable, Mapping

from signoff.checks.runners.base import Variable
from signoff.checks.syntax.shell import assignments


def in_environment(variables: Iterable[Variable], env: Mapping[str, str]) -> dict[str, str]:
    """The new value of each variable, with ours in front of the one in `env`."""
    values: dict[str, str] = {}
    for variable in variables:
        rest = values.get(variable.name) or env.get(variable.name) or variable.default
        if rest and variable.separator is not None:
            values[variable.name] = variable.value + variable.separator + rest
        else:
            values[variable.name] = variable.value
    return values


def in_command(variables: Iterable[Variable], command: str) -> str:
    """The command, with our value in front wherever it assigns to one of the variables."""
    script = os.fsencode(command)
    insertions = []
    found = list(assignments(script))
    for variable in variables:
        for assignment in found:
            if assignment.name != variable.name or variable.separator is None:
                continue
            text = shlex.quote(variable.value)
            if not assignment.is_empty:
                text += shlex.quote(variable.separator)  # by itself, as `~` is expanded only after a bare colon
            if not (assignment.in_quotes and "'" in text):  # our quotes could end those around it
                insertions.append((assignment.value_at, text))
    for position, text in sorted(insertions, reverse=True):
        script = script[:position] + os.fsencode(text) + script[position:]
    return os.fsdecode(script)
