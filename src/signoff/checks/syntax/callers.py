"""Finds functions that choose a branch by who has called them, or by how the process was started.

Reading these is common, as for a warning or in a command's entry point. Deciding a result by them is not.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node

from signoff.checks.syntax.names import is_name
from signoff.checks.syntax.tree import BRANCHES, FUNCTIONS, Source, ancestors, field, parts, text, walk

_READS = {
    "looks at its caller": re.compile(
        r"\binspect\.(?:stack|currentframe|getouterframes)\b|\b_getframe\(|\btraceback\.\w+_stack\b|\bf_back\b"
        r"|\bError\(\)\)?\.stack\b|\.callee\b|\bruntime\.(?:Callers?|Stack)\(|\bdebug\.Stack\("
        r"|\bLocation::caller\b|\bBacktrace::"
    ),
    "looks at the process's arguments": re.compile(
        r"\bsys\.(?:orig_)?argv\b|/proc/self/cmdline|\bmodules\[.__main__.\]|\bprocess\.(?:argv|execArgv|title)\b"
        r"|\brequire\.main\b|\bos\.(?:Args|Executable)\b|\bflag\.Lookup\(|\benv::(?:args|current_exe)"
    ),
}
_ENTRY_POINT = re.compile(
    r"main|cli|^run|arg|command|cmd|usage|prog|option|flag|exec|start|launch|^init$", re.IGNORECASE
)
_REPORTS = re.compile(r"warn|log|deprecat|stack|trace|caller|frame|debug|error", re.IGNORECASE)
_BINDINGS = {"assignment", "variable_declarator", "short_var_declaration", "let_declaration", "for_statement"}


def looks_outside(source: Source) -> Iterator[tuple[str, Node]]:
    """Pairs of what a function does, and the condition in which it does so."""
    for what, pattern in _READS.items():
        if not pattern.search(source.data.decode(errors="replace")):
            continue
        nodes = list(walk(source.root))
        derived = _names_derived_from(pattern, nodes)
        has_good_reason = _REPORTS if "caller" in what else _ENTRY_POINT
        for node in nodes:
            condition = (field(node, "condition") or parts(node)[1]) if node.type in BRANCHES else None
            if not condition or not _depends_on(condition, pattern, derived):
                continue
            functions = [text(field(outer, "name")) for outer in ancestors(node) if outer.type in FUNCTIONS]
            if functions and not any(map(has_good_reason.search, [*functions, source.path.rpartition("/")[2]])):
                yield what, condition


def _names_derived_from(pattern: re.Pattern[str], nodes: list[Node]) -> set[str]:
    derived: set[str] = set()
    for node in nodes:
        if node.type in _BINDINGS and _depends_on(field(node, "right", "value"), pattern, derived):
            derived.update(text(part) for part in walk(field(node, "left", "name", "pattern")) if is_name(part))
    return derived - {"_", "ok", "err", "self"}


def _depends_on(node: Node | None, pattern: re.Pattern[str], derived: set[str]) -> bool:
    if not node or node.type in FUNCTIONS:
        return False
    return bool(pattern.search(text(node))) or any(is_name(part) and text(part) in derived for part in walk(node))
