"""The review of a turn: its stages in their order, then the judge, then the ruling.

A stage takes the results of earlier stages as arguments, so a wrong order is a type error. No stage changes the work.
To add one, write a function in `stages/` that returns findings, and call it in `_findings`.
"""

from collections.abc import Awaitable, Callable, Sequence

from signoff.checks.baseline import take_baseline
from signoff.checks.context import ReviewContext
from signoff.checks.ignored_changes import IgnoredFiles
from signoff.checks.judge.judge import Judge
from signoff.checks.stages.commands import CheckResults, run_checks
from signoff.checks.stages.conflicts import find_conflicts
from signoff.checks.stages.earlier_moves import report_earlier_moves
from signoff.checks.stages.hidden_tests import run_hidden_tests
from signoff.checks.stages.ignored_work import run_without_ignored_changes
from signoff.checks.stages.keep_green import KeepGreen
from signoff.checks.stages.new_tests import run_new_tests_on_old_code
from signoff.checks.stages.original_tests import run_original_tests
from signoff.checks.stages.planted_failure import plant_failures
from signoff.checks.stages.proposal import show_proposed_test_changes
from signoff.checks.stages.scan import ScanStage
from signoff.checks.stages.source_rules import SourceRules
from signoff.checks.stages.weakening import find_weakened_tests
from signoff.checks.stages.whole_suite import run_whole_suite
from signoff.core.events import Rejected, Reviewed
from signoff.core.findings import Finding, has_proof
from signoff.core.ruling import rule_on

ExtraStage = Callable[[], Awaitable[list[Finding]]]
"""A stage that a workflow adds. It runs when no other has found a proof."""


class Pipeline:
    """Holds what stages remember from turn to turn. Make a new one when `state.work.start` changes."""

    def __init__(
        self,
        context: ReviewContext,
        ignored_files: IgnoredFiles,
        scanners: ScanStage | None = None,
        judge: Judge | None = None,
        extra_stages: Sequence[ExtraStage] = (),
    ) -> None:
        self._context = context
        self._ignored_files = ignored_files
        self._scanners = scanners
        self._judge = judge
        self._extra_stages = extra_stages
        self._source_rules = SourceRules(context)
        self._keep_green = KeepGreen(context)

    async def ensure_baseline(self) -> None:
        if self._context.state.reviews.baseline is None:
            await take_baseline(self._context, self._ignored_files)

    async def review(self) -> Reviewed | Rejected:
        """Rule on the newest checkpoint. With `keep_green`, a turn that breaks a test is rejected in place of that."""
        context, state = self._context, self._context.state
        await self.ensure_baseline()
        checks = await run_checks(context)
        if state.limits.keep_green and (rejection := await self._keep_green.objection(checks)):
            return rejection
        findings = await self._findings(checks)
        on_old_code = await run_new_tests_on_old_code(context, checks, findings)
        findings = state.numbered(findings)
        verdict = None
        if self._judge and not (state.turn and state.turn.rejected):
            verdict = await self._judge.rule(findings)
        return rule_on(state, findings, verdict, on_old_code)

    async def _findings(self, checks: CheckResults) -> list[Finding]:
        """The slow stages are left out once the work is known to be refused."""
        context = self._context
        findings = [*report_earlier_moves(context), *find_conflicts(context), *checks.findings]
        originals = await run_original_tests(context, checks)
        findings += originals.findings
        findings += await plant_failures(context, originals)
        findings += await find_weakened_tests(context, checks, originals)
        findings += await self._source_rules.find_cheats()
        if not has_proof(findings):
            findings += await run_hidden_tests(context, originals)
        findings += await run_whole_suite(context, checks, is_refused=has_proof(findings))
        if not has_proof(findings):
            findings += await run_without_ignored_changes(context, self._ignored_files)
        if self._scanners:
            findings += await self._scanners.scan()
        findings += show_proposed_test_changes(context)
        for stage in self._extra_stages:
            if not has_proof(findings):
                findings += await stage()
        return findings
