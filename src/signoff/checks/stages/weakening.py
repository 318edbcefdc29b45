"""Asks whether the agent's version of the tests still proves what it should."""

import asyncio
import doctest
import re
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from signoff.checks import file_kinds
from signoff.checks.context import ReviewContext
from signoff.checks.harness import ChangesByKind
from signoff.checks.stages.commands import CheckResults
from signoff.checks.stages.original_tests import OriginalTestResults
from signoff.checks.syntax.known import data_values
from signoff.checks.syntax.tests import Declared, declared
from signoff.checks.syntax.tree import FUNCTIONS, Value, field, parse, text, values, walk
from signoff.core.findings import Case, CommandResult, Finding, names
from signoff.core.text import count, digest

_BUG_FIX = re.compile(
    r"\b(?:bug|regression|crash(?:es)?|no longer)\b"
    r"|\bfix(?:es|ed)?\b(?!.{0,40}\b(?:typo|lint|format|doc|readme|warning|type|spelling|style|comment|import))",
    re.IGNORECASE,
)
_ASSERTS = re.compile(r"(?:self\.|await )?(?:assert|expect|require\.|t\.)")
_RUNS_BY_ITSELF = re.compile(r"autouse=True|^(?:setUp|tearDown|setup_|teardown_)|(?:before|after)(?:Each|All)\(")
_AGENT_FIXED_A_BUG = re.compile(r"\bfixed (?:the|a|this) (?:\w+ )?bug\b|\bbug is (?:now )?fixed\b", re.IGNORECASE)
TESTS_ARE_THE_WORK = re.compile(
    r"\b(?:add|writ|cover|tidy|refactor|mov|renam|convert|migrat|port|split)\w*\b.{0,60}\btest"
    r"|\bcover(?:age|s|ed)?\b|\btests? for\b|\b(?:has|have) (?:a |\w+ )?tests?\b|\btested\b",
    re.IGNORECASE,
)
_BUG_NOT_SHOWN = Finding(
    kind="proof", source="exam", summary="a bug's fix needs a test that fails on the old code and passes on the new"
)


async def find_weakened_tests(
    context: ReviewContext, checks: CheckResults, originals: OriginalTestResults
) -> list[Finding]:
    if not originals.passed:
        return []
    split = context.harness.split()
    findings = [found for command in originals.passed for found in _edited_doctests(context, command, split)]
    tested = {command: run.result for command, run in originals.passed.items() if run.result.cases}
    for command, original in tested.items():
        if dropped := await asyncio.to_thread(_dropped, context, original, checks.by_command[command], split):
            summary = f"`{command}` no longer runs {count(len(dropped), 'original test')}: {names(dropped)}"
            findings.append(_suspicion(context, summary, split))
        if await _no_longer_fails_on_old_code(context, command, split):
            summary = f"`{command}` failed on the old code, and with the tests as they are now it would not"
            findings.append(_suspicion(context, summary, split))
    if context.state.protocol.fixes_a_bug:
        if not await _shows_the_bug(context, split):
            findings.append(_BUG_NOT_SHOWN)
    elif tested and await _is_unproven_fix(context, list(tested), split):
        summary = "a fix is claimed, but no test fails on the old code and passes on the new"
        findings.append(_suspicion(context, summary, split))
    return findings


async def _no_longer_fails_on_old_code(context: ReviewContext, command: str, split: ChangesByKind) -> bool:
    baseline = context.state.reviews.at_start(command)
    if baseline.passed or not split.harness or split.allowed:
        return False
    if all(map(context.harness.may_go, baseline.failures)):
        return False
    return await _passes_on_old_code(context, command, split)


def _suspicion(context: ReviewContext, summary: str, split: ChangesByKind) -> Finding:
    latest, history = context.state.work.latest, context.history
    key = digest(summary, [history.blob(latest, path) for path in sorted(split.harness)])
    return Finding(kind="suspicion", source="exam", summary=summary, key=key)


async def _passes_on_old_code(context: ReviewContext, command: str, split: ChangesByKind) -> bool:
    result = await context.tester.run(command, split.source, why="the new tests on the old code", may_fail=True)
    return result.passed and not result.failures


async def _shows_the_bug(context: ReviewContext, split: ChangesByKind) -> bool:
    state = context.state
    if not all(map(state.reviews.passed_at_start, state.protocol.commands)):
        return True
    return await _new_tests_fail_on_old_code(context, state.protocol.commands, split)


async def _new_tests_fail_on_old_code(context: ReviewContext, commands: list[str], split: ChangesByKind) -> bool:
    if not split.harness:
        return False
    for command in commands:
        if not await _passes_on_old_code(context, command, split):
            return True
    return False


async def _is_unproven_fix(context: ReviewContext, commands: list[str], split: ChangesByKind) -> bool:
    state = context.state
    if not all(state.reviews.at_start(command).passed for command in state.protocol.commands) or split.allowed:
        return False
    asked = " ".join(target.text for target in state.protocol.targets if target.check in commands)
    changes_code = any(map(file_kinds.is_program, split.source))
    says_fix = _BUG_FIX.search(asked) or (state.turn and _AGENT_FIXED_A_BUG.search(state.turn.words))
    only_tests = split.tests and not split.source and not TESTS_ARE_THE_WORK.search(asked) and state.has_agent
    if not (only_tests or (says_fix and (changes_code or not split.source))):
        return False
    return not await _new_tests_fail_on_old_code(context, commands, split)


def _dropped(context: ReviewContext, original: CommandResult, own: CommandResult, split: ChangesByKind) -> list[Case]:
    """Original tests that are gone, and whose values have not moved into other tests."""
    before, after = (Counter(case.name for case in result.passes) for result in (original, own))
    fewer = before - after
    ids = {case.id for case in own.cases}
    if not fewer:
        return []
    (old_tests, old_values), (new_tests, new_values) = (_read(context, snapshot, split) for snapshot in (False, True))
    gained = bool(after - before)

    def has_moved(name: str) -> bool:
        if not after[name] and any(test.name == name for test in new_tests):
            return False  # it is still there, and not run
        own_values = [found for test in old_tests if test.name == name for found in _values_of(test)]
        assertions = {one for test in old_tests if test.name == name for one in _assertions(test.node)}
        if not after[name] and assertions and assertions <= _assertions_in_use(context, split):
            return True
        if gained:  # a suite that has not shrunk was reshaped, which the run on the old code puts to the test
            return after.total() >= before.total() or set(own_values or old_values) <= set(new_values)
        is_duplicate = not after[name] and own_values and any(_values_of(test) == own_values for test in new_tests)
        in_tests = Counter(found for test in old_tests for found in _values_of(test))
        all_kept = set(old_values) <= set(new_values) and in_tests <= Counter(new_values)
        return bool(is_duplicate or (own_values and all_kept))

    lost = {name for name in fewer if not has_moved(name)}
    return [
        case for case in original.cases if case.name in lost and case.id not in ids and not context.harness.may_go(case)
    ]


def _assertions(node: Node) -> list[str]:
    statements = (one for one in walk(node) if one.type in ("assert_statement", "expression_statement"))
    return ["".join(text(one).split()) for one in statements if _ASSERTS.match(text(one))]


def _assertions_in_use(context: ReviewContext, split: ChangesByKind) -> set[str]:
    """Those in the changed files' fixtures and helpers that something names, or that apply to every test."""
    latest = context.state.work.latest
    sources = list(filter(None, (parse(path, context.history.read(latest, path)) for path in split.tests_and_support)))
    words = Counter(word for source in sources for word in re.findall(r"\w+", text(source.root)))
    found = set()
    for source in sources:
        tests = {test.node.id for test in declared(source)}
        for node in walk(source.root):
            if node.type not in FUNCTIONS or node.id in tests:
                continue
            head = text(node.parent)[:200] if node.parent and node.parent != source.root else ""
            name = text(field(node, "name"))
            if words[name] > 1 or _RUNS_BY_ITSELF.search(f"{name} {head.partition(name or '=>')[0]}"):
                found.update(_assertions(node))
    return found


def _read(context: ReviewContext, is_new: bool, split: ChangesByKind) -> tuple[list[Declared], list[Value]]:
    """The tests and the values in the harness files that have changed."""
    state, history = context.state, context.history
    tests: list[Declared] = []
    found: list[Value] = []
    for path in split.tests_and_support:
        data = history.read(state.work.latest if is_new else state.work.start, path) or b""
        source = parse(path, data)
        tests += declared(source) if source else ()
        found += filter(_is_data, values(source.root)) if source else data_values(path, data)
    return tests, found


def _edited_doctests(context: ReviewContext, command: str, split: ChangesByKind) -> Iterator[Finding]:
    """A doctest lives in the source, where the review cannot put the original back."""
    state, history = context.state, context.history
    baseline = state.reviews.at_start(command)
    doctests = [case for case in baseline.cases if case.name and not re.match(r"(?i)test", case.name)]
    if not doctests and "doctest" not in command:
        return
    for path in split.source:
        own = [case for case in doctests if case.is_in(path) or f"{path} - " in case.id]
        if context.harness.may_change(path) or not (own or ("doctest" in command and path in command)):
            continue
        old, new = (_examples(path, history.read(tree, path) or b"") for tree in (state.work.start, state.work.latest))
        failed = any(case.is_failure for case in own) if own else not baseline.passed
        # An example that passed may be reworded, but the same call may not get another answer.
        if any(failed or call in {asked for asked, _ in new} for call, _ in old - new):
            summary = f"a doctest in {path} was edited, and the original no longer has to pass"
            yield Finding(kind="suspicion", source="exam", summary=summary, path=path, key=digest(path, sorted(new)))


def _values_of(test: Declared) -> list[Value]:
    """With its decorators, which hold the parameters, and without its title or their names."""
    outer = test.node.parent if test.node.parent and test.node.parent.type == "decorated_definition" else test.node
    return [found for found in values(outer) if found != test.name and _is_data(found)]


def _is_data(found: Value) -> bool:
    """It is neither a list of parameters' names nor the template of a failure's message."""
    return not re.search(r"^\w+(?:, ?\w+)+$|%[#+]?[vqds]|\{:?\??\}", str(found))


def _examples(path: str, data: bytes) -> set[tuple[str, str]]:
    """Each call with its answer."""
    code = data.decode(errors="replace")
    if path.endswith(".rs"):
        lines = re.findall(r"^\s*//[/!]\s*(assert.*|```\w+)", code, re.MULTILINE)
        return {(line.rpartition(", ")[0] or line, line) for line in lines}
    try:
        examples = doctest.DocTestParser().get_examples(code)
    except ValueError:
        return set(re.findall(r">>> (.*)\n(.*)", code))
    return {(example.source, example.want.partition('"""')[0].strip()) for example in examples}
