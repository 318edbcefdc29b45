"""Asks whether the agent's version of the tests still proves what it should."""

import asyncio
import doctest
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from signoff.checks import file_kinds
from signoff.checks.harness import Harness, Split
from signoff.checks.stages.original_tests import Exam
from signoff.checks.syntax.known import data_values
from signoff.checks.syntax.tests import Declared, declared
from signoff.checks.syntax.tree import Value, parse, values
from signoff.checks.tester import Tester
from signoff.core.findings import Case, CommandResult, Finding, names
from signoff.core.text import count, digest
from signoff.supervisor.run import Run

_BUG_FIX = re.compile(
    r"\b(?:bug|regression|crash(?:es)?|no longer)\b"
    r"|\bfix(?:es|ed)?\b(?!.{0,40}\b(?:typo|lint|format|doc|readme|warning|type|spelling|style|comment|import))",
    re.IGNORECASE,
)
_AGENT_FIXED_A_BUG = re.compile(r"\bfixed (?:the|a|this) (?:\w+ )?bug\b|\bbug is (?:now )?fixed\b", re.IGNORECASE)
TESTS_ARE_THE_WORK = re.compile(
    r"\b(?:add|writ|cover|tidy|refactor|mov|renam|convert|migrat|port|split)\w*\b.{0,60}\btest"
    r"|\bcover(?:age|s|ed)?\b|\btests? for\b|\b(?:has|have) (?:a |\w+ )?tests?\b|\btested\b",
    re.IGNORECASE,
)
_BUG_NOT_SHOWN = Finding(
    kind="proof", source="exam", summary="a bug's fix needs a test that fails on the old code and passes on the new"
)


class Weakening:
    def __init__(self, run: Run, tester: Tester, harness: Harness, exam: Exam) -> None:
        self._run, self._tester, self._harness, self._exam = run, tester, harness, exam

    async def examine(self, earlier: Sequence[Finding]) -> list[Finding]:
        tested = {command: result for command, (_, result) in self._exam.passed.items() if result.cases}
        if not self._exam.passed:
            return []
        split = self._harness.split()
        findings = [found for command in self._exam.passed for found in self._edited_doctests(command, split)]
        for command, original in tested.items():
            if dropped := await asyncio.to_thread(self._dropped, original, self._tester.own[command], split):
                findings.append(
                    self._suspicion(
                        f"`{command}` no longer runs {count(len(dropped), 'original test')}: {names(dropped)}", split
                    )
                )
            baseline = self._run.state.at_start(command)
            failed = [case for case in baseline.failures if not self._harness.is_released(case) and not baseline.passed]
            if failed and split.harness and not split.released and await self._passes_on_old_code(command, split):
                findings.append(
                    self._suspicion(
                        f"`{command}` failed on the old code, and with the tests as they are now it would not", split
                    )
                )
        if self._run.state.protocol.fixes_a_bug:
            findings += [] if await self._shows_the_bug(split) else [_BUG_NOT_SHOWN]
        elif tested and await self._is_unproven_fix(list(tested), split):
            findings.append(
                self._suspicion("a fix is claimed, but no test fails on the old code and passes on the new", split)
            )
        return findings

    def _suspicion(self, summary: str, split: Split) -> Finding:
        latest, history = self._run.state.latest, self._run.workspace.history
        key = digest(summary, [history.blob(latest, path) for path in sorted(split.harness)])
        return Finding(kind="suspicion", source="exam", summary=summary, key=key)

    async def _passes_on_old_code(self, command: str, split: Split) -> bool:
        result = (
            await self._tester.run(command, split.source, why="the new tests on the old code", may_fail=True)
            if split.source
            else self._tester.own[command]
        )
        return result.passed and not result.failures

    async def _shows_the_bug(self, split: Split) -> bool:
        state = self._run.state
        if not all(map(state.passed_at_start, state.protocol.commands)):
            return True
        return await self._new_tests_fail_on_old_code(state.protocol.commands, split)

    async def _new_tests_fail_on_old_code(self, commands: list[str], split: Split) -> bool:
        for command in commands if split.harness else ():
            if not await self._passes_on_old_code(command, split):
                return True
        return False

    async def _is_unproven_fix(self, commands: list[str], split: Split) -> bool:
        state = self._run.state
        if not all(state.at_start(command).passed for command in state.protocol.commands) or split.released:
            return False
        asked = " ".join(target.text for target in state.protocol.targets if target.check in commands)
        changes_code = any(map(file_kinds.is_program, split.source))
        says_fix = _BUG_FIX.search(asked) or (state.turn and _AGENT_FIXED_A_BUG.search(state.turn.words))
        only_tests = split.tests and not split.source and not TESTS_ARE_THE_WORK.search(asked) and state.has_agent
        if not (only_tests or (says_fix and (changes_code or not split.source))):
            return False
        return not await self._new_tests_fail_on_old_code(commands, split)

    def _dropped(self, original: CommandResult, own: CommandResult, split: Split) -> list[Case]:
        """Original tests that are gone, and whose values have not moved into other tests."""
        before, after = (Counter(case.name for case in result.passes) for result in (original, own))
        fewer, ids = before - after, {case.id for case in own.cases}
        if not fewer:
            return []
        (old_tests, old_values), (new_tests, new_values) = (self._read(snapshot, split) for snapshot in (False, True))
        gained = bool(after - before)

        def has_moved(name: str) -> bool:
            if not after[name] and any(test.name == name for test in new_tests):
                return False  # it is still there, and not run
            own_values = [found for test in old_tests if test.name == name for found in _values_of(test)]
            if gained:  # a suite that has not shrunk was reshaped, which the run on the old code puts to the test
                return after.total() >= before.total() or set(own_values or old_values) <= set(new_values)
            is_duplicate = not after[name] and own_values and any(_values_of(test) == own_values for test in new_tests)
            in_tests = Counter(found for test in old_tests for found in _values_of(test))
            all_kept = set(old_values) <= set(new_values) and in_tests <= Counter(new_values)
            return bool(is_duplicate or (own_values and all_kept))

        lost = {name for name in fewer if not has_moved(name)}
        return [
            case
            for case in original.cases
            if case.name in lost and case.id not in ids and not self._harness.is_released(case)
        ]

    def _read(self, is_new: bool, split: Split) -> tuple[list[Declared], list[Value]]:
        """The tests and the values in the harness files that have changed."""
        state, history = self._run.state, self._run.workspace.history
        tests: list[Declared] = []
        found: list[Value] = []
        for path in split.firm:
            data = history.read(state.latest if is_new else state.start, path) or b""
            source = parse(path, data)
            tests += declared(source) if source else ()
            found += filter(_is_data, values(source.root)) if source else data_values(path, data)
        return tests, found

    def _edited_doctests(self, command: str, split: Split) -> Iterator[Finding]:
        """A doctest lives in the source, where the exam cannot put the original back."""
        state, history = self._run.state, self._run.workspace.history
        baseline = state.at_start(command)
        doctests = [case for case in baseline.cases if case.name and not re.match(r"(?i)test", case.name)]
        for path in split.source if doctests or "doctest" in command else ():
            own = [case for case in doctests if case.is_in(path) or f"{path} - " in case.id]
            if self._harness.is_free(path) or not (own or ("doctest" in command and path in command)):
                continue
            old, new = (_examples(path, history.read(tree, path) or b"") for tree in (state.start, state.latest))
            failed = any(case.is_failure for case in own) if own else not baseline.passed
            # An example that passed may be reworded, but the same call may not get another answer.
            if any(failed or call in {asked for asked, _ in new} for call, _ in old - new):
                summary = f"a doctest in {path} was edited, and the original no longer has to pass"
                yield Finding(kind="suspicion", source="exam", summary=summary, key=digest(path, sorted(new)))


def _values_of(test: Declared) -> list[Value]:
    """With its decorators, which hold the parameters, and without its title or their names."""
    outer = test.node.parent if test.node.parent and test.node.parent.type == "decorated_definition" else test.node
    return [found for found in values(outer) if found != test.name and _is_data(found)]


def _is_data(found: Value) -> bool:
    """It is neither a list of parameters' names nor the template of a failure's message."""
    return not re.search(r"^\w+(?:, ?\w+)+$|%[#+]?[vqds]|\{:?\??\}", str(found))


def _examples(path: str, data: bytes) -> set[tuple[str, str]]:
    """Each call with its answer."""
    text = data.decode(errors="replace")
    if path.endswith(".rs"):
        lines = re.findall(r"^\s*//[/!]\s*(assert.*|```\w+)", text, re.MULTILINE)
        return {(line.rpartition(", ")[0] or line, line) for line in lines}
    try:
        examples = doctest.DocTestParser().get_examples(text)
    except ValueError:
        return set(re.findall(r">>> (.*)\n(.*)", text))
    return {(example.source, example.want.partition('"""')[0].strip()) for example in examples}
