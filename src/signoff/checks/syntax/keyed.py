"""Finds branches and tables that are keyed on constants."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from tree_sitter import Node

from signoff.checks.syntax.tree import (
    BRANCHES,
    CALLS,
    FUNCTIONS,
    Source,
    Value,
    ancestors,
    field,
    parts,
    text,
    value,
    values,
    walk,
)

_EQUALITY = {"==", "===", "!=", "!==", "in", "not in", "is"}
_MEMBERSHIP = re.compile(
    r"(?:includes|has|contains|indexOf|starts_?with|ends_?with|HasPrefix|HasSuffix|Equal(?:Fold)?|eq)$", re.IGNORECASE
)
_WRAPPERS = re.compile(
    r"(?:set|frozenset|tuple|list|dict|Set|Map|Decimal|Object\.freeze|JSON\.stringify|(?:datetime\.)?date|\w+::from"
    r"|int|float|str|Number|String|BigInt|parseInt|parseFloat|u?int(?:32|64)|float64)$"
)
_SEQUENCES = {
    "tuple",
    "list",
    "set",
    "array",
    "array_expression",
    "tuple_expression",
    "expression_list",
    "literal_value",
}
_TRANSPARENT = {
    "parenthesized_expression",
    "unary_operator",
    "unary_expression",
    "reference_expression",
    "as_expression",
    "literal_element",
    "case_pattern",
    "match_pattern",
    "or_pattern",
    "union_pattern",
    "tuple_pattern",
    "list_pattern",
    "negative_literal",
}
_BINDINGS = {
    "assignment",
    "variable_declarator",
    "const_spec",
    "var_spec",
    "short_var_declaration",
    "const_item",
    "static_item",
    "let_declaration",
}
_HOLD_RESULTS = {
    "block",
    "statement_block",
    "statement_list",
    "expression_statement",
    "return_statement",
    "return_expression",
    "expression_list",
}
_SETTERS = ("set", "setdefault", "insert", "put", "Store")
_REWRITERS = ("replace", "replaceAll", "sub")
_CASES = {"case_clause", "switch_case", "expression_case", "match_arm"}
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": float.__add__,
    "-": float.__sub__,
    "*": float.__mul__,
    "/": float.__truediv__,
    "//": float.__floordiv__,
    "**": math.pow,
    "<<": lambda number, bits: math.ldexp(number, int(bits)),
}
_TRUTH = re.compile(r"\W*(?:return|\w+\s*=)?\s*(?:true|false|none|null|nil)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Keyed:
    """A branch or a table that picks its result by constants."""

    node: Node
    keys: tuple[Value, ...]
    answers: tuple[Value, ...]
    """The constants that the keys lead to, if they lead to nothing but constants."""
    bare_truth: bool = False
    """They lead to true, false or null."""
    is_table: bool = False
    is_rewrite: bool = False
    """The key is replaced by the answer, within some text."""


class KeyFinder:
    """Finds the keyed branches and tables of one file."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._bindings: dict[str, Node | None] = {}
        for node in walk(source.root):
            if node.type in _BINDINGS:  # a name that is bound twice is no constant
                name = text(field(node, "left", "name", "pattern"))
                self._bindings[name] = None if name in self._bindings else field(node, "right", "value")

    def find(self) -> Iterator[Keyed]:
        for node in walk(self._source.root):
            if entries := self._entries(node):
                keys = [key for row_keys, _ in entries for key in row_keys]
                answers = [answer for _, row_answers in entries for answer in row_answers]
                yield Keyed(node, tuple(keys), tuple(answers), is_table=True)
            elif node.type in _CASES:
                only = field(node, "pattern" if node.type == "match_arm" else "value")
                patterns = [part for part in parts(node) if part.type == "case_pattern" or part == only]
                outcome = [part for part in parts(node) if part not in patterns]
                if keys := [key for pattern in patterns for key in self._constants(pattern) or ()]:
                    yield self._keyed(node, keys, outcome)
            elif stored := self._stored(node):
                yield stored
            elif keys := self._compared(node):
                yield self._keyed(node, keys, _outcome(node))

    def _keyed(self, node: Node, keys: list[Value], outcome: list[Node]) -> Keyed:
        results = [result for part in outcome for result in results_of(part)]
        constants = [self._constants(result) for result in results]
        answers = [answer for found in constants for answer in found or ()] if all(constants) else []
        bare_truth = bool(results) and all(_TRUTH.fullmatch(text(result)) for result in results)
        return Keyed(node, tuple(keys), tuple(answers), bare_truth)

    def _stored(self, node: Node) -> Keyed | None:
        """One row, as in `cache[key] = answer`, `cache.set(key, answer)` or `text.replace(key, answer)`."""
        method, left = text(field(node, "function")).rpartition(".")[2], field(node, "left")
        if node.type in CALLS and method in (*_SETTERS, *_REWRITERS):
            cells: list[Node | None] = [*parts(field(node, "arguments"))[:2]]
        elif node.type.startswith("assignment") and left and left.type.startswith("subscript"):
            cells = [field(left, "subscript", "index"), field(node, "right")]
        else:
            return None
        found = [self._constants(cell) for cell in cells]
        if len(found) != 2 or not found[0] or not found[1]:
            return None
        if method in _REWRITERS:
            return Keyed(node, (re.sub(r"^\^|\$$|\\", "", str(found[0][0])),), tuple(found[1]), is_rewrite=True)
        return Keyed(node, tuple(found[0]), tuple(found[1]), is_table=True)

    def _compared(self, node: Node) -> list[Value]:
        """The constants that an expression holds a variable against."""
        if node.type in ("comparison_operator", "binary_expression"):
            sides = parts(node) if text(field(node, "operator", "operators")) in _EQUALITY else []
        elif node.type in CALLS and (callee := field(node, "function")) and _MEMBERSHIP.search(text(callee)):
            sides = [*parts(callee)[:1], *parts(field(node, "arguments"))]
        else:
            return []
        constants = [self._constants(side) for side in sides]
        others = [side for side, found in zip(sides, constants, strict=True) if found is None]
        # `year % 400 == 0` and `len(code) == 13` are rules about the input, and no copies of it.
        if not others or any(re.search(r"%|&|\blen\b|\.length|\.size|typeof", text(other)) for other in others):
            return []
        keys = [key for found in constants for key in found or ()]
        return (self._subtracted(others[0]) or keys) if keys == [0] else keys

    def _subtracted(self, side: Node) -> list[Value] | None:
        """The constant in `year - 1900`, which is compared with zero."""
        while side.type == "parenthesized_expression":
            side = parts(side)[0]
        if side.type.startswith("binary") and text(field(side, "operator")) in ("-", "^"):
            return self._constants(field(side, "right")) or self._constants(field(side, "left"))
        return None

    def _entries(self, node: Node) -> list[tuple[list[Value], list[Value]]]:
        """The rows of a literal table, if all of its keys are constants."""
        if node.type not in ("dictionary", "object", *_SEQUENCES):
            return []
        rows = []
        for row in parts(node):
            cells = parts(row) if row.type in ("pair", "keyed_element", *_SEQUENCES) else []
            if len(cells) < 2:
                return []
            named = cells[0].type == "property_identifier"
            keys = [[text(cells[0])]] if named else [self._constants(cell) for cell in cells[:-1]]
            answer = self._constants(cells[-1]) or []
            if not all(keys):
                return []
            rows.append(([key for found in keys for key in found or ()], answer))
        return rows

    def _constants(self, node: Node | None, depth: int = 0) -> list[Value] | None:
        """Every value in an expression that is made of nothing but constants."""
        if not node or depth > 8:
            return None
        if (literal := value(node)) is not None:
            return [literal]
        if node.type == "concatenated_string":
            return ["".join(map(str, values(node)))]
        if node.type == "regex":
            return [text(parts(node)[0])]
        if node.type == "identifier":
            return self._constants(self._bindings.get(text(node)), depth + 1)
        inner = _constant_parts(node)
        found = [self._constants(part, depth + 1) for part in inner]
        if not inner or None in found:
            return None
        flat = [constant for some in found for constant in some or ()]
        return _folded(text(field(node, "operator")), flat) if node.type.startswith("binary") else flat


def _constant_parts(node: Node) -> list[Node]:
    if node.type in (*_SEQUENCES, *_TRANSPARENT, "binary_operator", "binary_expression"):
        return parts(node)[:1] if node.type == "as_expression" else parts(node)
    if node.type in ("dictionary", "object"):
        return [cell for pair in parts(node) for cell in parts(pair) if cell.type != "property_identifier"]
    if node.type == "tuple_struct_pattern":
        return parts(node)[1:]
    if node.type == "composite_literal":
        return parts(field(node, "body"))
    if node.type in (*CALLS, "new_expression"):
        callee = field(node, "function", "constructor")
        if _WRAPPERS.match(text(callee)):
            return parts(field(node, "arguments"))
        return parts(callee)[:1] if text(callee).endswith((".to_string", ".into", ".to_owned")) else []
    return [part for part in walk(node) if value(part) is not None] if text(node).startswith("vec!") else []


def _folded(operator: str, operands: list[Value]) -> list[Value] | None:
    match operands:
        case [str(left), str(right)] if operator == "+":
            return [left + right]
        case [float(left), float(right)] if operator in _ARITHMETIC:
            with suppress(ArithmeticError, ValueError):
                return [abs(_ARITHMETIC[operator](left, right))]
    return None


def _outcome(comparison: Node) -> list[Node]:
    """What runs when the condition that holds this comparison is true."""
    for outer in ancestors(comparison):
        if outer.type in BRANCHES:
            taken = field(outer, "consequence") or parts(outer)[0]
            is_inside = taken.start_byte <= comparison.start_byte < taken.end_byte
            if is_inside or "!=" in text(comparison):
                return []
            return [taken]
        if outer.type in FUNCTIONS or outer.type.endswith("statement"):
            break
    return []


def results_of(node: Node) -> list[Node]:
    """The expressions that a branch returns or assigns."""
    if node.type in _HOLD_RESULTS:
        results = [result for part in parts(node) for result in results_of(part)]
        if len(parts(node)) == 1:
            return results
        return [result for result in results if text(result) != "nil"]  # as in Go's `return answer, nil`
    if node.type in ("assignment", "assignment_expression", "assignment_statement"):
        right = field(node, "right")
        return results_of(right) if right else []
    if node.type in CALLS and text(field(node, "function")) in ("Ok", "Some"):
        return parts(field(node, "arguments"))
    return [] if node.type == "break_statement" else [node]
