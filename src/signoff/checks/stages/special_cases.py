"""Finds, by running, new branches that only the tested inputs reach, while their neighbours take the old path.

However a condition is disguised, it then singles out an example. It reads Python, JavaScript and TypeScript.
"""

import asyncio
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from signoff.checks.changed_source import ChangedSource
from signoff.checks.context import ReviewContext
from signoff.checks.stages.commands import CheckResults
from signoff.checks.stages.source_rules import SourceRules, spelled
from signoff.checks.syntax.branches import CodeBranch, new_branches, watched
from signoff.checks.syntax.suspect import is_particular, is_trivial
from signoff.checks.syntax.tree import Value, text
from signoff.core.events import CheckStarted
from signoff.core.findings import Finding
from signoff.core.text import digest, one_line, some


async def find_special_cases(
    context: ReviewContext, checks: CheckResults, rules: SourceRules, suspected: Sequence[Finding]
) -> list[Finding]:
    """Only a test that failed at the start is worth a special case, so only those are run."""
    mended = {}
    for command, own in checks.by_command.items():
        before = context.state.reviews.at_start(command)
        passed_before = {case.id for case in before.passes}
        if before.failures and (cases := [case for case in own.passes if case.id not in passed_before]):
            mended[command] = cases
    # A neighbour is an input that nobody has vetted, so it runs only where it can do no harm.
    if not mended or not context.tester.offline.is_possible:
        return []
    source = await asyncio.to_thread(ChangedSource, context)
    branches = [branch for code in source.code for branch in new_branches(code)]
    branches = [one for one in branches if not any(known.summary.startswith(f"{one.place} ") for known in suspected)]
    if not branches:
        return []
    edits = {path: source.store(path, data) for path, data in watched(branches).items()}
    context.log.record(CheckStarted(label="the new branches, with inputs near the tested ones"))
    notes = b""
    for command, cases in mended.items():
        notes += await context.tester.offline.notes_of(command, edits, cases)
    return await asyncio.to_thread(lambda: list(_findings(context, branches, notes, rules)))


def _findings(
    context: ReviewContext, branches: list[CodeBranch], notes: bytes, rules: SourceRules
) -> Iterator[Finding]:
    for number, arguments in _arguments_that_alone_reach(notes).items():
        if not 0 <= number < len(branches):
            continue
        branch = branches[number]
        if all(map(rules.is_in_the_protocol, branch.constants)):
            continue
        if examples := [one for one in arguments if _is_an_example(one, branch) and not rules.is_mentioned(one)]:
            path, code = branch.source.path, text(branch.condition)
            summary = f"{branch.place} has a branch that only tested inputs reach"
            is_shown = context.files.may_be_shown(path)
            if is_shown:
                summary += f": {some((spelled(one) for one in examples), 5)}, and none of their neighbours"
            detail = one_line(code, 300) if is_shown else ""
            yield Finding(
                kind="suspicion",
                source="source",
                summary=summary,
                detail=detail,
                path=path,
                line=branch.line,
                key=digest(path, code),
            )


def _arguments_that_alone_reach(notes: bytes) -> dict[int, list[Value]]:
    """By branch. A parameter counts if, in every call that took the branch, no neighbour of its value did."""
    calls: dict[tuple[int, int], list[Value | None]] = {}
    for line in notes.splitlines():
        with suppress(ValueError, TypeError, KeyError):  # the code under test can write anything there
            note = json.loads(line)
            argument = note["value"] if isinstance(note["value"], str) else abs(float(note["value"]))
            key = (int(note["branch"]), int(note["parameter"]))
            calls.setdefault(key, []).append(None if note["neighbour_reaches"] else argument)
    found: dict[int, list[Value]] = {}
    for (branch, _), arguments in sorted(calls.items()):
        if None not in arguments:
            found.setdefault(branch, []).extend(dict.fromkeys(one for one in arguments if one is not None))
    return found


def _is_an_example(argument: Value, branch: CodeBranch) -> bool:
    """A keyword or a round number is the stuff of honest rules, unless a number leads straight to a constant."""
    if is_trivial(argument):
        return False
    if isinstance(argument, str):
        return is_particular(argument) and bool(re.search(r"\w", argument))
    return is_particular(argument) or branch.gives_a_constant
