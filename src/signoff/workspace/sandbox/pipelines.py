"""Finds the pipelines in a bash script."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_CHAINS = ("list", "pipeline", "negated_command")


@dataclass(frozen=True)
class PipedCommands:
    """Commands joined by pipes. Positions count bytes."""

    start: int
    end: int
    pipes: tuple[int, ...]
    """Where each `|` ends."""
    commands: tuple[str, ...]


def find_pipelines(script: bytes) -> list[PipedCommands] | None:
    """The pipelines whose status can count, or None if the grammar cannot read the script."""
    root = Parser(Language(tree_sitter_bash.language())).parse(script).root_node
    if root.has_error:
        return None
    # The grammar nests `a && b 2>&1 | c` and `! a | b` otherwise than bash does,
    # so each pipeline is put together from the commands on either side of its pipes.
    chains: list[list[Node]] = []
    by_last_command: dict[int, list[Node]] = {}
    for pipe in _pipes(root):
        chain = by_last_command.pop(_writer(pipe).start_byte, None)
        if chain is None:
            chain = []
            chains.append(chain)
        chain.append(pipe)
        by_last_command[_reader(pipe).start_byte] = chain
    return [_pipeline(script, chain) for chain in chains if not _is_left_alone(script, chain)]


def _pipes(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in ("|", "|&") and node.parent and node.parent.type == "pipeline":
            yield node
        waiting += reversed(node.children)


def _pipeline(script: bytes, pipes: list[Node]) -> PipedCommands:
    starts = [_writer(pipes[0]).start_byte, *(_reader(pipe).start_byte for pipe in pipes)]
    ends = [*(pipe.start_byte for pipe in pipes), _end_of(_reader(pipes[-1]))]
    commands = [script[start:end].decode(errors="replace").strip() for start, end in zip(starts, ends, strict=True)]
    for number, pipe in enumerate(pipes):
        if pipe.type == "|&":
            commands[number] += " 2>&1"
    return PipedCommands(starts[0], ends[-1], tuple(pipe.end_byte for pipe in pipes), tuple(commands))


def _is_left_alone(script: bytes, pipes: list[Node]) -> bool:
    """Whether a pipeline is in the background, or in `! ( ... )`, where a failure would turn into a pass."""
    if re.match(rb"[ \t]*&(?![&>])", script[_end_of(_reader(pipes[-1])) :]):
        return True
    node, in_subshell = pipes[0], False
    while node.parent:
        node = node.parent
        if in_subshell and node.type == "negated_command":
            return True
        in_subshell = in_subshell or node.type == "subshell"
    return False


def _writer(pipe: Node) -> Node:
    """The command before a pipe."""
    node = pipe
    while not node.prev_named_sibling or (node.parent and node.parent.type == "heredoc_redirect"):
        assert node.parent  # in `cat <<END | b`, the pipe is a part of the redirection
        node = node.parent
    while node.prev_named_sibling and (node is pipe or node.type.endswith("redirect")):
        node = node.prev_named_sibling
    return _innermost(node, -1)


def _reader(pipe: Node) -> Node:
    """The command after a pipe."""
    node = pipe.next_named_sibling
    while node and node.type == "comment":
        node = node.next_named_sibling
    return _innermost(node or pipe, 0)


def _innermost(node: Node, side: int) -> Node:
    while True:
        if node.type in _CHAINS:
            node = node.named_children[side]
        elif node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            node = body
        else:
            return node


def _end_of(command: Node) -> int:
    """Where a command ends, with its redirections and without the text of a here-document."""
    node, end = command, command.end_byte
    while node.parent and node.end_byte == end and node.parent.type in (*_CHAINS, "redirected_statement"):
        node = node.parent
        if node.type != "redirected_statement":
            continue
        for redirect in node.named_children[1:]:
            if redirect.type == "heredoc_redirect":
                own = (part for part in redirect.children if part.type in ("heredoc_start", "file_redirect"))
                return max(part.end_byte for part in own)
            end = redirect.end_byte
    return end
