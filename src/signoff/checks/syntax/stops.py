"""Makes the changed statements of a file stop the program, which shows whether any test executes them."""

import re
from dataclasses import dataclass

from tree_sitter import Node

from signoff.checks.syntax.changed_code import ChangedCode
from signoff.checks.syntax.edits import TextEdit, edited
from signoff.checks.syntax.tree import FUNCTIONS, Source, ancestors, field, is_docstring, parts, text

# No handler can catch these, and none needs an import or upsets a type checker.
EXIT = {
    "python": '__import__("os")._exit(70)',
    "javascript": """(0, eval)("process.kill(process.pid, 'SIGKILL')")""",
    "go": 'func() { go panic("reached"); select {} }()',
    "rust": "if true { ::std::process::exit(70) }",
}
# These fail one test and let the others run, so the failures name the tests that come by.
THROW = {
    "python": '(_ for _ in ()).throw(BaseException("reached"))',
    "javascript": """(0, eval)("throw new Error('reached')")""",
}
_BLOCKS = {"block", "statement_block", "statement_list", "switch_case", "switch_default", "module", "program"}
_ONLY_DECLARES = re.compile(
    r"import|^use_|^class_|interface|type_|^enum|struct_item|trait_item|impl_item|mod_item|attribute_item|package_clause"
    r"|ambient|signature|pass_statement|decorated_definition|export_statement"
)
_ONLY_EXPORTS = re.compile(
    r"__all__\b|(?:module\.)?exports\b[.\w]*\s*=\s*[\w\s,{}]+;?$|.*=\s*require\(|['\"]use strict"
)
_DEFINES_A_VALUE = {"const_declaration", "var_declaration", "const_item", "static_item", "macro_definition"}


@dataclass(frozen=True)
class Statements:
    """The changed statements of a file."""

    source: Source
    in_functions: list[Node]
    on_import: list[Node]
    has_declarations: bool
    """Something has changed that takes no stop, such as an import, an export or a type."""
    has_constants: bool
    """A value has changed that is compiled in, so that no statement shows whether it is used."""

    def stopping_with(self, stop: str, *, on_import: bool) -> bytes:
        nodes = [*self.in_functions, *self.on_import] if on_import else self.in_functions
        return edited(self.source.data, (edit for node in nodes for edit in _in_front(self.source, node, stop)))


def changed_statements(code: ChangedCode) -> Statements:
    tokens = [*(row[0] for row in code.tokens.values()), *(row[-1] for row in code.tokens.values())]
    # What stood where lines were taken out may have run on any path through its function.
    functions = ([outer for outer in ancestors(token) if outer.type in FUNCTIONS] for token in code.before_deletions)
    tokens += [outers[-1] for outers in functions if outers]
    found = {node.id: node for token in tokens if (node := _statement_of(token))}
    in_functions, at_the_top = [], []
    has_declarations = code.has_lost_declarations
    for node in sorted(found.values(), key=lambda node: node.start_byte):
        if any(outer.type in FUNCTIONS for outer in ancestors(node)):
            in_functions.append(node)
        elif _only_declares(node):
            has_declarations = True
        else:
            at_the_top.append(node)
    if code.source.language in THROW:
        return Statements(code.source, in_functions, at_the_top, has_declarations, has_constants=False)
    has_constants = any(node.type in _DEFINES_A_VALUE for node in at_the_top)
    return Statements(code.source, in_functions, [], has_declarations, has_constants)


def _statement_of(token: Node) -> Node | None:
    """The innermost statement that holds a token. For a function's own head or end, that is its first statement."""
    for node in (token, *ancestors(token)):
        parent = node.parent
        if not parent:
            return None
        if function := _function_defined_by(node):
            return _first_statement(function)
        if parent.type == "arrow_function" and node == field(parent, "body") and node.type not in _BLOCKS:
            return node
        is_a_statement = node.is_named and node.type not in ("case_clause", "statement_list", "label")
        if (
            is_a_statement
            and parent.type in (*_BLOCKS, "source_file", "declaration_list")
            and node != field(parent, "value")
        ):
            return node
    return None


def _function_defined_by(node: Node) -> Node | None:
    """The function that a node is or, with decorators, `export` or `const`, stands for."""
    if node.type in FUNCTIONS:
        return None if node.type == "lambda" else node
    if node.type in ("decorated_definition", "export_statement", "lexical_declaration", "variable_declarator"):
        inner = field(node, "definition", "declaration", "value") or next(iter(parts(node)), None)
        is_at_the_top = not any(outer.type in FUNCTIONS for outer in ancestors(node))
        return _function_defined_by(inner) if inner and is_at_the_top else None
    return None


def _first_statement(function: Node) -> Node | None:
    body = field(function, "body")
    while body and body.type in _BLOCKS:
        body = next((part for part in parts(body) if not is_docstring(part)), None)
    return body


def _only_declares(node: Node) -> bool:
    if inner := field(node, "declaration", "value") if node.type == "export_statement" else None:
        return inner.type == "identifier" or _only_declares(inner)
    if node.type == "if_statement" and re.search(r"TYPE_CHECKING|__main__", text(field(node, "condition"))):
        return True
    return bool(_ONLY_DECLARES.search(node.type) or _ONLY_EXPORTS.match(text(node)))


def _in_front(source: Source, node: Node, stop: str) -> list[TextEdit]:
    start = node.start_byte
    if node.parent and node.parent.type == "arrow_function":
        return [TextEdit.inserting(start, f"({stop}, "), TextEdit.inserting(node.end_byte, ")")]
    if source.language == "javascript":
        return [TextEdit.inserting(start, f";{stop}; ")]  # the line above may lack its semicolon
    indent = source.data[source.data.rfind(b"\n", 0, start) + 1 : start]
    if source.language == "python" and not indent.strip():
        return [TextEdit.inserting(start, f"{stop}\n{indent.decode()}")]
    return [TextEdit.inserting(start, f"{stop}; ")]
