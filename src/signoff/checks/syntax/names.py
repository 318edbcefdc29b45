"""The names that a file defines, and those that it imports."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from signoff.checks.syntax.tree import FUNCTIONS, Source, ancestors, field, parts, text, walk

_DEFINITION = re.compile(r"(?:definition|declaration|declarator|item|spec|signature|variant|parameter|pattern)$")
_VARIABLES = {"variable_declarator", "var_spec", "const_spec", "let_declaration", "assignment", "assignment_expression"}
_PARAMETER_LISTS = {"parameters", "formal_parameters", "typed_parameter", "enum_body", "object_pattern"}
_IMPORTS = {"import_statement", "import_from_statement", "import_spec", "use_declaration"}
_OWN_ATTRIBUTE = re.compile(r"(?:self|cls|this|exports|module\.exports|\w+\.prototype)\.(\w+)")


def is_name(node: Node) -> bool:
    return "identifier" in node.type and not node.named_child_count


def defined_names(source: Source) -> Iterator[str]:
    """Those that other files can use: of functions, types, fields, parameters and global values."""
    for node in walk(source.root):
        if node.type in _VARIABLES:
            yield from _assigned_by(node)
        elif node.type in _PARAMETER_LISTS and not is_import_part(node):
            yield from (text(part) for part in parts(node) if is_name(part))
        elif _DEFINITION.search(node.type) and node.type not in _IMPORTS:
            name = field(node, "name", "pattern", "property", "left")
            if name and is_name(name):
                yield text(name)


def _assigned_by(node: Node) -> Iterator[str]:
    target = field(node, "name", "left", "pattern")
    if attribute := _OWN_ATTRIBUTE.fullmatch(text(target)):
        yield attribute[1]
    elif (
        target and is_name(target) and not any(outer.type in FUNCTIONS or is_import(outer) for outer in ancestors(node))
    ):
        yield text(target)


def is_import(node: Node) -> bool:
    if node.type in ("lexical_declaration", "variable_declaration"):
        return bool(re.fullmatch(r"[^=]+=\s*require\([^()]*\)[\w.;]*", text(node)))
    return node.type in _IMPORTS


def is_import_part(node: Node) -> bool:
    return any(map(is_import, ancestors(node)))


def imports(source: Source) -> list[Node]:
    return list(filter(is_import, walk(source.root)))


def imported_names(statement: Node) -> set[str]:
    """The names in an import, but for those of the module that they come from."""
    module = field(statement, "module_name")
    outside = {node.id for node in walk(module)}
    names = {text(node) for node in walk(statement) if is_name(node) and node.id not in outside}
    if "*" in text(statement) and " as " not in text(statement):
        names.add("*")
    return names - {"require"}


def words_of(node: Node) -> set[str]:
    return set(re.findall(r"\w+", text(node)))
