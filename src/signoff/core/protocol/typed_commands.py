"""Recognises a shell command among words, and takes off what people type around one."""

import re

from signoff.core.errors import InputError
from signoff.core.text import one_line

CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
SUCCEEDS = r"(?:(?:must|should) (?:pass|succeed)|passes|succeeds|is green|exits (?:with )?0)"

_PROGRAM = re.compile(
    r"(?:\$ +)?(?:! +)?(?:[A-Z_]+=\S* +)*(?:"
    r"(?:py\.?test|python[\d.]*|uvx?|poetry|pipenv|pdm|hatch|tox|nox|ruff|mypy|pyright|flake8|black|pre-commit|signoff"
    r"|npm|npx|yarn|pnpm|bun|deno|node|jest|vitest|tsc|eslint|cargo|mvn|gradle|dotnet|bundle|rake|rspec|php|phpunit"
    r"|Rscript|composer|ctest|cmake|bazel|docker|bash|sh|git|grep|rg|curl"
    r"|cd|ls|cmp|make(?! (?:sure|it|the|an?)\b)|go (?:test|vet|build|run)|(?:test|diff|\[) +[-!\"$]\S*"
    r"|\.{1,2}/\S+|\S*\bbin/\S+|\S+\.sh)(?:\s|$)"
    r"|[a-z][\w./-]*(?: [a-z][\w./-]*)? --?[a-z])"
)
_QUOTED = re.compile(rf"""(?P<quote>["']|\*\*)(?P<command>(?:(?!(?P=quote)).)+)(?P=quote)(?: {SUCCEEDS})?\.?""")
_SENTENCE = re.compile(
    r"(?:[A-Z][a-z]+|the|that|an?|all|it|make sure|by|look|see) [^-]|(?i:manual(?:ly)?|visual(?:ly)?|tbd|todo)\b"
)
_TYPOGRAPHY = re.compile(r"(?<!\S)(?:[“‘]\S|[–—]-?[A-Za-z])")


def looks_like_a_command(text: str) -> bool:
    """Whether plain text is a shell command.

    It starts with a well-known program or a script, or has an option. Quotes around it do not matter.
    """
    return bool(_PROGRAM.match(text.strip().lstrip("\"'“‘")))


def is_meant_as_a_command(code: str) -> bool:
    """Whether a code span is a shell command.

    For text in backticks, which may also name a file, a function or a route.
    """
    return looks_like_a_command(code) or bool(re.match(r"[a-z][\w./-]* +[^\s=(]", code))


def names_a_command(text: str) -> bool:
    """Whether one stands in it, between backticks."""
    return any(looks_like_a_command(span[2]) for span in CODE_SPAN.finditer(text))


def from_code_span(code: str) -> str:
    """The command that stands between backticks."""
    command = code.strip().removeprefix("$ ")
    quoted = _QUOTED.fullmatch(command)
    if quoted and looks_like_a_command(quoted["command"]) and not quoted["command"].endswith(".sh"):
        command = quoted["command"]
    return _whole(command)


def from_bare_text(text: str) -> str:
    """The command that stands after `Check:` with no backticks."""
    command = text.removeprefix("$ ")
    if quoted := _QUOTED.fullmatch(command):
        return _whole(quoted["command"].removeprefix("$ "))
    command = re.sub(r"^[Rr]un:? +", "", command)
    starts_with_quoted_command = re.match(r"""(["'])[\w.-]+ .*?\1""", command)
    is_sentence = _SENTENCE.match(command) and not looks_like_a_command(command)
    if starts_with_quoted_command or is_sentence or re.search(r"\w \([\w ,.]+\)\.?$", command):
        raise InputError(
            f"“Check: {one_line(text, 80)}” reads as words, and would be run as a command. "
            "Put the command between two backticks, and move other words into the target."
        )
    command = re.sub(r"(?<=[\w\"'])\.$", "", command)
    return _whole(re.sub(rf" {SUCCEEDS}$", "", command))


def _whole(command: str) -> str:
    if is_unfinished(command):
        raise InputError(
            f"The check “{one_line(command, 80)}” breaks off at its end. Finish it, or put it into a ``` code block."
        )
    if _TYPOGRAPHY.search(re.sub(r"""'[^']*'|"[^"]*\"""", "''", command)):
        raise InputError(
            f"The check “{one_line(command, 80)}” has a curly quote or a long dash, which a shell takes for a letter. "
            "Type straight quotes and hyphens."
        )
    return command


def is_unfinished(command: str) -> bool:
    """Whether a shell would wait for another line."""
    return bool(re.search(r"(?:(?<!\\)\\|&&|\s\|\|?)$", command))
