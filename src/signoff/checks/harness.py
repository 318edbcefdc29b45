"""Sorts a change into source and harness, and knows the harness as it was."""

import re
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath

from signoff.checks import file_kinds
from signoff.checks.runners.console import is_screenshot
from signoff.checks.syntax.names import imports, words_of
from signoff.checks.syntax.tests import declared, split_inline_tests
from signoff.checks.syntax.tree import FUNCTIONS, Source, is_code, parse, walk
from signoff.core.findings import Case
from signoff.core.state import State
from signoff.workspace.history import Blob, Change, History
from signoff.workspace.ignore import is_baseline, patterns


@dataclass
class ChangesByKind:
    """The changed files by kind. Each kind holds the edits that would take its files back to the original."""

    tests: dict[str, Blob | None] = field(default_factory=dict)
    support: dict[str, Blob | None] = field(default_factory=dict)
    mixed: dict[str, Blob | None] = field(default_factory=dict)
    source: dict[str, Blob | None] = field(default_factory=dict)
    allowed: list[str] = field(default_factory=list)
    """Changed harness files that the user has allowed to change."""

    @property
    def tests_and_support(self) -> dict[str, Blob | None]:
        return self.tests | self.support

    @property
    def harness(self) -> dict[str, Blob | None]:
        return self.tests_and_support | self.mixed

    def with_settings_as_mixed(self) -> "ChangesByKind":
        settings = {path: blob for path, blob in self.support.items() if file_kinds.locates_source(path)}
        support = {path: blob for path, blob in self.support.items() if path not in settings}
        return replace(self, support=support, mixed=self.mixed | settings)


class Harness:
    def __init__(self, state: State, history: History, may_change: Sequence[str]) -> None:
        self._state = state
        self._history = history
        self._may_change = patterns(may_change)
        self._split: tuple[object, ChangesByKind] | None = None
        self._replaced: frozenset[str] = frozenset()

    def with_originals(self, split: ChangesByKind, replaced: Collection[str]) -> "Harness":
        """For one review, a harness with other originals. The tests with the `replaced` ids live on under new ones."""
        self.split()
        assert self._split
        other = copy(self)
        other._split = (self._split[0], split)
        other._replaced = self._replaced.union(replaced)
        return other

    def split(self) -> ChangesByKind:
        state = self._state
        version = (state.work.latest, len(state.consent.approvals))
        if not self._split or self._split[0] != version:
            self._split = (version, self._sort())
        return self._split[1]

    def _sort(self) -> ChangesByKind:
        state = self._state
        split = ChangesByKind()
        for change in self._history.all_changes(state.work.start, state.work.latest):
            path = change.path
            if change.old == change.new:
                continue
            kind = (
                file_kinds.kind_of(path, added=not change.old)
                or self._kind_by_table(change)
                or self._kind_by_use(change)
            )
            if kind == "test" and self._is_source_named_like_a_test(path, change.old or change.new):
                kind = None
            if kind and (self.may_change(path) or path in state.consent.accepted):
                split.allowed.append(path)
            if not kind:
                self._sort_source(change, split)
            elif self.may_change(path) or (original := self._accepted_blob(change)) == change.new:
                continue
            elif kind != "mixed" or not self._is_harmless(path, original, change.new):
                {"test": split.tests, "support": split.support, "mixed": split.mixed}[kind][path] = original
        return split

    def _is_source_named_like_a_test(self, path: str, blob: Blob | None) -> bool:
        """Whether a file such as `shop/ab_test.py` holds no test, and is imported as a module of the project."""
        if not blob or not file_kinds.may_be_source(path):
            return False
        source = parse(path, self._history.content(blob))
        if not source or any(declared(source)):
            return False
        work, module = self._state.work, PurePosixPath(path).stem
        tree = work.start if self._history.blob(work.start, path) == blob else work.latest
        importers = [
            user
            for user in self._history.search(tree, module)
            if user != path and _imports(parse(user, self._history.read(tree, user)), module)
        ]
        if any(not file_kinds.kind_of(user, added=False) for user in importers):
            return True
        has_functions = any(node.type in FUNCTIONS for node in walk(source.root))  # or else it is the tests' data
        return bool(importers) and has_functions and not file_kinds.helps_tests(path, source.data)

    def may_change(self, path: str) -> bool:
        return path in self._state.consent.freed or self._may_change.match_file(path)

    def _accepted_blob(self, change: Change) -> Blob | None:
        """A version that the user has approved, or written, takes the original's place."""
        accepted = self._state.consent.accepted.get(change.path)
        return self._history.blob(accepted, change.path) if accepted else change.old

    def _is_harmless(self, path: str, old: Blob | None, new: Blob | None) -> bool:
        empty = b"{}" if path.endswith(".json") else b""
        before, after = (self._history.content(blob) if blob else empty for blob in (old, new))
        return bool(new) and file_kinds.has_same_test_settings(path, before, after)

    def _kind_by_table(self, change: Change) -> file_kinds.Kind | None:
        """Of signoff.toml, a check reads only the routes, masks and thresholds."""
        if not file_kinds.may_set_visuals(change.path):
            return None
        blobs = (self._accepted_blob(change), change.old, change.new)
        *originals, new = (self._history.content(blob) if blob else b"" for blob in blobs)
        return None if all(file_kinds.has_same_visual_settings(old, new) for old in originals) else "support"

    def _kind_by_use(self, change: Change) -> file_kinds.Kind | None:
        """A file outside the usual places belongs to the harness if only the harness uses it."""
        state, path = self._state, change.path
        if not change.old or path not in state.work.differing:
            return None
        name = path.rpartition("/")[2]
        if file_kinds.is_checking_script(path) or self._only_starts_tests(path, change.old):
            started = any(name in command for command in state.protocol.commands) or any(
                file_kinds.kind_of(user, added=False) == "mixed"
                for user in self._history.search(state.work.start, name)
            )
            if started:
                return "mixed"
        is_helper = file_kinds.is_program(path) and file_kinds.is_named_like_a_helper(path)
        if (file_kinds.is_data(path) or is_helper) and name not in " ".join(
            target.text for target in state.protocol.targets
        ):
            word = name.rpartition(".")[0] if is_helper else name
            users = [
                user
                for user in self._history.search(state.work.start, word)
                if file_kinds.is_program(user) and user != path
            ]
            named = any(name in command for command in state.protocol.commands) and file_kinds.names_expectations(path)
            if named or (users and all(file_kinds.kind_of(user, added=False) for user in users)):
                return "support" if file_kinds.names_expectations(path) else "mixed"
        return None

    def _only_starts_tests(self, path: str, blob: Blob) -> bool:
        return file_kinds.may_be_a_shell_script(path) and file_kinds.starts_tests(self._history.content(blob))

    def _sort_source(self, change: Change, split: ChangesByKind) -> None:
        """Rust keeps tests inside source files, so each half is taken back on its own."""
        path = change.path
        if path not in self._state.work.differing:
            return  # an ignored file, such as a log
        split.source[path] = change.old
        if not path.endswith(".rs") or not change.old or not change.new:
            return
        blobs = (change.old, self._accepted_blob(change) or change.old, change.new)
        old, accepted, new = (parse(path, self._history.content(blob)) for blob in blobs)
        if not (old and accepted and new):
            return
        (old_code, old_tests), (_, right_tests), (new_code, new_tests) = map(split_inline_tests, (old, accepted, new))
        if old_tests == new_tests:
            return
        split.source[path] = self._history.store(old_code + new_tests)
        if self.may_change(path) or right_tests == new_tests:
            split.allowed.append(path)
        elif new_tests or not self._moved_away(accepted):
            split.tests[path] = self._history.store(new_code + right_tests)

    def _moved_away(self, old: Source) -> bool:
        """Every test of the file is now in another, word for word. It may have gone there with its code."""
        state = self._state
        elsewhere = b"".join(
            b"".join((self._history.read(state.work.latest, path) or b"").split())
            for path in state.work.differing
            if path.endswith(".rs")
        )
        return all(b"".join((test.node.text or b"").split()) in elsewhere for test in declared(old))

    def may_go(self, case: Case) -> bool:
        """Whether the user has allowed this test to change, and so to go."""
        allowed = self.split().allowed
        if case.id in self._replaced:
            return True
        if is_screenshot(case.id):
            return any(map(file_kinds.may_set_visuals, allowed))
        if case.file:
            return any(map(case.is_in, allowed))
        start = self._state.work.start
        return any(case.name.encode() in (self._history.read(start, path) or b"") for path in allowed)

    @cached_property
    def original_blobs(self) -> dict[str, Blob]:
        """The tests at the start, and their data."""
        source = self.split().source
        return {
            path: blob
            for path, blob in self._history.blobs(self._state.work.start).items()
            if (
                file_kinds.kind_of(path, added=False) in ("test", "support")
                and not is_baseline(path)
                and path not in source
            )
            or path.endswith(".rs")
            or (file_kinds.is_data(path) and file_kinds.names_expectations(path))
        }

    @cached_property
    def original_files(self) -> dict[str, bytes]:
        """Their contents: code of any size, and data up to 1 MB."""
        files = self._history.contents(self.original_blobs)
        for path, blob in self.original_blobs.items():
            if path not in files and is_code(path):
                files[path] = self._history.content(blob)
        return files


def _imports(source: Source | None, module: str) -> bool:
    words = set(re.findall(r"\w+", module))
    return source is not None and any(words <= words_of(statement) for statement in imports(source))
