"""Makes small faults in changed lines: a moved boundary, a flipped condition, another constant, a dropped statement."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from signoff.checks.syntax.changed_code import ChangedCode, spelling
from signoff.checks.syntax.edits import TextEdit
from signoff.checks.syntax.tree import CALLS, FUNCTIONS, Source, ancestors, field, parts, text, walk
from signoff.core.text import one_line

_KINDS = ("boundary", "condition", "statement", "constant", "arithmetic")
"""The most telling first."""
_MOST_FOR_A_LINE = 3
_OPERATORS = {
    "boundary": {"<": "<=", "<=": "<", ">": ">=", ">=": ">"},
    "condition": {
        "==": "!=",
        "!=": "==",
        "===": "!==",
        "!==": "===",
        "and": "or",
        "or": "and",
        "&&": "||",
        "||": "&&",
        "is": "is not",
        "is not": "is",
        "in": "not in",
        "not in": "in",
    },
    "arithmetic": {"+": "-", "-": "+", "*": "+", "/": "*", "//": "*"},
}
_OPERATIONS = {"comparison_operator", "boolean_operator", "binary_operator", "binary_expression"}
_BRANCHES = {"if_statement", "elif_clause", "if_expression", "ternary_expression"}
_INTEGERS = {"integer", "number", "int_literal", "integer_literal"}
_TRUTHS = {"true": "false", "false": "true", "True": "False", "False": "True"}
_JUMPS = {"raise_statement", "throw_statement", "break_statement", "continue_statement"}
_GO_UPDATES = {"assignment_statement", "inc_statement", "dec_statement"}
_EFFECTS = {
    *CALLS,
    *("await", "await_expression", "try_expression", "update_expression", "break_expression", "continue_expression"),
    *("augmented_assignment", "augmented_assignment_expression", "compound_assignment_expr", "assignment_expression"),
}
_NOTHING = {"python": "return None", "javascript": "return undefined;"}

# A fault in these changes nothing that a test should hold in place.
_NO_BEHAVIOUR = re.compile(
    r"^type$|^type_(?!conversion|assertion|cast|switch|case)|_type$|^import|^use_|decorator|attribute_item|token_tree"
    r"|assert_statement|interface_declaration|ambient_declaration|^string$|template_string"
)
_ONLY_REPORTS_OR_TUNES = re.compile(
    r"(?:^|[._])(?:log|logger|logging|slog|console|warnings|metrics|tracer|stats)[.:]"
    r"|(?:^|[.:])(?:sleep|warn|debug|setTimeout|make|with_capacity|reserve|Grow|Errorf|lru_cache|TypeVar)$"
    r"|^errors\.New$|Error$",
    re.IGNORECASE,
)
_TUNING = re.compile(r"timeout|delay|interval|capacity|buffer|cache|stacklevel|version|__all__", re.IGNORECASE)
_NEVER_IN_TESTS = re.compile(r"TYPE_CHECKING|__name__ ==|require\.main|import\.meta\.main")
_NOT_TO_COVER = re.compile(rb"pragma: no (?:cover|mutate)|(?:istanbul|c8|v8) ignore|Stryker disable")


@dataclass(frozen=True)
class Fault:
    path: str
    line: int
    edit: TextEdit
    description: str
    kind: str

    def hides(self, other: "Fault") -> bool:
        """Whether it takes out the code in which the other is."""
        return self.path == other.path and self.line < other.line and self.edit.overlaps(other.edit)


def faults_by_line(code: ChangedCode, moved: Collection[str] = ()) -> list[list[Fault]]:
    """For each changed line, at most one fault of each kind. `moved` are lines that stood somewhere else before."""
    source = code.source
    rows = {row for row, tokens in code.tokens.items() if spelling(tokens) not in moved}
    found: dict[int, dict[str, Fault]] = {}
    for node in walk(source.root):
        operator = field(node, "operator", "operators", "condition") or node
        if operator.start_point.row not in rows:
            continue
        for fault in _faults(source, node):
            if fault.line - 1 in rows and _matters(source, node):
                found.setdefault(fault.line, {}).setdefault(fault.kind, fault)
    return [[kinds[kind] for kind in _KINDS if kind in kinds][:_MOST_FOR_A_LINE] for _, kinds in sorted(found.items())]


def _faults(source: Source, node: Node) -> Iterator[Fault]:
    def fault(kind: str, target: Node, new: str, description: str = "") -> Fault:
        description = description or f"`{text(target)}` changed to `{new}`"
        return Fault(source.path, target.start_point.row + 1, TextEdit.replacing(target, new), description, kind)

    code = text(node)
    if node.type in _OPERATIONS and (operator := field(node, "operator", "operators")):
        for kind, others in _OPERATORS.items():
            if operator.type in others:
                yield fault(kind, operator, others[operator.type])
    elif node.type in _BRANCHES and (condition := field(node, "condition")):
        if not condition.type.startswith("let_") and not _only_reports(field(node, "consequence")):
            negated = f"not ({text(condition)})" if source.language == "python" else f"(!({text(condition)}))"
            yield fault("condition", condition, negated, f"the condition `{one_line(text(condition), 60)}` flipped")
    elif node.type in _INTEGERS and re.fullmatch(r"0|[1-9][\d_]{0,12}", code):
        yield fault("constant", node, str(int(code.replace("_", "")) + 1))
    elif node.type in ("true", "false", "boolean_literal") and code in _TRUTHS:
        yield fault("constant", node, _TRUTHS[code])
    elif _only_has_effects(node):
        yield fault("statement", node, _dropped(source, code), f"`{one_line(code, 60)}` dropped")
    elif node.type == "return_statement" and source.language in _NOTHING and _returns_something(node):
        yield fault("statement", node, _NOTHING[source.language], f"`{one_line(code, 60)}` returns nothing")


def _only_has_effects(node: Node) -> bool:
    """Whether the code still runs without this statement. It does not without one that defines a name."""
    if node.type in _JUMPS:
        return True
    if node.type in _GO_UPDATES:
        return node.parent is not None and node.parent.type in ("statement_list", "block")
    if node.type != "expression_statement" or not parts(node):
        return False
    inner = parts(node)[0]
    if inner.type == "assignment" and (left := field(inner, "left")) and (right := field(inner, "right")):
        is_an_update = any(part.type == "identifier" and part.text == left.text for part in walk(right))
        return left.type in ("attribute", "subscript") or is_an_update
    return inner.type in _EFFECTS and not _reports_or_tunes(inner)


def _dropped(source: Source, statement: str) -> str:
    if source.language == "python":
        return "pass"
    if source.language == "javascript":
        return ";"
    return f"if false {{ {statement} }}"  # Go refuses a variable that is no longer used


def _returns_something(statement: Node) -> bool:
    return bool(parts(statement)) and text(parts(statement)[0]) not in ("None", "undefined", "null", "False", "false")


def _reports_or_tunes(node: Node) -> bool:
    if node.type == "macro_invocation":
        return True
    callee = field(node, "function", "constructor") if node.type in (*CALLS, "new_expression") else None
    return callee is not None and bool(_ONLY_REPORTS_OR_TUNES.search(text(callee)[-80:]))


def _only_reports(block: Node | None) -> bool:
    if not block:
        return False
    if block.type in ("block", "statement_block", "statement_list", "expression_statement"):
        return all(map(_only_reports, parts(block)))
    return block.type in CALLS and _reports_or_tunes(block)


def _matters(source: Source, node: Node) -> bool:
    line_end = source.data.find(b"\n", node.start_byte)
    if _NOT_TO_COVER.search(source.data[node.start_byte : line_end if line_end >= 0 else None]):
        return False
    is_in_this_function = True
    for outer in (node, *ancestors(node)):
        if _NO_BEHAVIOUR.search(outer.type):
            return False
        if outer.type in _BRANCHES and _NEVER_IN_TESTS.search(text(field(outer, "condition"))):
            return False
        if is_in_this_function and outer != node and _is_a_message_or_a_setting(outer, node):
            return False
        is_in_this_function &= outer.type not in FUNCTIONS
    return True


def _is_a_message_or_a_setting(outer: Node, node: Node) -> bool:
    if outer.type in _JUMPS or _reports_or_tunes(outer):
        return True
    if outer.type in _BRANCHES and not field(outer, "alternative") and _only_reports(field(outer, "consequence")):
        return True
    name = field(outer, "left", "name", "key")
    is_a_value = node.type in _INTEGERS and outer.type not in (*FUNCTIONS, *_OPERATIONS) and not field(outer, "body")
    return is_a_value and bool(_TUNING.search(text(name)))
