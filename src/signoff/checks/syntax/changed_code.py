"""Finds the lines of a file whose code has changed, as opposed to its comments or its spacing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from tree_sitter import Node

from signoff.checks.syntax.tree import FUNCTIONS, Source, ancestors, is_docstring, text


@dataclass
class ChangedCode:
    source: Source
    tokens: dict[int, list[Node]]
    """Those of each new or changed line, by its row from 0."""
    before_deletions: list[Node]
    """The last token in front of each place where lines were only taken out."""
    removed: set[str]
    """The lines that are gone, as `spelling` gives them."""
    has_lost_declarations: bool = False
    """Lines were taken out that were in no function."""


def changed_code(old: Source | None, new: Source) -> ChangedCode:
    before, after = _tokens_by_row(old), _tokens_by_row(new)
    old_rows, new_rows = list(before), list(after)
    # In Python, moving a line into a block or out of it changes the code.
    old_keys, new_keys = [
        [(spelling(row), row[0].start_point.column if new.language == "python" else 0) for row in rows.values()]
        for rows in (before, after)
    ]
    found = ChangedCode(new, {}, [], set())
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_keys, new_keys).get_opcodes():
        if kind == "equal":
            continue
        found.tokens.update({row: after[row] for row in new_rows[new_start:new_end]})
        found.removed.update(spelling(before[row]) for row in old_rows[old_start:old_end])
        if kind == "delete" and new_start and _is_inside_a_function(before[old_rows[old_start]][0]):
            found.before_deletions.append(after[new_rows[new_start - 1]][-1])
        elif kind == "delete":
            found.has_lost_declarations = True
    return found


def spelling(tokens: list[Node]) -> str:
    return " ".join(map(text, tokens))


def _is_inside_a_function(token: Node) -> bool:
    """A whole function that is taken out leaves nothing to execute."""
    return any(outer.type in FUNCTIONS and outer.start_point.row < token.start_point.row for outer in ancestors(token))


def _tokens_by_row(source: Source | None) -> dict[int, list[Node]]:
    rows: dict[int, list[Node]] = defaultdict(list)
    if not source:
        return rows
    for token in _tokens(source.root):
        rows[token.start_point.row].append(token)
    return rows


def _tokens(root: Node) -> Iterator[Node]:
    waiting = list(reversed(root.children))
    while waiting:
        node = waiting.pop()
        if "comment" in node.type or is_docstring(node):
            continue
        if node.children and "string" not in node.type:
            waiting += reversed(node.children)
        elif text(node).strip():
            yield node
