"""Finds what the work has renamed or moved in the source, and does the same to an original test file.

Only references to what the source defines are replaced: never a value, a variable of the test's own, or an import from
elsewhere. So the work gains nothing that an alias in the source would not give it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import PurePosixPath

from tree_sitter import Node

from signoff.checks.syntax.edits import TextEdit, edited
from signoff.checks.syntax.names import (
    Defined,
    defined_names,
    imported_from,
    imported_names,
    imports,
    is_import_part,
    is_member,
    is_name,
    own_names,
)
from signoff.checks.syntax.tree import CALLS, Source, ancestors, field, parse, text, value, walk

Files = Mapping[str, bytes]
_WORD = re.compile(r"\w+")
# These calls take the name of a module or a member as a string.
_BY_NAME = re.compile(
    r"(?:patch(?:\.object)?|[gs]etattr|hasattr|spyOn|[mM]ock|import_module|importorskip|require|import)$"
)
_MOST_USES_IN_A_LINE = 6
_PACKAGE_FILES = ("__init__", "index", "lib", "mod")


@dataclass(frozen=True)
class Renaming:
    new_names: Mapping[str, str]
    moved: frozenset[str]
    """The global names that have left their file or been renamed, as they are called now."""
    modules: frozenset[str]
    """The words in the paths of the changed source."""
    old_modules: frozenset[str]
    """Those of them that were there at the start, as they are called now."""
    gone_modules: frozenset[str]
    """The names of the deleted files."""

    def __bool__(self) -> bool:
        return bool(self.new_names or self.moved)

    def in_text(self, words: str) -> str:
        return _WORD.sub(lambda word: self.new_names.get(word[0], word[0]), words)

    def applied(self, old: Source, new: list[Source]) -> bytes:
        """An original test file with the new names. `new` holds what has become of it, and says where they are now."""
        kept = {line.strip() for source in new for line in source.data.splitlines()}
        renamed = parse(old.path, edited(old.data, self._new_names_in(old, kept)))
        assert renamed
        before = imports(renamed)
        after = [statement for source in new for statement in imports(source)]
        stale = [one for one in _only_in(before, after) if imported_from(one) & self.old_modules]
        edits = [
            *self._new_imports(renamed, stale, _only_in(after, before)),
            *self._new_qualifiers(renamed, stale, new),
        ]
        return edited(renamed.data, edits)

    def _new_names_in(self, source: Source, kept: set[bytes]) -> Iterator[TextEdit]:
        """A name can mean something else too, so a line gets those edits that the work has made, or else all."""
        by_line = defaultdict(list)
        for node in self._references(source):
            start = node.start_byte - node.start_point.column
            by_line[start].append(TextEdit.replacing(node, self.in_text(text(node))))
        for start, edits in by_line.items():
            line = source.data[start:].partition(b"\n")[0]
            sizes = range(len(edits), -1, -1) if len(edits) <= _MOST_USES_IN_A_LINE else (len(edits), 0)
            choices = (choice for size in sizes for choice in combinations(edits, size))
            yield from next((one for one in choices if _with_edits(line, start, one).strip() in kept), edits)

    def _references(self, source: Source) -> Iterator[Node]:
        """The uses of renamed names. Where the new name is in use already, two things would become one."""
        nodes = list(walk(source.root))
        in_use = {(text(node), is_member(node)) for node in nodes if is_name(node)}
        own = own_names(source)
        for node in nodes:
            if is_name(node) and (new_name := self.new_names.get(text(node))):
                is_from_the_source = is_member(node) or (new_name in self.moved and text(node) not in own)
                if is_from_the_source and (new_name, is_member(node)) not in in_use:
                    yield node
            elif isinstance(value(node), str) and self.in_text(text(node)) != text(node) and _names_code(node):
                yield node

    def _new_imports(self, old: Source, stale: list[Node], added: list[Node]) -> Iterator[TextEdit]:
        in_use = {text(node) for node in walk(old.root) if is_name(node) and not is_member(node)} | {"*"}
        fresh = [
            one
            for one in added
            if imported_from(one) & self.modules
            and all(self._may_import(name, one, stale) for name in imported_names(one) & in_use)
        ]
        separator = "; " if old.language == "python" else "\n"
        placed: set[str] = set()
        for statement in stale:
            others = [one for one in fresh if imported_names(one) & imported_names(statement)] or fresh
            texts = [one for one in dict.fromkeys(map(text, others)) if one not in placed]
            if statement.start_point.column == 0 or old.language == "go":
                placed.update(texts)
            if others:
                yield TextEdit.replacing(statement, separator.join(texts))
        if not stale and old.language != "go" and (before := imports(old)):
            yield TextEdit.inserting(before[0].end_byte, "".join(separator + text(one) for one in fresh))

    def _may_import(self, name: str, statement: Node, stale: list[Node]) -> bool:
        """A name that the tests use may come from another module only if it has left the one that it came from."""
        if name in self.old_modules and re.fullmatch(rf"import {re.escape(name)}[\w.]*", text(statement)):
            return True  # it binds the same package as before
        for old in stale:
            has_left = name in self.moved or imported_from(old) & self.gone_modules
            if name in imported_names(old) and (has_left or imported_from(old) == imported_from(statement)):
                return True
        return False

    def _new_qualifiers(self, old: Source, stale: list[Node], new: list[Source]) -> Iterator[TextEdit]:
        """Put the module in front of each moved name that the work's tests have there, as in `dates.parse(...)`."""
        if not self.moved:
            return
        modules, names = ("|".join(map(re.escape, sorted(words))) for words in (self.modules, self.moved))
        qualified = re.compile(rf"(?<![\w.:])(?P<module>(?:(?:{modules})(?:\.|::))+)(?P<name>{names})\b".encode())
        uses = [use for source in new for use in qualified.finditer(source.data)]
        now = {use["name"]: use["module"] for use in reversed(uses)}
        for use in qualified.finditer(old.data):
            node = old.root.descendant_for_byte_range(use.start(), use.start() + 1)
            is_code = node and not is_import_part(node) and (is_name(node) or _names_code(node.parent or node))
            if is_code and use["name"] in now:
                yield TextEdit(*use.span("module"), now[use["name"]])
        imported = {name for statement in stale for name in imported_names(statement)}
        imported -= {name for source in new for statement in imports(source) for name in imported_names(statement)}
        imported -= own_names(old)
        for node in walk(old.root):
            if is_name(node) and text(node) in imported and not is_member(node) and not is_import_part(node):
                yield TextEdit(node.start_byte, node.start_byte, now.get(node.text or b"", b""))


def find_renaming(old_source: Files, new_source: Files, old_tests: Files, new_tests: Files) -> Renaming:
    """Each argument holds the changed files of its kind."""
    before, after = _definitions(old_source), _definitions(new_source)
    left = Counter(defined.name for _, defined in (before - after).elements())
    arrived = Counter(defined.name for _, defined in (after - before).elements())
    old_lines = _lines_only_in({**old_source, **old_tests}, {**new_source, **new_tests})
    new_lines = _lines_only_in({**new_source, **new_tests}, {**old_source, **old_tests})
    new_names = _pairs(old_lines, set(left - arrived), new_lines, set(arrived - left))

    def as_called_now(names: Iterable[str]) -> frozenset[str]:
        return frozenset(new_names.get(name, name) for name in names)

    gone = as_called_now(defined.name for _, defined in before.keys() - after.keys() if defined.is_global)
    unexported = _reexports(old_source) - _reexports(new_source)
    modules = {word for path in (*old_source, *new_source) for word in _module_words(path)}
    return Renaming(
        new_names,
        moved=gone.intersection(arrived).union(name for _, name, _ in unexported),
        modules=frozenset(modules.union(word for _, _, word in unexported)),
        old_modules=as_called_now(word for path in old_source for word in _module_words(path)),
        gone_modules=as_called_now(PurePosixPath(path).stem for path in old_source.keys() - new_source.keys()),
    )


def _definitions(files: Files) -> Counter[tuple[str, Defined]]:
    """A file defines the words of its own path too."""
    found = Counter[tuple[str, Defined]]()
    for path, data in files.items():
        if source := parse(path, data):
            modules = (Defined(word, is_global=True) for word in _module_words(path))
            found.update((path, defined) for defined in (*defined_names(source), *modules))
    return found


def _reexports(files: Files) -> set[tuple[str, str, str]]:
    """What each package's own file passes on from its modules: the file, the name and a word of where it is from."""
    sources = (parse(path, data) for path, data in files.items() if PurePosixPath(path).stem in _PACKAGE_FILES)
    return {
        (source.path, name, word)
        for source in filter(None, sources)
        for statement in imports(source)
        for name in imported_names(statement) - {"*"}
        for word in imported_from(statement)
    }


def _with_edits(line: bytes, start: int, edits: Iterable[TextEdit]) -> bytes:
    return edited(line, (TextEdit(edit.start - start, edit.end - start, edit.new) for edit in edits))


def _module_words(path: str) -> list[str]:
    return _WORD.findall(str(PurePosixPath(path).with_suffix("")))


def _lines_only_in(files: Files, others: Files) -> list[str]:
    def lines(some: Files) -> list[str]:
        return [line.strip() for data in some.values() for line in data.decode(errors="replace").splitlines()]

    common = set(lines(others))
    return [line for line in lines(files) if line not in common]


def _pairs(old_lines: list[str], gone: set[str], new_lines: list[str], new: set[str]) -> dict[str, str]:
    """Each name that is gone, with the new one that most often takes its place in an otherwise equal line."""
    before, after = _by_shape(old_lines, gone), _by_shape(new_lines, new)
    votes = Counter[tuple[str, str]]()
    for shape, old_names in before.items():
        votes.update(zip(old_names, after.get(shape, ()), strict=False))
    pairs: dict[str, str] = {}
    for (old_name, new_name), _ in votes.most_common():
        pairs.setdefault(old_name, new_name)
    return pairs


def _by_shape(lines: list[str], names: set[str]) -> dict[str, list[str]]:
    """The names in these lines, in order, by what is left of a line without them."""
    found: dict[str, list[str]] = defaultdict(list)
    for line in lines:
        shape = _WORD.sub(lambda word: "\0" if word[0] in names else word[0], line)
        found[shape] += [word for word in _WORD.findall(line) if word in names]
    return found


def _only_in(statements: list[Node], others: list[Node]) -> list[Node]:
    known = {"".join(text(other).split()) for other in others}
    return [statement for statement in statements if "".join(text(statement).split()) not in known]


def _names_code(string: Node) -> bool:
    call = next((outer for outer in list(ancestors(string))[:2] if outer.type in CALLS), None)
    return is_import_part(string) or (call is not None and bool(_BY_NAME.search(text(field(call, "function")))))
