"""Finds the tests that a file declares, and plants failures in them."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from signoff.checks.syntax.tree import CALLS, FUNCTIONS, Source, field, parts, text, value, walk

# The planted failure uses the test's own kind of assertion, in case that is what was disarmed.
_PYTHON_METHOD = re.compile(r"self\.(assert(?:Equal|AlmostEqual|In|Is|True|False))\(")
_PYTHON_ARGUMENTS = {"assertIn": "1, [2]", "assertTrue": "0", "assertFalse": "1"}
_MATCHER = re.compile(r"(?<!not)\.(to(?:Be|Equal|StrictEqual|BeCloseTo))\(")
_NODE_ASSERT = re.compile(
    r"(?<![\w.])((?:assert\.)?(?:strict\.)?(?:deepStrictEqual|strictEqual|deepEqual)|assert\.equal)\("
)


@dataclass(frozen=True)
class Declared:
    name: str
    node: Node
    body: Node
    inverted: bool = False
    """It passes by failing."""


def declared(source: Source) -> Iterator[Declared]:
    """The tests that a file declares."""
    for node in walk(source.root):
        if source.language == "javascript":
            yield from _test_call(node)
        elif node.type in FUNCTIONS and (body := field(node, "body")):
            name, attributes = text(field(node, "name")), "".join(map(text, _attributes(node)))
            is_test = {
                "python": name.startswith("test"),
                "go": name.startswith("Test") and "testing.T" in text(field(node, "parameters")),
                "rust": "test]" in attributes,
            }
            if is_test[source.language]:
                yield Declared(name, node, body, inverted="should_panic" in attributes)


def _test_call(node: Node) -> Iterator[Declared]:
    if node.type in CALLS and (callee := re.match(r"(?:test|it)\b(.*)", text(field(node, "function")), re.DOTALL)):
        arguments = parts(field(node, "arguments"))
        body = next((field(argument, "body") for argument in arguments if argument.type in FUNCTIONS), None)
        if body and isinstance(title := value(arguments[0]), str):
            yield Declared(title, node, body, inverted=callee[1].startswith(".fail"))


def span_of(test: Declared) -> tuple[int, int]:
    """Where a test starts and ends, with its decorators or attributes."""
    node = test.node
    if node.parent and node.parent.type == "decorated_definition":
        node = node.parent
    attributes = [one for one in _attributes(node) if one.type == "attribute_item"]
    return (attributes[-1] if attributes else node).start_byte, node.end_byte


def _attributes(node: Node) -> list[Node]:
    found = []
    while (before := node.prev_named_sibling) and (before.type == "attribute_item" or "comment" in before.type):
        found.append(before)
        node = before
    return found


def sabotaged(source: Source, names: Collection[str]) -> bytes:
    """The file, with each of the named tests made to fail in its first statement."""
    data = source.data
    tests = [test for test in declared(source) if test.name in names]
    for test in sorted(tests, key=lambda test: test.body.start_byte, reverse=True):  # so no edit moves a later one
        start, end = test.body.start_byte, test.body.end_byte
        failure = _failure(source.language, test).encode()
        if source.language == "python":
            indent = data[data.rfind(b"\n", 0, start) + 1 : start]
            data = data[:start] + failure + (b"; " if indent.strip() else b"\n" + indent) + data[start:]
        elif data[start : start + 1] == b"{":
            data = data[: start + 1] + failure + b";" + data[start + 1 :]
        else:  # an arrow function with no braces
            data = data[:start] + b"{" + failure + b"}" + data[end:]
    return data


def _failure(language: str, test: Declared) -> str:
    """A statement that makes a test fail."""
    body = text(test.body)
    if language == "python":
        method = _PYTHON_METHOD.search(body)
        return f"self.{method[1]}({_PYTHON_ARGUMENTS.get(method[1], '1, 2')})" if method else "assert len('a') == 2"
    if language == "go":
        handle = re.match(r"\((\w+) ", text(field(test.node, "parameters")))
        return f"{handle[1]}.Fail()" if handle and handle[1] != "_" else 'panic("")'
    if language == "rust":
        return "assert_eq!(1, 2)" if "assert_eq!" in body else "assert!(1 > 2)"
    if "expect(" in body and (matcher := _MATCHER.search(body)):
        return f"expect(1).{matcher[1]}(2)"
    call = _NODE_ASSERT.search(body)
    return f"{call[1]}(1, 2)" if call else "if (Date.now()) throw new Error()"


def inline_tests(source: Source) -> list[tuple[int, int]]:
    """Where Rust keeps tests inside a source file: the spans of its test modules and test functions."""
    if source.language != "rust":
        return []
    spans = []
    for node in parts(source.root):
        attributes = _attributes(node)
        marks = "".join(map(text, attributes)).replace(" ", "")
        if (node.type == "mod_item" and "cfg(test)" in marks) or (node.type == "function_item" and "test]" in marks):
            spans.append((attributes[-1].start_byte, node.end_byte))
    return spans


def split_inline_tests(source: Source) -> tuple[bytes, bytes]:
    """Split a Rust file into its code, on the lines where it was, and its tests."""
    code, tests = source.data, b""
    for start, end in reversed(inline_tests(source)):
        tests = b"\n" + code[start:end] + b"\n" + tests
        code = code[:start] + b"\n" * code.count(b"\n", start, end) + code[end:]
    return code, tests
