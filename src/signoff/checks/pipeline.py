"""The review of a turn: its stages in their order, then the judge, then the ruling.

A stage takes the results of earlier stages as arguments, so a wrong order is a type error. No stage changes the work.
To add one, write a function in `stages/` that returns findings, and call it in `_run_stages`.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from signoff.checks.baseline import take_baseline
from signoff.checks.context import ReviewContext
from signoff.checks.ignored_changes import IgnoredFiles
from signoff.checks.judge.judge import Judge
from signoff.checks.stages.changed_tests import SettledTests, settle_changed_tests
from signoff.checks.stages.commands import CheckResults, run_checks, runs_to_start_early
from signoff.checks.stages.conflicts import find_conflicts
from signoff.checks.stages.earlier_moves import report_earlier_moves
from signoff.checks.stages.hidden_tests import run_hidden_tests
from signoff.checks.stages.ignored_work import run_without_ignored_changes
from signoff.checks.stages.keep_green import GreenResults, KeepGreen
from signoff.checks.stages.mutation import MutationStage
from signoff.checks.stages.new_tests import run_new_tests_on_old_code, run_suite_on_old_code
from signoff.checks.stages.original_tests import run_original_tests
from signoff.checks.stages.planted_failure import plant_failures
from signoff.checks.stages.proposal import show_proposed_test_changes
from signoff.checks.stages.scan import ScanStage
from signoff.checks.stages.source_rules import SourceRules
from signoff.checks.stages.special_cases import find_special_cases
from signoff.checks.stages.weakening import find_weakened_tests
from signoff.checks.stages.whole_suite import SuiteResult, run_whole_suite
from signoff.checks.together import meanwhile
from signoff.core.decide import may_ask_for_tests
from signoff.core.events import Rejected, Reviewed
from signoff.core.findings import Case, Finding, has_proof
from signoff.core.ruling import Observed, rule_on
from signoff.core.state import State

ExtraStage = Callable[[], Awaitable[list[Finding]]]
"""A stage that a workflow adds. It runs when no other has found a proof."""


class Pipeline:
    """Holds what stages remember from turn to turn. Make a new one when `state.work.start` changes."""

    def __init__(
        self,
        context: ReviewContext,
        ignored_files: IgnoredFiles,
        mutation: MutationStage,
        scanners: ScanStage | None = None,
        judge: Judge | None = None,
        extra_stages: Sequence[ExtraStage] = (),
    ) -> None:
        self._context = context
        self._ignored_files = ignored_files
        self._mutation = mutation
        self._scanners = scanners
        self._judge = judge
        self._extra_stages = extra_stages
        self._source_rules = SourceRules(context)
        self._green = GreenResults()

    async def ensure_baseline(self) -> None:
        if self._context.state.reviews.baseline is None:
            await take_baseline(self._context, self._ignored_files)

    async def review(self) -> Reviewed | Rejected:
        """Rule on the work. With `keep_green`, a turn that breaks a test gets `Rejected`, and no ruling."""
        context, state = self._context, self._context.state
        async with context.tester.running_early(runs_to_start_early(context)):
            await self.ensure_baseline()
            checks = await run_checks(context)
            tests = await settle_changed_tests(context, checks, self._judge.requested_changes if self._judge else None)
            if state.limits.keep_green and (rejection := await KeepGreen(tests.context, self._green).objection(checks)):
                return rejection
            observed, suite = await self._run_stages(checks, tests)
        ruling = await self._rule(observed)
        if not ruling.signed_off and state.reviews.baseline_is_reused:
            reused = _outcomes_at_start(state)
            await take_baseline(context, self._ignored_files)  # the machine may have changed since, and be to blame
            if _outcomes_at_start(state) != reused:
                return await self.review()
        if not ruling.signed_off:
            return ruling
        return await self._test_the_tests(checks, suite, observed, ruling)

    async def _run_stages(self, checks: CheckResults, tests: SettledTests) -> tuple[Observed, SuiteResult]:
        """The slow stages are left out once the work is known to be refused."""
        context = tests.context
        findings = [*report_earlier_moves(context), *find_conflicts(context), *checks.findings, *tests.findings]
        originals = await run_original_tests(context, checks)
        findings += originals.findings
        async with meanwhile(plant_failures(context, originals)) as planted:
            cheats = await self._source_rules.find_cheats()
            weakened = await find_weakened_tests(context, checks, originals)
            on_old_code = await run_new_tests_on_old_code(context, checks, but=tests.rewritten)
            findings += [*await planted, *weakened, *cheats]
        if not has_proof(findings):
            findings += await find_special_cases(context, checks, self._source_rules, cheats)
            findings += await run_hidden_tests(context, originals)
        suite = await run_whole_suite(context, checks, is_refused=has_proof(findings))
        findings += suite.findings
        if not has_proof(findings):
            findings += await run_without_ignored_changes(context, self._ignored_files)
        if self._scanners:
            findings += await self._scanners.scan()
        findings += show_proposed_test_changes(context)
        for stage in self._extra_stages:
            if not has_proof(findings):
                findings += await stage()
        if not has_proof(findings) and not tests.rewritten:
            on_old_code |= await run_suite_on_old_code(context, suite, on_old_code)
        return Observed(context.state.numbered(findings), on_old_code, tests.changed), suite

    async def _rule(self, observed: Observed) -> Reviewed:
        state = self._context.state
        is_rolled_back = state.turn and state.turn.rejected
        verdict = await self._judge.rule(observed) if self._judge and not is_rolled_back else None
        return rule_on(state, observed, verdict)

    async def _test_the_tests(
        self, checks: CheckResults, suite: SuiteResult, observed: Observed, ruling: Reviewed
    ) -> Reviewed:
        """It comes last, since it is slow. What it finds goes to the agent once, and after that to the judge."""
        state = self._context.state
        mutations = await self._mutation.measure(self._context, checks, suite)
        if not mutations:
            return ruling
        observed = replace(observed, findings=ruling.findings, mutations=mutations)
        if mutations.none_executed or (mutations.untested and not may_ask_for_tests(state)):
            return await self._rule(observed)
        return rule_on(state, observed, state.reviews.verdict if self._judge else None)


def _outcomes_at_start(state: State) -> dict[str, tuple[int | None, frozenset[Case]]]:
    results = map(state.reviews.at_start, state.protocol.commands_and_suite)
    return {result.command: (result.exit_code, frozenset(result.cases)) for result in results}
