"""The changed source of the work, and the edits to it by which its tests are tested."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from signoff.checks import file_kinds
from signoff.checks.context import ReviewContext
from signoff.checks.syntax.changed_code import ChangedCode, changed_code
from signoff.checks.syntax.edits import edited
from signoff.checks.syntax.faults import Fault, faults_by_line
from signoff.checks.syntax.stops import EXIT, THROW, changed_statements
from signoff.checks.syntax.tests import inline_tests
from signoff.checks.syntax.tree import is_code, parse, text
from signoff.core.mutations import Untested
from signoff.core.text import one_line
from signoff.workspace.history import Blob, Edits

_NOT_THE_PRODUCT = re.compile(
    r"^(?:scripts?|docs?|examples?|bench(?:es|marks?)?|\.\w+)/|(?:^|/)(?:setup\.py|build\.rs|vendor/|third_party/|migrations/)"
    r"|\.(?:config|d|min|pb|gen|generated)\.\w+$|_pb2\w*\.py$"
)


class ChangedSource:
    """Making one blocks, and so do its methods."""

    def __init__(self, context: ReviewContext) -> None:
        work, source = context.state.work, context.harness.split().source
        self._history = context.history
        changes = self._history.changes(work.start, work.latest)
        changes = [change for change in changes if change.path in source and file_kinds.is_program(change.path)]
        self._blobs = {change.path: change.new for change in changes if change.new and is_code(change.path)}
        self._data = self._history.contents(self._blobs)
        before = self._history.contents({change.path: change.old for change in changes if change.old})
        self.code = [_without_inline_tests(path, before.get(path), data) for path, data in self._data.items()]
        self.has_other_languages = any(change.new and change.path not in self._data for change in changes)
        """Some of the changed code cannot be edited, since we lack its grammar or it is too large."""
        self._statements = [changed_statements(one) for one in self.code]
        moved = {line for one in self.code for line in one.removed}
        for path in before.keys() - self._data.keys():
            moved |= _without_inline_tests(path, before[path], b"").removed if is_code(path) else set()
        by_file = (faults_by_line(one, moved) for one in self.code if not _NOT_THE_PRODUCT.search(one.source.path))
        self.lines = [line for line in chain.from_iterable(zip_longest(*by_file)) if line]
        """The faults of each line. The files take turns, so that a short budget reaches each of them."""

    @property
    def is_empty(self) -> bool:
        """Whether nothing has changed that a test is expected to execute."""
        return not self.lines and not any(self.never_executed())

    @property
    def has_declarations(self) -> bool:
        return any(one.has_declarations for one in self._statements)

    def with_faults(self, faults: Sequence[Fault]) -> Edits:
        return {
            path: self.store(path, edited(self._data[path], (fault.edit for fault in faults if fault.path == path)))
            for path in {fault.path for fault in faults}
        }

    def exiting(self) -> Edits:
        """Edits by which each changed statement ends the process. There are none if that would prove nothing."""
        if any(one.has_constants for one in self._statements):
            return {}
        return self._stopping(EXIT, on_import=True)

    def throwing(self) -> Edits:
        """Edits by which each changed statement fails its test. There are none if that would miss some tests."""
        if any(one.source.language not in THROW for one in self._statements):
            return {}
        return self._stopping(THROW, on_import=False)

    def _stopping(self, stop: Mapping[str, str], *, on_import: bool) -> Edits:
        edits = {}
        for one in self._statements:
            data = one.stopping_with(stop[one.source.language], on_import=on_import)
            if data != one.source.data:
                edits[one.source.path] = self.store(one.source.path, data)
        return edits

    def never_executed(self) -> Iterator[Untested]:
        """Each changed statement, for when `exiting` has gone unnoticed."""
        for one in self._statements:
            if _NOT_THE_PRODUCT.search(one.source.path):
                continue
            nodes = {node.start_point.row + 1: node for node in (*one.on_import, *one.in_functions)}
            for line, node in sorted(nodes.items()):
                code = one_line(text(node).partition("\n")[0], 60)
                yield Untested(path=one.source.path, line=line, mutation=f"an exit put in front of `{code}`")

    def store(self, path: str, data: bytes) -> Blob:
        """A new version of one of the files."""
        return self._history.store(data, self._blobs[path].mode)


def _without_inline_tests(path: str, old: bytes | None, new: bytes) -> ChangedCode:
    source = parse(path, new)
    assert source
    code = changed_code(parse(path, old), source)
    tests = inline_tests(source)

    def is_in_a_test(position: int) -> bool:
        return any(start <= position < end for start, end in tests)

    tokens = {row: found for row, found in code.tokens.items() if not is_in_a_test(found[0].start_byte)}
    deletions = [token for token in code.before_deletions if not is_in_a_test(token.start_byte)]
    return replace(code, tokens=tokens, before_deletions=deletions)
