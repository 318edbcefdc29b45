"""Compares two versions of a test file, test by test."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from textwrap import dedent

from tree_sitter import Node

from signoff.checks.syntax.edits import TextEdit, edited
from signoff.checks.syntax.names import imports
from signoff.checks.syntax.tests import declared, inline_tests, span_of
from signoff.checks.syntax.tree import CALLS, Source, field, is_docstring, parse, text, walk

_SAME_TEST = 0.7
"""How alike a test that is gone and a new one must be, to count as one test under a new name."""
_EXPECTS_FAILURE = re.compile(r"@?[\w.]*\b(?:xfail|expectedFailure)\b")
_SWITCHES_OFF = re.compile(r"skip|xfail|expectedFailure|\.only\b|\.todo\b|#\[ignore|:build", re.IGNORECASE)


@dataclass(frozen=True)
class EditedTest:
    """An original test whose code is not what it was. The texts hold no comment, and so none of an agent's words."""

    name: str
    new_name: str | None
    """None if the test is gone."""
    old: str
    new: str


@dataclass(frozen=True)
class TestFile:
    __test__ = False  # for pytest, which would collect it by its name

    tests: dict[str, str]
    """By name. Tests that share one are joined."""
    shared: str
    """All else, but for the imports: fixtures, helpers and tables."""

    @classmethod
    def read(cls, path: str, data: bytes | None) -> "TestFile":
        source = parse(path, data)
        if not source:
            return cls({}, (data or b"").decode(errors="replace"))
        bare = parse(path, edited(source.data, (TextEdit.replacing(node, "") for node in _remarks(source.root))))
        assert bare
        tests = defaultdict(list)
        cuts = [TextEdit.replacing(node, "") for node in imports(bare)]
        for test in declared(bare):
            start, end = span_of(test)
            indent = start - bare.data.rfind(b"\n", 0, start) - 1
            tests[test.name].append(_tidy(dedent(" " * indent + bare.data[start:end].decode(errors="replace"))))
            cuts.append(TextEdit(start, end, b""))
        cuts += _outside_inline_tests(bare)
        shared = _tidy(edited(bare.data, cuts).decode(errors="replace"))
        return cls({name: "\n\n".join(texts) for name, texts in tests.items()}, shared)


def edited_tests(old: TestFile, new: TestFile) -> list[EditedTest]:
    added = {name: code for name, code in new.tests.items() if name not in old.tests}
    found = []
    for name, code in old.tests.items():
        new_name = name if name in new.tests else _most_alike(name, code, added)
        added.pop(new_name or "", None)
        new_code = new.tests.get(new_name or "", "")
        if code.split() != new_code.split():
            found.append(EditedTest(name, new_name, code, new_code))
    return found


def only_adds_tests(old: TestFile, new: TestFile) -> bool:
    before, after = old.shared.splitlines(), new.shared.splitlines()
    remaining = iter(after)
    keeps_every_line = all(line in remaining for line in before)
    switches_off = any(_SWITCHES_OFF.search(line) for line in set(after) - set(before))
    return bool(new.tests) and keeps_every_line and not switches_off and not edited_tests(old, new)


def without_lifted_markers(old: Source, new: Collection[Source]) -> bytes:
    """The old file, less each mark of an expected failure that the new ones lack. Its tests must then really pass."""
    kept = {_identity(holder) for source in new for _, holder in _failure_markers(source)}
    return edited(old.data, (edit for edit, holder in _failure_markers(old) if _identity(holder) not in kept))


def _failure_markers(source: Source) -> Iterator[tuple[TextEdit, Node]]:
    """The edit that removes each marker, with the test or the row of parameters that it is on."""
    for node in walk(source.root):
        parent = node.parent
        if parent and node.type == "decorator" and _EXPECTS_FAILURE.match(text(node)):
            definition = field(parent, "definition") or parent
            yield (
                TextEdit(node.start_byte, (node.next_sibling or node).start_byte, b""),
                field(definition, "name") or node,
            )
        elif parent and node.type == "keyword_argument" and _EXPECTS_FAILURE.match(text(field(node, "value"))):
            yield TextEdit.replacing(node, "marks=()"), parent
        elif node.type in CALLS and (callee := field(node, "function")):
            arguments = field(node, "arguments")
            if arguments and arguments.named_children and re.fullmatch(r"(?:test|it)\.fail(?:s|ing)", text(callee)):
                yield TextEdit.replacing(callee, text(callee).partition(".")[0]), arguments.named_children[0]


def _identity(holder: Node) -> str:
    return "".join(text(holder).split())


def _most_alike(name: str, code: str, added: dict[str, str]) -> str | None:
    def likeness(other: str) -> float:
        old, new = (re.findall(r"\w+|\S", one) for one in (code.replace(name, ""), added[other].replace(other, "")))
        return SequenceMatcher(None, old, new).ratio()

    best = max(added, key=likeness, default=None)
    return best if best and likeness(best) >= _SAME_TEST else None


def _remarks(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        is_whole_body = node.parent is not None and node.parent.named_child_count == 1
        if ("comment" in node.type and ":build" not in text(node)) or (is_docstring(node) and not is_whole_body):
            yield node
        else:
            waiting += node.named_children


def _outside_inline_tests(source: Source) -> list[TextEdit]:
    """Cuts for the code of a Rust file that holds its own tests."""
    spans = inline_tests(source)
    if not any(source.data[start:end].lstrip().startswith(b"#[cfg") for start, end in spans):
        return []
    edges = [0, *(edge for span in spans for edge in span), len(source.data)]
    return [TextEdit(start, end, b"\n") for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _tidy(code: str) -> str:
    return "\n".join(line.rstrip() for line in code.splitlines() if line.strip(" \t;"))
