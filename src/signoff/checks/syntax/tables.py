"""Finds tables whose rows are the tests' own cases, however small their numbers or plain their words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from signoff.checks.syntax.known import KnownValues
from signoff.checks.syntax.tree import Source, Value, field, parts, text, value, values, walk

_TABLES = {"dictionary", "object", "list", "tuple", "set", "array", "array_expression", "literal_value", "token_tree"}
_RECORDS = {"dictionary", "object"}
_FEWEST_NUMBERED_ROWS = 3
_FEWEST_BY_POSITION = 4
_SHARE = 0.75
"""Of its rows. One that no test uses does not make a rule of the rest."""


@dataclass(frozen=True)
class CopiedTable:
    node: Node
    keys: list[Value]
    has_words_as_keys: bool


def copied_tables(source: Source, known: KnownValues) -> Iterator[CopiedTable]:
    for node in walk(source.root):
        if node.type not in _TABLES or not (children := parts(node)):
            continue
        for rows in _readings(children):
            copied = [row for row in rows if known.is_a_whole_case(row)]
            if len(copied) < _SHARE * len(rows):
                continue
            has_words = all(isinstance(row[0], str) and len(row) <= 2 for row in copied)
            fewest = _FEWEST_NUMBERED_ROWS
            if has_words:
                fewest = 1 if _is_looked_up(node, source) else len(rows) + 1
            if len({tuple(row) for row in copied}) >= fewest:
                yield CopiedTable(node, [row[0] for row in copied], has_words)
                break


def _readings(children: list[Node]) -> Iterator[list[list[Value]]]:
    """The rows of a table. In a plain list of numbers, each one's position is its key, from 0 or from 1."""
    cells = [value(child) for child in children]
    if all(isinstance(cell, float) for cell in cells):
        if len(cells) < _FEWEST_BY_POSITION:
            return
        for first in (0, 1):
            yield [[float(key), cell] for key, cell in enumerate(cells, first) if cell is not None]
        return
    rows = list(map(_row, children))
    if all(len(row) > 1 or (row and _ends_in_a_truth(child)) for row, child in zip(rows, children, strict=True)):
        yield rows


def _row(node: Node) -> list[Value]:
    if node.type in _RECORDS:
        return [found for pair in parts(node) for found in values(field(pair, "value"))]
    key = field(node, "key")
    if key and key.type == "property_identifier":
        return [text(key), *values(field(node, "value"))]
    return values(node)


def _ends_in_a_truth(row: Node) -> bool:
    return len(parts(row)) > 1 and text(parts(row)[-1]).lower() in ("true", "false")


def _is_looked_up(table: Node, source: Source) -> bool:
    """Whether a variable picks a row. Otherwise it is a record, such as default options or a result."""
    holder = table.parent
    while holder and holder.type in ("composite_literal", "expression_list", "parenthesized_expression"):
        table, holder = holder, holder.parent
    lookup = r"\s*(?:\[\s*[A-Za-z_]|\.get\(\s*[A-Za-z_&])"
    if re.match(lookup, source.data[table.end_byte : table.end_byte + 40].decode(errors="replace")):
        return True
    name = text(field(holder, "left", "name", "pattern")) if holder else ""
    return bool(name) and bool(re.search(rf"\b{re.escape(name)}{lookup}", source.data.decode(errors="replace")))
