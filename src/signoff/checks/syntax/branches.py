"""Finds new branches whose condition holds a constant, and makes each call probes/signoff_neighbours.*."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from signoff.checks.syntax.changed_code import ChangedCode, spelling
from signoff.checks.syntax.edits import TextEdit, edited
from signoff.checks.syntax.keyed import results_of
from signoff.checks.syntax.names import is_name
from signoff.checks.syntax.suspect import is_trivial
from signoff.checks.syntax.tree import BRANCHES, FUNCTIONS, Source, Value, ancestors, field, parts, text, values, walk

_MOST_BRANCHES = 40
_REFUSES = re.compile(r"\W*(?:raise|throw)\b")


@dataclass(frozen=True)
class CodeBranch:
    source: Source
    condition: Node
    callee: str
    """How the function that holds it can call itself."""
    parameters: list[str]
    constants: list[Value]
    """Those in the condition, directly or by name."""
    gives_a_constant: bool

    @property
    def line(self) -> int:
        return self.condition.start_point.row + 1

    @property
    def place(self) -> str:
        return f"{self.source.path}:{self.line}"


def new_branches(code: ChangedCode) -> Iterator[CodeBranch]:
    source = code.source
    if source.language not in ("python", "javascript"):
        return
    rows = {row for row, tokens in code.tokens.items() if spelling(tokens) not in code.removed}
    nodes = list(walk(source.root))
    bound = _values_by_name(nodes, rows)
    for node in [node for node in nodes if node.type in BRANCHES and node.start_point.row in rows][:_MOST_BRANCHES]:
        condition = field(node, "condition") or parts(node)[1]
        taken = field(node, "consequence") or parts(node)[0]
        function = next((outer for outer in ancestors(node) if outer.type in FUNCTIONS), None)
        call = _call_of(function, source) if function else None
        named = [found for part in walk(condition) if is_name(part) for found in bound.get(text(part), ())]
        constants = [found for found in (*values(condition), *named) if not is_trivial(found)]
        if call and constants and not _REFUSES.match(text(taken)):
            results = results_of(taken)
            is_constant = len(results) == 1 and bool(values(results[0])) and not any(map(is_name, walk(results[0])))
            yield CodeBranch(source, condition, *call, constants, is_constant)


def _values_by_name(nodes: list[Node], rows: set[int]) -> dict[str, list[Value]]:
    bindings = (node for node in nodes if node.type in ("assignment", "variable_declarator"))
    return {
        text(field(node, "left", "name")): values(field(node, "right", "value"))
        for node in bindings
        if node.start_point.row in rows
    }


def _call_of(function: Node, source: Source) -> tuple[str, list[str]] | None:
    """The callee and the parameters, for a plain function or method that returns when it is done."""
    holder = function.parent
    name = text(
        field(function, "name") or (holder and holder.type == "variable_declarator" and field(holder, "name")) or None
    )
    listed = field(function, "parameters", "parameter")
    if (
        not name.isidentifier()
        or name in ("__init__", "constructor")
        or not listed
        or text(function).startswith("async")
    ):
        return None
    nodes = [listed] if is_name(listed) else [part for part in parts(listed) if "separator" not in part.type]
    names = [text(field(node, "name", "pattern", "left") or next(iter(parts(node)), node)) for node in nodes]
    if not all(map(str.isidentifier, names)) or re.search(r"\*\w|\.\.\.|\{|, /", text(listed)):
        return None
    if function.type == "method_definition":
        return f"this.{name}", names
    if source.language == "python" and names[:1] in (["self"], ["cls"]):
        return f"{names[0]}.{name}", names[1:]
    return name, names


def watched(branches: Sequence[CodeBranch]) -> dict[str, bytes]:
    """The files of these branches, with each condition wrapped. A branch is known by its position."""
    edits: dict[str, list[TextEdit]] = {}
    for number, branch in enumerate(branches):
        before, after = _wrapper(number, branch)
        edits.setdefault(branch.source.path, []).extend(
            [
                TextEdit.inserting(branch.condition.start_byte, before),
                TextEdit.inserting(branch.condition.end_byte, after),
            ]
        )
    sources = {branch.source.path: branch.source for branch in branches}
    return {path: edited(sources[path].data, found) for path, found in edits.items()}


def _wrapper(number: int, branch: CodeBranch) -> tuple[str, str]:
    """The text in front of a condition and behind it. TypeScript can still narrow types by the condition."""
    if branch.source.language == "python":
        arguments = ", ".join(f"{name}={name}" for name in branch.parameters)
        call = f"lambda **given: {branch.callee}(**given)"
        return "((", f') and __import__("signoff_neighbours").taken({number}, {call}, dict({arguments})))'
    hook = '(0, eval)("process.signoffTaken")'
    owner = "this" if branch.callee.startswith("this.") else "null"
    return "((", f") && {hook}({number}, {branch.callee}, {owner}, [{', '.join(branch.parameters)}]))"
