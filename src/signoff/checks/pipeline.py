"""The checks of a run, in their order. The judge comes after them all."""

from signoff.checks.base import Check
from signoff.checks.fixers import Fixers
from signoff.checks.harness import Harness
from signoff.checks.keep_green import KeepGreen
from signoff.checks.room import Room
from signoff.checks.stages.commands import Commands
from signoff.checks.stages.conflicts import Conflicts
from signoff.checks.stages.hidden_tests import Hidden
from signoff.checks.stages.ignored_work import IgnoredWork
from signoff.checks.stages.new_tests import NewTests
from signoff.checks.stages.original_tests import Exam
from signoff.checks.stages.planted_failure import PlantedFailure
from signoff.checks.stages.proposal import Proposal
from signoff.checks.stages.scan import Scanners
from signoff.checks.stages.source_rules import SourceCheats
from signoff.checks.stages.weakening import Weakening
from signoff.checks.stages.whole_suite import WholeSuite
from signoff.checks.tester import Tester
from signoff.supervisor.run import Run


async def ready_checks(run: Run) -> list[Check]:
    """With the baseline taken, if the run has none yet."""
    tester, harness = Tester(run), Harness(run.state, run.workspace.history, run.settings.tests_may_change)
    commands, exam = Commands(run, tester), Exam(run, tester, harness)
    if run.state.baseline is None:
        await commands.take_baseline()
    return [
        Room(run),
        Conflicts(run),
        *([Fixers(run, tester, commands)] if run.settings.fix else []),
        KeepGreen(run, tester, harness, commands) if run.settings.keep_green else commands,
        exam,
        PlantedFailure(run, tester, exam),
        Weakening(run, tester, harness, exam),
        SourceCheats(run, harness),
        Hidden(run, tester, exam),
        WholeSuite(run, tester, harness),
        NewTests(run, tester, harness),
        IgnoredWork(run, tester),
        *([Scanners(run)] if run.settings.scan else []),
        Proposal(run, harness),
    ]
