"""The names that a file defines, uses and imports."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from signoff.checks.syntax.tree import FUNCTIONS, Source, ancestors, field, parts, text, walk

_DEFINITION = re.compile(r"(?:definition|declaration|declarator|item|spec|signature|variant|parameter|pattern)$")
_VARIABLES = {"variable_declarator", "var_spec", "const_spec", "let_declaration", "assignment", "assignment_expression"}
_LOCALS = {*_VARIABLES, "short_var_declaration", "for_statement", "for_in_statement", "for_in_clause", "range_clause"}
_PARAMETER_LISTS = {"parameters", "formal_parameters", "typed_parameter", "enum_body", "object_pattern"}
_SCOPES = {*FUNCTIONS, "class_definition", "class_body", "struct_type", "interface_type", "field_declaration_list"}
_IMPORTS = {"import_statement", "import_from_statement", "import_spec", "use_declaration"}
_IMPORT_WORDS = {"import", "from", "as", "use", "pub", "type", "const", "let", "var", "require"}
_OWN_ATTRIBUTE = re.compile(r"(?:self|cls|this|(?P<export>(?:module\.)?exports)|\w+\.prototype)\.(?P<name>\w+)")


@dataclass(frozen=True)
class Defined:
    name: str
    is_global: bool
    """It can be imported. Otherwise it is a method, a field or a parameter."""


def is_name(node: Node) -> bool:
    return "identifier" in node.type and not node.named_child_count


def is_member(node: Node) -> bool:
    """Whether a name picks a part of something else: an attribute, a field or a keyword argument."""
    if node.type in ("property_identifier", "field_identifier") or text(node.prev_sibling) in (".", "::"):
        return True
    outer = node.parent if node.parent and node.parent.type == "literal_element" else node
    is_first = outer.parent is not None and parts(outer.parent)[0] == outer
    return is_first and outer.parent is not None and outer.parent.type in ("keyword_argument", "keyed_element")


def defined_names(source: Source) -> Iterator[Defined]:
    """Those that other files can use: of functions, types, fields, parameters and global values."""
    for node in walk(source.root):
        if node.type in _VARIABLES:
            yield from _assigned_by(node)
        elif node.type in _PARAMETER_LISTS and not is_import_part(node):
            yield from (Defined(text(part), is_global=False) for part in parts(node) if is_name(part))
        elif _DEFINITION.search(node.type) and node.type not in _IMPORTS:
            name = field(node, "name", "pattern", "property", "left")
            if name and is_name(name):
                yield Defined(text(name), _is_global(node) and node.type != "method_declaration")


def _assigned_by(node: Node) -> Iterator[Defined]:
    target = field(node, "name", "left", "pattern")
    is_local_or_imported = any(outer.type in FUNCTIONS or is_import(outer) for outer in ancestors(node))
    if attribute := _OWN_ATTRIBUTE.fullmatch(text(target)):
        yield Defined(attribute["name"], is_global=bool(attribute["export"]))
    elif target and is_name(target) and not is_local_or_imported:
        yield Defined(text(target), _is_global(node))


def _is_global(node: Node) -> bool:
    return not any(outer.type in _SCOPES for outer in ancestors(node))


def own_names(source: Source) -> set[str]:
    """The variables, parameters and functions of a file, as opposed to what it imports."""
    names = {one.name for one in defined_names(source) if one.is_global}
    for node in walk(source.root):
        if node.type in _LOCALS and not is_import_part(node):
            bound = walk(field(node, "left", "name", "pattern"))
        elif node.type in ("parameters", "formal_parameters", "lambda_parameters", "as_pattern_target"):
            bound = (field(part, "name", "pattern") or part for part in parts(node))
        else:
            continue
        names.update(text(part) for part in bound if is_name(part) and not is_member(part))
    return names


def is_import(node: Node) -> bool:
    if node.type in ("lexical_declaration", "variable_declaration"):
        return bool(re.fullmatch(r"[^=]+=\s*require\([^()]*\)[\w.;]*", text(node)))
    return node.type in _IMPORTS


def is_import_part(node: Node) -> bool:
    return any(map(is_import, ancestors(node)))


def imports(source: Source) -> list[Node]:
    return list(filter(is_import, walk(source.root)))


def imported_names(statement: Node) -> set[str]:
    """The names that an import binds."""
    if statement.type == "import_spec":
        return {text(field(statement, "name")) or text(field(statement, "path")).strip('"').rpartition("/")[2]}
    modules = (field(node, "module_name", "path") for node in walk(statement))
    outside = {node.id for module in modules for node in walk(module)}
    names = {text(node) for node in walk(statement) if is_name(node) and node.id not in outside}
    if "*" in text(statement) and " as " not in text(statement):
        names.add("*")
    return names - _IMPORT_WORDS


def imported_from(statement: Node) -> set[str]:
    """The words that say where an import comes from."""
    if module := field(statement, "module_name", "source", "path"):
        return words_of(module) or words_of(statement) - _IMPORT_WORDS
    if strings := [node for node in walk(statement) if node.type == "string"]:
        return words_of(strings[0])
    words = words_of(statement) - _IMPORT_WORDS
    return words - imported_names(statement) or words


def words_of(node: Node) -> set[str]:
    return set(re.findall(r"\w+", text(node)))
