"""Recognises where a shell command starts a test runner."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from signoff.checks.runners.base import Runner
from signoff.checks.runners.registry import RUNNERS
from signoff.checks.syntax.shell import SimpleCommand, redirects_output, simple_commands

# Programs that start the program named after them, each with those of its options that take a value.
_LAUNCHERS = {
    "python": "-W -X",
    "coverage run": "--source --rcfile --include --omit --data-file",
    "uv run": "--with --with-requirements --extra --group --python -p --project --directory --package --env-file",
    "poetry run": "",
    "pipenv run": "",
    "bundle exec": "",
    "npx": "--package -p",
    "bunx": "--package -p",
    "pnpm exec": "",
    "env": "-u -C",
    "cross-env": "",
    "timeout": "-s -k",
}
# An option, an assignment, or the duration after `timeout`.
_LAUNCHERS_OWN_WORD = re.compile(r"-.*|\w+=.*|[\d.]+[smhd]?", re.DOTALL)
_RUNS_NO_TEST = re.compile(r"(?:--(?:collect-only|co|version|no-run|list[\w-]*|help|bench)|-bench|-list|-c)(?:=.*)?")


@dataclass(frozen=True)
class Invocation:
    """One start of a runner."""

    runner: Runner
    start: str
    """The command up to the runner's arguments, with its variables and launchers, as shell text."""
    arguments: tuple[str, ...]


def invocations(command: str) -> Iterator[Invocation]:
    """The runners that a command starts by itself, and not through a script or a Makefile."""
    for part in simple_commands(command) or ():
        if invocation := _invocation(part):
            yield invocation


def must_report_tests(command: str) -> bool:
    """Whether a command starts a runner so that it runs tests, and lets us see what the runner prints."""
    runs_tests = any(not any(map(_RUNS_NO_TEST.fullmatch, found.arguments)) for found in invocations(command))
    return runs_tests and not redirects_output(command)


def _invocation(part: SimpleCommand) -> Invocation | None:
    words = [word.text for word in part.words]
    at = _after_launchers(words)
    for runner in RUNNERS:
        for command in runner.commands:
            if _begins_with(words[at:], command):
                end = at + len(command.split())
                start = " ".join([*part.assignments, *(word.source for word in part.words[:end])])
                return Invocation(runner, start, tuple(words[end:]))
    return None


def _after_launchers(words: Sequence[str]) -> int:
    """The position of the program that the launchers start in the end."""
    at = 0
    while launcher := next((name for name in _LAUNCHERS if _begins_with(words[at:], name)), None):
        at += len(launcher.split())
        while at < len(words) and _LAUNCHERS_OWN_WORD.fullmatch(words[at]):
            at += 2 if words[at] in _LAUNCHERS[launcher].split() else 1
    return at


def _begins_with(words: Sequence[str], command: str) -> bool:
    if not words:
        return False
    program, *subcommands = command.split()
    name = re.sub(r"^python[\d.]+$", "python", os.path.basename(words[0]))
    return name == program and list(words[1 : 1 + len(subcommands)]) == subcommands
