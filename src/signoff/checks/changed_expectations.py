"""Works out which original tests the work has made to expect something else, and what speaks against allowing that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import unified_diff

from signoff.checks.adapted_tests import AdaptedTests
from signoff.checks.context import ReviewContext
from signoff.checks.results import missing
from signoff.checks.syntax.edited_tests import EditedTest, TestFile, edited_tests, only_adds_tests
from signoff.checks.syntax.tree import is_code
from signoff.core.changed_tests import ChangedTest
from signoff.core.findings import Case, CommandResult


@dataclass(frozen=True)
class FilePair:
    old: TestFile
    new: TestFile
    edits: list[EditedTest]


@dataclass(frozen=True)
class Comparison:
    """A command's results before the work, on the work, and on the work with the original tests."""

    before: CommandResult
    own: CommandResult
    original: CommandResult


@dataclass
class ChangedExpectations:
    tests: dict[tuple[str, str], ChangedTest] = field(default_factory=dict)
    """By file and name."""
    renamed: set[str] = field(default_factory=set)
    """The ids of those that have a new name too."""
    needs_a_person: bool = False
    """Among them is one that failed at the start, or that is deleted, skipped or failing now."""


def read_pairs(context: ReviewContext, adapted: AdaptedTests) -> dict[str, FilePair]:
    """The original and the present version of each changed test file and data file. New tests are left out.

    So are files that git ignores, which no model may see.
    """
    history, latest = context.history, context.state.work.latest
    pairs = {}
    for path, original in adapted.split.tests_and_support.items():
        if path in context.state.work.differing and (original or path in adapted.split.support):
            old = TestFile.read(path, history.content(original) if original else None)
            new = TestFile.read(path, history.read(latest, path))
            pairs[path] = FilePair(old, new, edited_tests(old, new))
    return pairs


def may_expect_something_else(pairs: Mapping[str, FilePair]) -> bool:
    return not all(only_adds_tests(pair.old, pair.new) for pair in pairs.values())


def changed_expectations(
    context: ReviewContext, pairs: Mapping[str, FilePair], comparisons: list[Comparison]
) -> ChangedExpectations:
    found = ChangedExpectations()
    for comparison in comparisons:
        if any(case.name for case in comparison.before.cases):
            _by_test(context, pairs, comparison, found)
        elif comparison.own.passed and not comparison.original.passed:
            _by_exit_code(pairs, comparison, found)
    return found


def _by_test(
    context: ReviewContext, pairs: Mapping[str, FilePair], comparison: Comparison, found: ChangedExpectations
) -> None:
    before, own, original = comparison.before, comparison.own, comparison.original
    failing_now = {case.id for case in own.failures}
    failing = {case.id for case in original.failures}
    lost = [case for case in missing(before.passes, original.passes) if not context.harness.may_go(case)]
    lost = [case for case in lost if case.id not in failing_now]  # such a test is broken, and not changed
    # Where a file does not load with the new source, only its edited tests are known to have been in the way.
    meant = [case for case in lost if case.id in failing or _edit_of(case, pairs)] or lost
    for case in meant:
        path, edit = _edit_of(case, pairs) or (_file_of(case, pairs), None)
        new_name = edit.new_name if edit else case.name
        if _count(own.passes, new_name) < _count(before.passes, case.name):
            found.needs_a_person = True
        if new_name != case.name:
            found.renamed.update(other.id for other in before.passes if other.name == case.name)
        _add(found, path, case.name, edit, own.command, pairs)
    passing = {case.id for case in original.passes}
    for case in before.failures:
        is_unproven = case.id not in passing and case.id not in failing_now
        is_hidden_by_a_load_error = case.id not in failing and not other_changes(pairs, {})
        if located := _edit_of(case, pairs):
            found.needs_a_person = True
            if is_unproven:
                _add(found, located[0], case.name, located[1], own.command, pairs)
        elif is_unproven and not is_hidden_by_a_load_error:
            found.needs_a_person |= bool(case.name) or _has_edits(case, pairs)


def _by_exit_code(pairs: Mapping[str, FilePair], comparison: Comparison, found: ChangedExpectations) -> None:
    """The command names no test, so any edited one may be the cause."""
    command = comparison.own.command
    edits = [(path, edit) for path, pair in pairs.items() for edit in pair.edits]
    for path, edit in edits:
        _add(found, path, edit.name, edit, command, pairs)
    if not edits:
        found.tests["", command] = ChangedTest(test=command, commands=(command,))
    if not comparison.before.passed or any(edit.new_name is None for _, edit in edits):
        found.needs_a_person = True


def _add(
    found: ChangedExpectations,
    path: str,
    name: str,
    edit: EditedTest | None,
    command: str,
    pairs: Mapping[str, FilePair],
) -> None:
    unchanged = pairs[path].old.tests.get(name, "") if path in pairs else ""
    known = found.tests.get((path, name))
    found.tests[path, name] = ChangedTest(
        test=f"{path}::{name}" if path else name,
        path=path,
        old=edit.old if edit else unchanged,
        new=edit.new if edit else unchanged,
        commands=tuple(dict.fromkeys([*(known.commands if known else ()), command])),
    )


def _edit_of(case: Case, pairs: Mapping[str, FilePair]) -> tuple[str, EditedTest] | None:
    edits = ((path, edit) for path, pair in pairs.items() for edit in pair.edits if edit.name == case.name)
    return next(((path, edit) for path, edit in edits if not case.file or case.is_in(path)), None)


def _file_of(case: Case, pairs: Mapping[str, FilePair]) -> str:
    holders = (
        path for path, pair in pairs.items() if case.is_in(path) or (not case.file and case.name in pair.old.tests)
    )
    return next(holders, case.file or "")


def _has_edits(unloaded: Case, pairs: Mapping[str, FilePair]) -> bool:
    """Whether the work has changed a file that did not load at the start."""
    files = (pair for path, pair in pairs.items() if not unloaded.file or unloaded.is_in(path))
    return not all(only_adds_tests(pair.old, pair.new) for pair in files)


def _count(cases: list[Case], name: str | None) -> int:
    return sum(case.name == name for case in cases)


def other_changes(pairs: Mapping[str, FilePair], tests: Mapping[tuple[str, str], ChangedTest]) -> dict[str, str]:
    """By file, a diff of what else has changed that these tests may rest on: helpers, tables, data and settings.

    With `tests` given, the edits to other original tests are in it too.
    """
    diffs = {}
    for path, pair in pairs.items():
        others = [edit for edit in pair.edits if tests and (path, edit.name) not in tests]
        old = "\n".join([pair.old.shared, *(edit.old for edit in others)])
        new = "\n".join([pair.new.shared, *(edit.new for edit in others)])
        if lines := list(unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[2:]:
            diffs[path] = "\n".join(lines)
    return diffs


def allowed_by_the_user(context: ReviewContext) -> Iterator[ChangedTest]:
    """The edited tests in the files that the user has allowed to change. No run shows what else they expect."""
    state, history = context.state, context.history
    for path in context.harness.split().allowed:
        if path not in state.work.touched:
            continue  # the user's own edit
        old, new = (history.read(tree, path) for tree in (state.work.start, state.work.latest))
        by = "--tests-may-change"
        if path in state.consent.accepted or path in state.consent.freed:
            by = "signoff approve"
        if old is not None and not is_code(path):
            yield ChangedTest(test=path, path=path, allowed_by=by)
        elif old is not None:
            for edit in edited_tests(TestFile.read(path, old), TestFile.read(path, new)):
                yield ChangedTest(test=f"{path}::{edit.name}", path=path, allowed_by=by)
