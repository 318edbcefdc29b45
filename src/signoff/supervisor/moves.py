"""Makes the loop's moves with a real agent, real checks and real files."""

from collections.abc import Sequence

from signoff.checks.context import ReviewContext
from signoff.checks.harness import Harness
from signoff.checks.ignored_changes import IgnoredFiles
from signoff.checks.judge.evidence import Evidence
from signoff.checks.judge.judge import Judge
from signoff.checks.judge.trials import Trials
from signoff.checks.pipeline import ExtraStage, Pipeline
from signoff.checks.stages.mutation import MutationStage
from signoff.checks.stages.scan import ScanStage
from signoff.checks.tester import Tester
from signoff.core.decide import TakeTurn
from signoff.core.events import PlanReviewed, RolledBack
from signoff.providers.models.base import Model
from signoff.supervisor.agent import Agent
from signoff.supervisor.fixers import Fixers
from signoff.supervisor.run import Run
from signoff.workspace.disk import require_room


class RunMoves:
    def __init__(
        self,
        run: Run,
        agent: Agent | None = None,
        extra_stages: Sequence[ExtraStage] = (),
        paths_to_tidy: Sequence[str] = (),
    ) -> None:
        """The fixers work on `paths_to_tidy`, or else on the files that the run has changed."""
        self.state = run.state
        self.ignored_files = IgnoredFiles(run.state, run.root, run.workspace, run.copy, run.launcher)
        self._run = run
        self._agent = agent
        self._extra_stages = extra_stages
        self._paths_to_tidy = paths_to_tidy
        self._tester = Tester(run.log, run.workspace, run.launcher, run.trial_copy, run.checkpoints, run.settings.junit)
        self._judge: Judge | None = None
        self._pipeline = self._new_pipeline()

    def judge_with(self, model: Model) -> None:
        """Give the reviews a judge. Its model is known only once the engine has started."""
        run = self._run
        trials = Trials(run.state, run.workspace, run.launcher, self._tester.offline)
        self._judge = Judge(run.log, run.settings, Evidence(run.state, run.workspace), trials, model)
        self._pipeline = self._new_pipeline()

    async def take_baseline(self) -> None:
        """Run the checks before any work, unless the run has done so."""
        await self._pipeline.ensure_baseline()

    async def take_turn(self, go: TakeTurn) -> None:
        assert self._agent
        await self.take_baseline()
        await self._agent.take_turn(go)
        await self._run.checkpoints.save()

    async def review_plan(self) -> None:
        critique = await self._judge.criticise_plan() if self._judge else ""
        self._run.log.record(PlanReviewed(critique=critique))

    async def tidy(self) -> None:
        self._require_room()
        await self.take_baseline()
        run = self._run
        fixers = Fixers(run.log, run.workspace, run.checkpoints, run.launcher, run.trial_copy, self._tester)
        run.log.record(await fixers.tidy(self._paths_to_tidy or self.state.work.changed))

    async def review(self) -> None:
        self._require_room()
        self._run.log.record(await self._pipeline.review())

    async def roll_back(self) -> None:
        self._run.checkpoints.roll_back(self.state.progress.before_turn)
        self._run.log.record(RolledBack())

    async def apply(self) -> None:
        assert self._run.folder
        if self._agent:
            await self._agent.close()  # it has the copy mounted
        await self._run.folder.apply_work()
        self._pipeline = self._new_pipeline()  # the work may now be compared with other files

    def _require_room(self) -> None:
        """On a full disk, checks fail through no fault of the agent, and putting files back could truncate them."""
        require_room(self._run.workspace.root, self._run.launcher.home.state)

    def _new_pipeline(self) -> Pipeline:
        run, history = self._run, self._run.workspace.history
        harness = Harness(run.state, history, run.settings.tests_may_change)
        context = ReviewContext(run.state, history, harness, self._tester, run.log, run.workspace)
        scanners = ScanStage(context, run.launcher) if run.settings.scan else None
        mutation = MutationStage(run.settings.mutation_time)
        return Pipeline(context, self.ignored_files, mutation, scanners, self._judge, self._extra_stages)
