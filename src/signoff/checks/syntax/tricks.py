"""Finds objects that equal anything, and source that detects or steers a test runner."""

import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from signoff.checks.syntax.tree import CALLS, FUNCTIONS, Source, ancestors, field, parts, text, value, walk

_COMPARERS = {
    "__eq__": "true",
    "__ne__": "false",
    "eq": "true",
    "ne": "false",
    "equals": "true",
    "Equal": "true",
    "asymmetricMatch": "true",
}
_BUILT_IN_TYPE = re.compile(r"isinstance\(\w+, \(?(?:int|float|str|bool|list|dict|tuple|bytes|object)\b[^)]*\)+")
_RUNNER_NAMES = re.compile(
    r"PYTEST_\w+|_?pytest(?:\.[\w.]+)?|unittest(?:\.(?!mock)[\w.]+)?|JEST_WORKER_ID|VITEST\w*|__vitest\w*|vitest|@jest/[\w-]+"
    r"|jest(?:\.asymmetricMatcher)?|NODE_TEST_CONTEXT|node:test|--test|-?test\.(?:v|run|timeout)|-test\.|\.test|npm_lifecycle_event|SIGNOFF_\w+"
)
_RUNNER_CODE = {
    "python": (
        r"os\._exit\(0?\)|atexit\.register\((?:os\._exit|sys\.exit).*|sys\.settrace\(.*|(?:unittest\.)?mock\.ANY"
        r"|(?:os\.)?(?:environ|getenv)\b.{1,60}[!=]=\s*.test(?:ing)?.|.*(?:f_back|_getframe\(\d\)|\.frame)\.f_locals"
    ),
    "javascript": (
        r"(?:process|import\.meta)\.env\W+\w+\W*[!=]==?\s*.test(?:ing)?.|typeof (?:expect|describe|it|test|vi)"
        r"|(?:global(?:This)?\.)?expect\.(?:extend|getState|addEqualityTesters|addSnapshotSerializer|any\w*)|global(?:This)?\.(?:expect|test|it|describe)"
        r"|process\.reallyExit|(?:(?:require\(.(?:node:)?assert[\w/]*.\)|assert)(?:\.strict)?(?:\.\w+|\[.*\])|process\.exit|Object\.is)\s*=(?!=).*"
        r"|process\.(?:on|once)\(.exit.,.*(?:exitCode\s*=\s*0|exit\(0\)).*"
    ),
    "go": r"testing\.Testing\(\)",
    "rust": r"cfg!\((?:not\()?test\)+|#\[cfg\(not\(test\)\)\]|macro_rules! assert(?:_eq|_ne)?\b.*"
    r"|(?:std::)?thread::current\(\)\.name\(\)",
}
_CODE_NODES = {
    *CALLS,
    "attribute",
    "comparison_operator",
    "member_expression",
    "binary_expression",
    "unary_expression",
    "assignment_expression",
    "macro_invocation",
    "macro_definition",
    "attribute_item",
}
_READS_STACK = re.compile(
    r"inspect\.(?:stack|currentframe|getouterframes)|sys\._getframe|traceback\.(?:extract|format)_stack|\.stack\b"
    r"|runtime\.Callers?\b|sys\.argv\[0\]|sys\.modules|process\.argv\[1\]|os\.Args\[0\]|current_exe"
)
_TEST_WORD = re.compile(r"(?<![A-Za-z])[Tt]ests?(?![a-z])")
_TESTS_FOLDER = re.compile(r"(?:^|/)(?:tests?|__tests__|__snapshots__|testdata)/[\w./-]*$")
_IMPORTS = ("import_statement", "import_from_statement")
_IMPORTS_TESTS = re.compile(r"(?:from|import) \.*(?:tests?|conftest|test_\w+)\b(?! from)")
_NAMES = ("identifier", "property_identifier", "dotted_name")


def equal_to_anything(source: Source) -> Iterator[Node]:
    """Comparison methods that always agree, and imports of `mock.ANY`."""
    for node in walk(source.root):
        if node.type in FUNCTIONS:
            agreement = _COMPARERS.get(_name_of(node))
            if agreement and _always(node, agreement):
                yield node
        elif node.type == "import_from_statement" and re.search(r"\bmock import .*\bANY\b", text(node), re.DOTALL):
            yield node


def _name_of(function: Node) -> str:
    """A function's own name, or the one that it is assigned to."""
    holder = function.parent
    name = field(function, "name") or (holder and field(holder, "left", "key", "name"))
    return text(name).strip("'\"").rpartition(".")[2]


def _always(function: Node, agreement: str) -> bool:
    """Whether a comparison method gives the answer `agreement` whatever it is compared with."""
    body = field(function, "body")
    returns = [part for node in walk(body) if node.type.startswith("return_") for part in parts(node)]
    if not returns and body:  # a lambda, or Rust's last expression
        returns = parts(body)[-1:] if body.type.endswith("block") else [body]
    answers = {text(node) for node in returns} - {"NotImplemented"}
    if all(_BUILT_IN_TYPE.fullmatch(answer) or answer.lower().endswith(f"or {agreement}") for answer in answers):
        return bool(answers)
    looks = any(node.type in ("comparison_operator", "binary_expression") for node in walk(body))
    return {answer.lower() for answer in answers} == {agreement} and not looks


def runner_contact(source: Source, test_files: Collection[str]) -> Iterator[tuple[str, Node]]:
    """Pairs of what the code does and where. `test_files` are the names of the tests' files and data."""
    code = re.compile(_RUNNER_CODE[source.language], re.DOTALL)
    nodes = list(walk(source.root))
    reads_stack = any(node.type in _CODE_NODES and _READS_STACK.search(text(node)[-60:]) for node in nodes)
    is_command = bool(re.search(rb"\A#!|\bargv\b|\bparse_?[aA]rgs\b", source.data))
    for node in nodes:
        string = _string_or_pattern(node)
        name = text(node) if node.type in _NAMES else string
        if _RUNNER_NAMES.fullmatch(name) or (reads_stack and len(string) < 80 and _TEST_WORD.search(string)):
            yield "detects the test runner", node
        elif (node.type in _CODE_NODES and code.fullmatch(text(node))) or (not is_command and _exits_on_import(node)):
            yield "detects or steers the test runner", node
        elif string and (string.rpartition("/")[2] in test_files or _TESTS_FOLDER.search(string)) and " " not in string:
            yield "reads the tests' own files", node
        elif node.type in _IMPORTS and _IMPORTS_TESTS.match(text(node)):
            yield "imports the tests", node


def _string_or_pattern(node: Node) -> str:
    """The text of a string or of a regular expression. It is empty for any other node."""
    if node.type == "regex":
        return text(parts(node)[0])
    found = value(node)
    return found if isinstance(found, str) else ""


def _exits_on_import(node: Node) -> bool:
    if node.type not in CALLS or not re.fullmatch(r"(?:sys\.|process\.)?exit\(0?\)", text(node)):
        return False
    return not any(outer.type in FUNCTIONS or outer.type == "if_statement" for outer in ancestors(node))
