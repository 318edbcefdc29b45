"""The named things in a source file, each with its signature and documentation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from inspect import cleandoc
from textwrap import dedent

from tree_sitter import Node

from signoff.checks.syntax.tree import FUNCTIONS, Source, field, parts, text
from signoff.core.text import one_line

_TYPES = {
    *("class_definition", "class_declaration", "abstract_class_declaration", "interface_declaration"),
    *("type_alias_declaration", "enum_declaration", "type_spec"),
    *("struct_item", "enum_item", "trait_item", "type_item", "mod_item"),
}
_MEMBERS = FUNCTIONS | {
    *("function_signature", "method_signature", "abstract_method_signature", "generator_function_declaration"),
    *("function_signature_item", "method_elem", "property_signature"),
}
_HOLDERS = {"variable_declarator", "public_field_definition", "assignment_expression", "pair"}
# A comment stands before these, and not before the definition inside them.
_WRAPPERS = {
    *("export_statement", "lexical_declaration", "variable_declaration", "ambient_declaration"),
    *("expression_statement", "type_declaration"),
}
_COMMENT_MARKS = re.compile(r"^[ \t]*(?:/\*+!?|//[/!]?|\*(?!/))|\*+/\s*$", re.MULTILINE)
_STANDS_FOR_FOLDER = {"__init__", "index", "mod"}


@dataclass(frozen=True)
class Definition:
    name: str
    """With its module and the definitions around it, joined by dots."""
    place: str
    signature: str
    doc: str


def module_name(path: str) -> str:
    *folders, file = path.split("/")
    stem = file.partition(".")[0]
    return ".".join(folders if stem in _STANDS_FOR_FOLDER else [*folders, stem])


def definitions(source: Source, module: str, path: str, word: str) -> Iterator[Definition]:
    """Find the definitions with the word in their name or documentation, and perhaps more. Reading all is slow."""
    lowered = source.data.lower()
    needle = word.lower().encode() if word.isascii() else b""
    is_python = source.language == "python"
    if is_python and (doc := _docstring(source.root)):
        yield Definition(module, f"{path}:1", "(module)", doc)
    waiting = [(source.root, module)]
    while waiting:
        node, scope = waiting.pop()
        if name := _name(node):
            scope = f"{scope}.{name}"
            if node.type != "impl_item":
                doc = _docstring(field(node, "body")) if is_python else _comment_before(node)
                yield Definition(scope, f"{path}:{node.start_point.row + 1}", _signature(node, source), doc)
        if node.type in _WRAPPERS or lowered.find(needle, node.start_byte, node.end_byte) >= 0:
            waiting += [(child, scope) for child in reversed(node.named_children)]


def _held_function(node: Node) -> Node | None:
    held = field(node, "value", "right") if node.type in _HOLDERS else None
    return held if held and held.type in FUNCTIONS else None


def _name(node: Node) -> str:
    if node.type == "impl_item":
        return text(field(node, "type")).partition("<")[0]
    if _held_function(node):
        return text(field(node, "name", "left", "key")).replace(".prototype.", ".")
    if node.type not in _TYPES and node.type not in _MEMBERS:
        return ""
    receiver = re.search(r"(\w+)(?:\[.*\])?\s*\)$", text(field(node, "receiver")))
    return f"{receiver[1]}.{text(field(node, 'name'))}" if receiver else text(field(node, "name"))


def _signature(node: Node, source: Source) -> str:
    body = field(_held_function(node) or node, "body")
    last = body.prev_sibling if body else node
    while last and "comment" in last.type:
        last = last.prev_sibling
    return one_line(source.data[node.start_byte : (last or node).end_byte].decode(errors="replace"), 600)


def _docstring(body: Node | None) -> str:
    opening = next(iter(parts(body)), None)
    first = parts(opening) if opening and opening.type == "expression_statement" else []
    if len(first) != 1 or first[0].type != "string":
        return ""
    return cleandoc("".join(text(part) for part in first[0].named_children if part.type == "string_content"))


def _comment_before(node: Node) -> str:
    while node.parent and node.parent.type in _WRAPPERS and not node.prev_named_sibling:
        node = node.parent
    if node.parent and node.parent.type == "export_statement":  # with a decorator before `export`
        node = node.parent
    comments: list[str] = []
    while (before := node.prev_named_sibling) and _leads_to(before, node):
        if "comment" in before.type:
            comments.insert(0, text(before).rstrip())
        node = before
    return dedent(_COMMENT_MARKS.sub("", "\n".join(comments))).strip()


def _leads_to(before: Node, node: Node) -> bool:
    """Whether a comment belongs to what follows it.

    Not across an empty line, and not a remark at the end of the code above.
    """
    if "comment" not in before.type and before.type not in ("attribute_item", "decorator"):
        return False
    above = before.prev_named_sibling
    is_remark = above and _last_row(above) == before.start_point.row
    return node.start_point.row - _last_row(before) <= 1 and not is_remark


def _last_row(node: Node) -> int:
    return node.end_point.row - (node.end_point.column == 0)  # Rust's doc comments include their line's end
