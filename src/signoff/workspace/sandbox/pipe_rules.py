"""Says, for each command that writes into a pipe, which of its exit codes is a failure of the check."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

Rule = Literal["strict", "search", "ignored"]
"""Any code but 0 is a failure; any but 0 and 1, which says that nothing was found; or none is."""


def _program(names: str) -> re.Pattern[str]:
    return re.compile(rf"(?:\w+=\S* +)*(?:\S*/)?(?:{names})(?:\s|$)")


_GREP = _program(r"[efz]?grep|rg|git grep")
_COMPARES = _program(r"diff|cmp|pgrep|git diff")
_DISPLAYS = _program(r"head|tail|tee|cat|sed|sort|uniq|cut|tr|nl|fold|fmt|column|less|more|tac|rev|ts")
_PASSES_ON = _program(r"[ef]?grep|rg|sed|awk|cut|tr|cat|tee|uniq|fold|jq|base64|xxd|od")
_ENDLESS = re.compile(
    r"^(?:yes|watch|while (?:true|:))(?:[\s;]|$)|/dev/(?:u?random|zero)\b"
    r"|\b(?:tail|logs|journalctl)\b.* (?:-[a-z\d]*[fF]|--follow)\b"
)
_CHECKER = re.compile(
    r"""(?:^|[\s/('"])(?:py\.?test|unittest|doctest|jest|vitest|mocha|rspec|phpunit|ctest|bats|tox|nox|make|just"""
    r"|mvnw?|gradlew?|--test|ruff|mypy|eslint|tsc"
    r"|(?:\w+[_-])?(?:runtests|tests?|checks?|ci|lint|build)(?:[_:-]\w+)*)"
    r"""(?:\.(?:sh|bash|py|[cm]?[jt]s))?(?=[\s;)'"]|$)"""
)
_QUIET = re.compile(r"\s(?:-[a-zA-Z]*q[a-zA-Z]*|--quiet|--silent)(?:\s|$)|> */dev/null")
_INVERTED = re.compile(r"\s(?:-[a-zA-Z]*v[a-zA-Z]*|--invert-match)(?:\s|$)")
_SUCCESS = re.compile(r"\b(?:pass(?:ed|ing)?|ok|success\w*|succeeded|0 (?:fail|error)\w*)\b", re.IGNORECASE)


def runs_checks(command: str) -> bool:
    """Whether it looks like a test runner, a linter or a build, whose failure always counts."""
    is_filter = _GREP.match(command) or _DISPLAYS.match(command)
    return not is_filter and bool(_CHECKER.search(command))


def only_display(commands: Sequence[str]) -> bool:
    """Whether they all just show their input, so that their exit codes say nothing about it."""
    return all(map(_DISPLAYS.match, commands))


def endless(commands: Sequence[str]) -> Iterator[bool]:
    """For each command, whether it is known to write until its reader leaves."""
    fed_for_ever = False
    for command in commands:
        never_ends = bool(_ENDLESS.search(command)) and not runs_checks(command)
        fed_for_ever = never_ends or (fed_for_ever and bool(_PASSES_ON.match(command)))
        yield fed_for_ever


def rule_for(commands: Sequence[str], number: int) -> Rule:
    """Which exit codes are a failure for the command at `number` in a pipeline."""
    command, readers = commands[number], commands[number + 1 :]
    if runs_checks(command):
        return "strict"
    if only_display(readers):
        # A grep in the middle thins out what is shown. At the start, it is the check itself.
        return "search" if number and _GREP.match(command) else "strict"
    if _GREP.match(command) or _COMPARES.match(command):
        return "search"
    if "2>&1" in command and _looks_for_a_message(readers[-1]):
        return "ignored"
    # As in `ls *.orig 2>/dev/null | wc -l`, where the error is the expected way to find nothing.
    return "ignored" if re.match(r"(?:ls|cat|find) .*2> */dev/null", command) else "strict"


def _looks_for_a_message(reader: str) -> bool:
    """Whether a reader expects an error, as in `program 2>&1 | grep -q "no such user"`, so its writer may fail."""
    asks_only = _GREP.match(reader) and _QUIET.search(reader)
    return bool(asks_only) and not _INVERTED.search(reader) and not _SUCCESS.search(reader)
