"""Parsing, and the few things that all five grammars have in common."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from pathlib import PurePosixPath

from tree_sitter import Language, Node, Parser

_GRAMMARS = {
    ".py": "python",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
    ".go": "go",
    ".rs": "rust",
}
_STRINGS = {
    "string",
    "template_string",
    "interpreted_string_literal",
    "raw_string_literal",
    "string_literal",
    "char_literal",
}
_NUMBERS = {"integer", "float", "number", "int_literal", "float_literal", "integer_literal"}
_QUOTED = re.compile(r"""[A-Za-z]{0,2}#*('{3}|"{3}|['"`])(.*)\1#*""", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:x(?P<byte>[0-9a-fA-F]{2})|u(?![dD][89a-fA-F])(?P<character>[0-9a-fA-F]{4})|(?P<other>.))")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}

FUNCTIONS = {
    "function_definition",
    "function_declaration",
    "function_expression",
    "function_item",
    "method_definition",
    "method_declaration",
    "arrow_function",
    "lambda",
}
CALLS = {"call", "call_expression"}
BRANCHES = {"if_statement", "elif_clause", "if_expression", "ternary_expression", "conditional_expression"}
Value = str | float


@dataclass(frozen=True)
class Source:
    path: str
    data: bytes
    root: Node

    @cached_property
    def language(self) -> str:
        grammar = _GRAMMARS[PurePosixPath(self.path).suffix]
        return "javascript" if grammar in ("typescript", "tsx") else grammar


def is_code(path: str) -> bool:
    return PurePosixPath(path).suffix in _GRAMMARS


def parse(path: str, data: bytes | None) -> Source | None:
    """A file's syntax tree, or None if the file is missing or we have no grammar for it."""
    if data is None or not is_code(path):
        return None
    return Source(path, data, Parser(_language(_GRAMMARS[PurePosixPath(path).suffix])).parse(data).root_node)


@cache
def _language(grammar: str) -> Language:
    if grammar in ("typescript", "tsx"):
        return Language(getattr(import_module("tree_sitter_typescript"), f"language_{grammar}")())
    return Language(import_module(f"tree_sitter_{grammar}").language())


def walk(node: Node | None) -> Iterator[Node]:
    """A node and all below it, in the order of the text, without comments and docstrings."""
    waiting = [node] if node else []
    while waiting:
        node = waiting.pop()
        if "comment" not in node.type and not is_docstring(node):
            yield node
            waiting += reversed(node.named_children)


def is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and [child.type for child in node.named_children] == ["string"]


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


def text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def field(node: Node, *names: str) -> Node | None:
    """The child in the first of the named fields that a node has."""
    return next((child for name in names if (child := node.child_by_field_name(name))), None)


def parts(node: Node | None) -> list[Node]:
    """A node's named children, without comments."""
    return [child for child in node.named_children if "comment" not in child.type] if node else []


def value(node: Node) -> Value | None:
    """What a string or a number stands for. A minus sign is left out, in tests and in source alike."""
    if node.type in _NUMBERS:
        return number(text(node))
    if node.type not in _STRINGS:
        return None
    is_template = any(part.type in ("interpolation", "template_substitution") for part in node.named_children)
    quoted = _QUOTED.fullmatch(text(node))
    if is_template or not quoted:
        return None
    return _ESCAPE.sub(_unescaped, quoted[2])


def _unescaped(escape: re.Match[str]) -> str:
    if digits := escape["byte"] or escape["character"]:
        return chr(int(digits, 16))
    return _ESCAPES.get(escape["other"], escape["other"])


def number(spelling: str) -> float | None:
    """The size of a number as any of the languages spells it, or None if it is no number."""
    digits = re.sub(r"(?:[iuf](?:8|16|32|64|128|size)|n)$", "", spelling.replace("_", ""))
    try:
        return abs(float(int(digits, 0) if digits[:2].lower() in ("0x", "0o", "0b") else digits))
    except (ValueError, OverflowError):
        return None


def values(node: Node | None) -> list[Value]:
    """Every string and number in a node."""
    return [found for part in walk(node) if (found := value(part)) is not None]
