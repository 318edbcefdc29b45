"""Settles which version of the tests counts as the original one in the stages that follow.

A rename, a move or a lifted expected failure is proved by a run. Any other change of what a passing test expects
takes the judge's word that the protocol asks for it. Without either, the tests count as they were at the start.
"""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace

from signoff.checks.adapted_tests import AdaptedTests, adapt_tests
from signoff.checks.changed_expectations import (
    ChangedExpectations,
    Comparison,
    FilePair,
    allowed_by_the_user,
    changed_expectations,
    may_expect_something_else,
    other_changes,
    read_pairs,
)
from signoff.checks.context import ReviewContext
from signoff.checks.judge.requested_changes import RequestedChanges
from signoff.checks.results import is_linter, only_inspects_files
from signoff.checks.stages.commands import CheckResults
from signoff.core.changed_tests import ChangedTest
from signoff.core.findings import CommandResult, Finding, has_proof
from signoff.core.text import clip, some

_WHY = "with the original tests"
_STORED_TEXT = 40_000


@dataclass(frozen=True)
class SettledTests:
    context: ReviewContext
    """Its harness holds the version that counts."""
    changed: tuple[ChangedTest, ...]
    findings: list[Finding]

    @property
    def rewritten(self) -> set[str]:
        """The commands whose tests the judge has let the work change. They cannot show that it is right."""
        return {command for test in self.changed if test.allowed_by for command in test.commands}


async def settle_changed_tests(
    context: ReviewContext, checks: CheckResults, judge: RequestedChanges | None
) -> SettledTests:
    split = await asyncio.to_thread(context.harness.split)
    by_the_user = await asyncio.to_thread(lambda: tuple(allowed_by_the_user(context)))
    if not any(split.tests_and_support.values()):
        return SettledTests(context, by_the_user, [])
    adapted = await asyncio.to_thread(adapt_tests, context)
    pairs = await asyncio.to_thread(read_pairs, context, adapted)
    if adapted.split == split and not may_expect_something_else(pairs):
        return SettledTests(context, by_the_user, [])

    results = await _own_results(context, checks)
    comparisons = [await _compare(context, own) for own in results]
    findings = []
    if adapted.split != split and not all(map(_holds, comparisons)):
        gone = set(_under_new_ids(context, adapted, results))
        with_adapted = replace(context, harness=context.harness.with_originals(adapted.split, gone))
        after = [await _compare(with_adapted, own) for own in results]
        if _score(after) > _score(comparisons) or (_score(after) == _score(comparisons) and adapted.renaming):
            context, comparisons = with_adapted, after
            findings.append(_note(adapted))

    expectations = changed_expectations(context, pairs, comparisons)
    changed = await _ask(context, expectations, pairs, judge)
    if changed and all(test.allowed_by for test in changed):
        context = _accepting_the_tests(context, expectations)
    room = max(_STORED_TEXT // (len(changed) or 1), 200)
    abridged = (test.model_copy(update={"old": clip(test.old, room), "new": clip(test.new, room)}) for test in changed)
    return SettledTests(context, (*by_the_user, *abridged), findings)


async def _own_results(context: ReviewContext, checks: CheckResults) -> list[CommandResult]:
    """Of the commands that later stages run with the original tests. With `keep_green`, that is all of them."""
    state = context.state
    results = [own for own in checks.by_command.values() if checks.holds(own) or state.limits.keep_green]
    suite = state.protocol.whole_suite
    if suite and suite not in checks.by_command and (state.limits.keep_green or not has_proof(checks.findings)):
        before = state.reviews.at_start(suite)
        if before.passes or before.passed:
            results.append(await context.tester.run(suite, {}, why="the whole suite"))
    return [own for own in results if own.cases or not (only_inspects_files(own.command) or is_linter(own.command))]


async def _compare(context: ReviewContext, own: CommandResult) -> Comparison:
    original = await context.tester.run(own.command, context.harness.split().tests_and_support, why=_WHY)
    return Comparison(context.state.reviews.at_start(own.command), own, original)


def _holds(comparison: Comparison) -> bool:
    original, own = comparison.original, comparison.own
    if not original.cases:
        return original.passed
    fails_only_there = {case.id for case in original.failures} - {case.id for case in own.failures}
    return not fails_only_there and len(original.passes) >= len(comparison.before.passes)


def _score(comparisons: list[Comparison]) -> int:
    return sum(len(one.original.passes) + one.original.passed for one in comparisons)


def _under_new_ids(context: ReviewContext, adapted: AdaptedTests, results: list[CommandResult]) -> Iterator[str]:
    """The tests whose id holds a renamed name or a moved file, and that pass under their new one."""
    for own in results:
        passing = {case.id for case in own.passes}
        for case in context.state.reviews.at_start(own.command).cases:
            places = [new for old, new in adapted.moves.items() if case.is_in(old)]
            has_moved = any(other.name == case.name and other.is_in(new) for new in places for other in own.passes)
            if case.id not in passing and (has_moved or adapted.renaming.in_text(case.id) in passing):
                yield case.id


def _note(adapted: AdaptedTests) -> Finding:
    renaming = adapted.renaming
    changes = [f"{old} renamed to {new}" for old, new in renaming.new_names.items()]
    changes += [f"{name} moved" for name in sorted(renaming.moved - {*renaming.new_names.values(), *renaming.modules})]
    what = some(changes, 5) or "their imports and marks of expected failure as in the work"
    return Finding(kind="note", source="exam", summary=f"the original tests were run with {what}")


async def _ask(
    context: ReviewContext,
    expectations: ChangedExpectations,
    pairs: dict[str, FilePair],
    judge: RequestedChanges | None,
) -> list[ChangedTest]:
    shared = other_changes(pairs, {})
    tests = [
        test.model_copy(update={"files": tuple(path for path in pairs if path == test.path or path in shared)})
        for test in expectations.tests.values()
    ]
    if not tests or not judge or expectations.needs_a_person:
        return tests
    others = other_changes(pairs, expectations.tests)
    if not all(map(context.files.may_be_shown, [*others, *(test.path for test in tests if test.path)])):
        return tests
    quotations = await judge.ask(tests, others)
    return [
        test.model_copy(update={"allowed_by": f"the protocol: “{quotations[number]}”"})
        if number in quotations
        else test
        for number, test in enumerate(tests, 1)
    ]


def _accepting_the_tests(context: ReviewContext, expectations: ChangedExpectations) -> ReviewContext:
    """All other original tests have just passed as they were, so the work's own version can count from here on."""
    work, split = context.state.work, context.harness.split()
    now = {change.path: change.new for change in context.history.changes(work.start, work.latest)}
    accepted = replace(
        split,
        tests={path: now.get(path, blob) for path, blob in split.tests.items()},
        support={path: now.get(path, blob) for path, blob in split.support.items()},
    )
    return replace(context, harness=context.harness.with_originals(accepted, expectations.renamed))
