"""Makes those changes to the original tests that need nobody's consent: renames, moves and lifted expected failures."""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from signoff.checks.context import ReviewContext
from signoff.checks.harness import ChangesByKind
from signoff.checks.renaming import Renaming, find_renaming
from signoff.checks.syntax.edited_tests import without_lifted_markers
from signoff.checks.syntax.tree import Source, is_code, parse
from signoff.workspace.history import Blob, Edits, History


@dataclass(frozen=True)
class AdaptedTests:
    split: ChangesByKind
    """With the adapted files as the originals."""
    renaming: Renaming
    moves: dict[str, str]
    """The new place of each test file that has moved."""


def adapt_tests(context: ReviewContext) -> AdaptedTests:
    """It blocks."""
    history, split = context.history, context.harness.split()
    now = {change.path: change.new for change in history.changes(context.state.work.start, context.state.work.latest)}
    old_tests = _code(history, split.tests_and_support)
    new_tests = _code(history, {path: now.get(path) for path in split.tests_and_support})
    new_source = _code(history, {path: now.get(path) for path in split.source})
    renaming = find_renaming(_code(history, split.source), new_source, old_tests, new_tests)
    added = {path: data for path, data in new_tests.items() if path not in old_tests}
    adapted: dict[str, Blob | None] = {}
    moves = {}
    for path, data in old_tests.items():
        place = path
        if renaming and path not in new_tests and (moved_to := _new_place(path, data, added, renaming)):
            place = moves[path] = moved_to
            adapted[path] = None
            del added[place]
        successors = {place: new_tests[place]} if place in new_tests else new_tests
        new_data = _adapted(path, data, [source for one in successors.items() if (source := parse(*one))], renaming)
        if (original := split.tests_and_support[path]) and (new_data != data or place != path):
            adapted[place] = history.store(new_data, original.mode)
    tests = {path: adapted.get(path, blob) for path, blob in split.tests.items()}
    support = {path: adapted.get(path, blob) for path, blob in split.support.items()}
    return AdaptedTests(replace(split, tests=tests, support=support), renaming, moves)


def _code(history: History, files: Edits) -> dict[str, bytes]:
    blobs = {path: blob for path, blob in files.items() if blob and is_code(path)}
    return history.contents(blobs) if blobs else {}


def _adapted(path: str, data: bytes, successors: list[Source], renaming: Renaming) -> bytes:
    if renaming and (source := parse(path, data)):
        data = renaming.applied(source, successors)
    source = parse(path, data)
    return without_lifted_markers(source, successors) if source and successors else data


def _new_place(path: str, data: bytes, added: dict[str, bytes], renaming: Renaming) -> str | None:
    """Of the added files with its name, or with that name after the renaming, the one that shares most of its lines."""
    name = PurePosixPath(path).name
    names = {name, *(name.replace(old, new) for old, new in renaming.new_names.items())}
    candidates = [other for other in added if PurePosixPath(other).name in names]
    lines = set(data.splitlines())
    return max(candidates, key=lambda other: len(lines & set(added[other].splitlines())), default=None)
