"""Reads the simple commands and the assignments of a shell script."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_SHELLS = ("sh", "bash", "dash", "zsh")
_QUOTED = ("string", "raw_string")


@dataclass(frozen=True)
class ShellWord:
    text: str
    """Without its quotes. Variables and patterns in it are not expanded."""
    source: str
    """As the script spells it."""


@dataclass(frozen=True)
class SimpleCommand:
    """One program with its arguments. A condition in square brackets is the program `test`."""

    assignments: tuple[str, ...]
    words: tuple[ShellWord, ...]

    @property
    def program(self) -> str:
        return self.words[0].text


@dataclass(frozen=True)
class ShellAssignment:
    name: str
    value_at: int
    """Where the value begins, in bytes from the start of the script."""
    is_empty: bool
    in_quotes: bool
    """It is inside the quoted script of a `sh -c`."""


def simple_commands(script: str) -> list[SimpleCommand] | None:
    """Every command of a script, those in substitutions too, or None if the grammar cannot read the script."""
    root = _parse(os.fsencode(script))
    if root.has_error:
        return None
    commands = []
    for node in _descendants(root):
        if node.type == "test_command":
            commands.append(SimpleCommand((), (ShellWord("test", "test"),)))
        elif node.type == "command":
            variables = tuple(_source(child) for child in node.children if child.type == "variable_assignment")
            commands.append(SimpleCommand(variables, tuple(map(_word, _word_nodes(node)))))
    return [command for command in commands if command.words]


def redirects_output(script: str) -> bool:
    """Whether any command of the script has a redirection such as `> log` or `2>&1`."""
    redirects = (node for node in _descendants(_parse(os.fsencode(script))) if node.type == "file_redirect")
    return any(">" in part.type for node in redirects for part in node.children)


def assignments(script: bytes) -> Iterator[ShellAssignment]:
    """Every `NAME=value`: before a command, alone, after `export` or `env`, and in the script of a `sh -c`."""
    for node in _descendants(_parse(script)):
        if node.type == "variable_assignment":
            yield from _assignment(node)
        elif node.type == "command":
            yield from _assignments_in_arguments(_word_nodes(node))


def _assignments_in_arguments(words: list[Node]) -> Iterator[ShellAssignment]:
    texts = [_source(word) for word in words]
    program = os.path.basename(texts[0]) if texts else ""
    if program == "env":
        for word, text in zip(words[1:], texts[1:], strict=True):
            if "=" not in text and not text.startswith("-"):
                break  # the rest belongs to the program that `env` starts
            yield from _assignment(word)
    elif program in _SHELLS and "-c" in texts[:-1]:
        script = words[texts.index("-c") + 1]
        if script.type in _QUOTED and script.text:
            for inner in assignments(script.text[1:-1]):
                yield ShellAssignment(
                    inner.name, script.start_byte + 1 + inner.value_at, inner.is_empty, in_quotes=True
                )


def _assignment(node: Node) -> Iterator[ShellAssignment]:
    name, equals, value = _source(node).partition("=")
    if equals and name.isascii() and name.isidentifier():  # `NAME+=value` keeps the old value, so it is none
        yield ShellAssignment(
            name, node.start_byte + len(name) + 1, is_empty=value in ("", "''", '""'), in_quotes=False
        )


def _parse(script: bytes) -> Node:
    return Parser(Language(tree_sitter_bash.language())).parse(script).root_node


def _descendants(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.children)


def _word_nodes(command: Node) -> list[Node]:
    return [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]


def _word(node: Node) -> ShellWord:
    source = _source(node)
    try:
        parts = shlex.split(source)
    except ValueError:  # bash has more kinds of quoting than shlex
        parts = []
    return ShellWord(parts[0] if len(parts) == 1 else source, source)


def _source(node: Node) -> str:
    return os.fsdecode(node.text or b"")
