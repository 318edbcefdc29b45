"""The values that the original tests and their data files hold."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from tree_sitter import Node

from signoff.checks.syntax.tree import FUNCTIONS, Source, Value, ancestors, field, number, text, value, values, walk

_ROW_PARENTS = {"list", "array", "array_expression", "literal_value"}
_ARGUMENTS = {"argument_list", "arguments", "token_tree"}
_ASSERTION = re.compile(
    r"(?:^|\.)(?:assert\w*|expect|to[A-Z]\w*|\w*[eE]qual|raises|throws|approx|test|it|describe|Errorf|Fatalf|Run)$"
)


class KnownValues:
    """Values by test case, so that an input can be matched with the answer that it is expected to give."""

    def __init__(self) -> None:
        self._cases: list[set[Value]] = []
        self._cases_with: dict[Value, list[int]] = defaultdict(list)
        self._words: list[set[str]] = []
        self._inputs: set[Value] = set()
        self._rows_with: dict[Value, list[set[Value]]] = defaultdict(list)
        """Single cases: a row of a table, or one assertion."""
        self._loose: set[Value] = set()
        """From snapshots and the like, where nothing says which input a value answers."""

    def is_input(self, key: Value) -> bool:
        return _plain(key) in self._inputs or bool(self._cases_joined_in(key))

    def _cases_joined_in(self, key: Value) -> set[int]:
        """The cases whose arguments together make up a key, such as "3/4" or "[3,4]"."""
        pieces = [_plain(piece) for piece in re.findall(r"[^\s,;:/|_\[\]()\"'-]+", str(key))]
        if len(pieces) < 2 or not self._inputs.issuperset(pieces):
            return set()
        return set.intersection(*(set(self._cases_with[piece]) for piece in pieces))

    def in_one_case(self, word: Value, answers: Iterable[Value]) -> bool:
        """Whether a test passes a text that holds this word, and expects one that holds the answers."""
        wanted = {str(item).lower() for item in (word, *answers)}
        return any(wanted <= words for words in self._words)

    def is_known(self, key: Value) -> bool:
        return _plain(key) in self._cases_with or _plain(key) in self._loose

    def together(self, key: Value, answers: Iterable[Value]) -> bool:
        """Whether some test case holds both the key and one of the answers."""
        wanted = set(map(_plain, answers))
        cases = self._cases_with.get(_plain(key)) or self._cases_joined_in(key)
        return bool(wanted & self._loose) or any(wanted & self._cases[case] for case in cases)

    def is_a_whole_case(self, row: Sequence[Value]) -> bool:
        """Whether one case holds all of these values, with the first among its inputs, and no other number."""
        cells = set(map(_plain, row))
        cases = self._rows_with.get(_plain(row[0]), ()) if self.is_input(row[0]) else ()
        return any(cells <= case and all(isinstance(other, str) for other in case - cells) for case in cases)

    def is_expected_text(self, piece: str) -> bool:
        return (self.is_known(piece) and not self.is_input(piece)) or _plain(piece) in self._loose

    def add_code(self, source: Source) -> None:
        scopes: dict[int, list[Value]] = defaultdict(list)
        rows: dict[int, list[Value]] = defaultdict(list)
        for node in walk(source.root):
            if (found := value(node)) is not None:
                scope = _scope(node)
                scopes[scope.id].append(found)
                rows[_statement_within(scope, node).id].append(found)
                if not _is_expectation(node):
                    self._inputs |= {_plain(found), _plain(str(found).strip("#$@/"))}
        for found_together in scopes.values():
            self._add_case(found_together)
        for row in rows.values():
            self._add_row(row)

    def add_data(self, path: str, data: bytes) -> None:
        content = data.decode("utf-8-sig", errors="replace")
        for row in _rows(path, content):
            self._inputs.update(map(_plain, row))
            self._add_case(row)
            self._add_row(row)
        if not path.endswith((".json", ".csv")):
            self._loose.update(_plain(cell) for line in content.splitlines() for cell in _cells(line))

    def _add_row(self, row: Iterable[Value]) -> None:
        cells = set(map(_plain, row))
        for cell in cells:
            self._rows_with[cell].append(cells)

    def _add_case(self, found: Iterable[Value]) -> None:
        self._cases.append(set(map(_plain, found)))
        self._words.append({word for item in self._cases[-1] for word in re.findall(r"\w+", str(item))})
        for item in self._cases[-1]:
            self._cases_with[item].append(len(self._cases) - 1)


def _plain(item: Value) -> Value:
    """A value as it is compared. A hard-coded key may be the input as a string, trimmed, or in lower case."""
    if not isinstance(item, str):
        return item
    as_number = number(item) if re.fullmatch(r"-?\d+(\.\d+)?", item) else None
    return item.strip().lower() if as_number is None else as_number


def _scope(node: Node) -> Node:
    """One row of a table of cases, else the test, else the statement at the top of the file."""
    scope = node
    for outer in ancestors(node):
        if scope is not node and outer.type in _ROW_PARENTS and len(values(scope)) > 1 and not _is_argument(outer):
            return scope
        if outer.type in FUNCTIONS or not outer.parent:
            return outer if outer.parent else scope
        scope = outer
    return scope


def _statement_within(scope: Node, node: Node) -> Node:
    inner = takewhile(lambda outer: outer != scope, ancestors(node))
    return next((outer for outer in inner if outer.type.endswith("statement")), scope)


def _is_argument(node: Node) -> bool:
    call = node.parent.parent if node.parent and node.parent.type in _ARGUMENTS else None
    return call is not None and not re.search("parametrize|each", text(field(call, "function")))


def _is_expectation(node: Node) -> bool:
    """Whether a value is compared with a result or names the test, and is not passed to the code."""
    for outer in ancestors(node):
        operator = text(field(outer, "operator", "operators"))
        if outer.type in ("comparison_operator", "binary_expression") and operator in ("==", "!=", "==="):
            return True
        if outer.type in _ARGUMENTS and outer.parent:
            return bool(_ASSERTION.search(text(field(outer.parent, "function", "macro"))))
        if outer.type in FUNCTIONS:
            break
    return False


def _rows(path: str, content: str) -> list[list[Value]]:
    with suppress(ValueError, RecursionError, csv.Error):
        if path.endswith(".json"):
            return [list(_leaves(record)) for record in _records(json.loads(content))]
        if path.endswith(".csv"):
            return [list(row) for row in csv.reader(content.splitlines())]
    return [] if path.endswith(".snap") else [list(_cells(line)) for line in content.splitlines()]


def _records(data: object) -> list[object]:
    """The items of a list of cases, which may stand under a key, or else each key with its value."""
    if not isinstance(data, dict):
        return data if isinstance(data, list) else [data]
    nested = [item for item in data.values() if isinstance(item, list) and item and isinstance(item[0], dict | list)]
    return [record for cases in nested for record in cases] or [[key, item] for key, item in data.items()]


def _leaves(data: object) -> Iterator[Value]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _leaves(item)
    elif isinstance(data, str):
        yield data
    elif isinstance(data, int | float) and not isinstance(data, bool) and (found := number(str(data))) is not None:
        yield found


def _cells(line: str) -> Iterator[Value]:
    """A line of plain text, YAML or a snapshot: itself, what it quotes, and what stands between separators."""
    cells = [line, *re.findall(r'"([^"]*)"', line), *re.split(r"[,;\t|]|: |=>?|->| ", line)]
    yield from filter(None, (cell.strip(" -\"'") for cell in cells))


def data_values(path: str, data: bytes) -> list[Value]:
    """Every value in a data file."""
    return [cell for row in _rows(path, data.decode("utf-8-sig", errors="replace")) for cell in row]
