"""A task graph, a child run for each task, and then the whole protocol on the merged tree."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from signoff.config.prompts import render
from signoff.core import endings
from signoff.core.child_runs import ChildRun
from signoff.core.endings import Stop
from signoff.core.events import Held, Planned, WorkersFinished
from signoff.core.plan import Task, overlap
from signoff.core.protocol.model import Protocol, Target
from signoff.core.text import some
from signoff.supervisor.agent_run import open_for_an_agent, run_agent
from signoff.supervisor.model_events import record_model_event
from signoff.supervisor.moves import RunMoves
from signoff.supervisor.run import Run
from signoff.supervisor.session import Session
from signoff.workflows.children import WITHOUT_EXTRAS, Children
from signoff.workflows.occam import with_occam
from signoff.workflows.planner import make_plan
from signoff.workspace.ignore import patterns

MOST_ATTEMPTS = 3
_RATED_HIGH = "the plan rates it as high risk"


def protocol_of(tasks: Sequence[Task], found: Protocol | None) -> Protocol:
    """The protocol for a plan that comes with none. One `found` in the folder may be for other work, so both hold."""
    targets = tuple(_target(task) for task in tasks)
    return found.model_copy(update={"targets": (*found.targets, *targets)}) if found else Protocol(targets=targets)


def _target(task: Task) -> Target:
    return Target(text=f"{task.title}\n{task.brief}".strip(), check=task.check or None)


async def swarm(session: Session) -> Stop:
    run = await open_for_an_agent(session)
    child_runs, settings = run.state.child_runs, run.settings
    if not child_runs.tasks:
        planner = settings.planner_model or settings.model or "the default model"
        run.log.notice(f"The planner is {planner} on {run.launcher.chosen[0]}.")
        async with run.checkpoints.restoring_afterwards():
            record = partial(record_model_event, run.log)
            tasks = await make_plan(run.launcher, settings, run.state.protocol, record, run.state)
            run.log.record(Planned(tasks=tasks))
    if not child_runs.workers_finished:
        await RunMoves(run).take_baseline()
        scheduler = Scheduler(run, Children(session, run))
        await scheduler.work()
        run.checkpoints.note_users_edits()
        if child_runs.waiting:
            return endings.tasks_wait_for_a_person(run.state)
        run.log.record(WorkersFinished(account="\n".join(scheduler.account())))
    return await with_occam(session, run, _with_gaps(run, await run_agent(session, run)))


def _risky(run: Run, paths: Iterable[str]) -> list[str]:
    risky = patterns([glob.lower() for glob in run.settings.high_risk])
    return sorted(path for path in paths if risky.match_file(path.lower()))


def _with_gaps(run: Run, stop: Stop) -> Stop:
    child_runs = run.state.child_runs
    if unmerged := [
        task.id for task in child_runs.tasks if not any(one.merged for one in child_runs.attempts(task.id))
    ]:
        stop = stop.with_remark(f"Tasks that were not merged: {some(unmerged)}.")
    if unapproved := _risky(run, run.state.work.touched.difference(*child_runs.allowed.values())):
        stop = stop.with_remark(f"The turns on the merged work changed high-risk paths: {some(unapproved)}.")
    return stop


class Scheduler:
    def __init__(self, run: Run, children: Children) -> None:
        self._run = run
        self._children = children
        self._child_runs = run.state.child_runs

    async def work(self) -> None:
        """Until no task can start and none is under way."""
        todo = [
            task for task in self._child_runs.tasks if task.id not in self._merged and self._may_go(task, task.files)
        ]
        active: dict[asyncio.Task[ChildRun], Task] = {}
        try:
            while True:
                for task in list(todo):
                    if self._can_start(task, active.values()):
                        todo.remove(task)
                        active[asyncio.create_task(self._start(task))] = task
                if not active:
                    return
                for ended in (await asyncio.wait(active, return_when=asyncio.FIRST_COMPLETED))[0]:
                    if self._must_be_redone(task := active.pop(ended), ended.result()):
                        todo.insert(0, task)
        finally:
            for waiting in active:
                waiting.cancel()

    @property
    def _merged(self) -> set[str]:
        return {child.label for child in self._child_runs.children.values() if child.merged}

    def _can_start(self, task: Task, active: Iterable[Task]) -> bool:
        others = list(active)
        takes_its_turn = not any(overlap(self._files(task), self._files(other)) for other in others)
        return len(others) < self._run.settings.max_parallel and self._merged >= set(task.depends_on) and takes_its_turn

    def _files(self, task: Task) -> list[str]:
        return [*task.files, *self._conflicts(task)]

    def _conflicts(self, task: Task) -> list[str]:
        return [path for attempt in self._child_runs.attempts(task.id) for path in attempt.conflicts]

    def _may_go(self, task: Task, paths: Iterable[str]) -> bool:
        risks = _risky(self._run, paths)
        if task.risk_level == "high":
            risks.insert(0, _RATED_HIGH)
        if unapproved := tuple(risk for risk in risks if risk not in self._child_runs.allowed.get(task.id, ())):
            self._run.log.record(Held(label=task.id, risks=unapproved))
        return not unapproved

    async def _start(self, task: Task) -> ChildRun:
        whole = self._run.state.protocol
        settings = self._run.settings
        target = _target(task)
        if not target.check and not settings.judge:
            self._run.log.notice(f"Task {task.id} has no check and no judge, so only the merged work is verified.")
            target = Target(text=target.text, check="true")
        others = [other for other in self._child_runs.tasks if other is not task]
        context = render(
            "worker", task=task, others=others, merged=self._merged, conflicts=self._conflicts(task), about=whole.input
        )
        protocol = Protocol(
            targets=(target,),
            input=context,
            restrictions=whole.restrictions,
            whole_suite=whole.whole_suite if settings.keep_green else None,
        )
        model = settings.worker_model or settings.model
        silence = settings.provider_silence.get((model or "").partition("/")[0], settings.silence)
        # An earlier task may have left nothing to do. The whole is held to having changed something.
        changes = {**WITHOUT_EXTRAS, "model": model, "silence": silence, "allow_no_change": bool(self._merged)}
        return await self._children.run_child(task.id, task.title, protocol, changes)

    def _must_be_redone(self, task: Task, child: ChildRun) -> bool:
        if not child.is_done:
            return False
        theirs = self._run.log.store.state(child.run)
        touched = (
            change.path for change in self._run.workspace.history.all_changes(theirs.work.start, theirs.work.latest)
        )
        conflicts = self._may_go(task, touched) and not self._children.adopt(child)
        return conflicts and len(self._child_runs.attempts(task.id)) < MOST_ATTEMPTS

    def account(self) -> Iterator[str]:
        """Say which tasks were merged, for the judge and for the agent that may have to finish.

        The user is told of the others.
        """
        for task in self._child_runs.tasks:
            last = next(reversed(self._child_runs.attempts(task.id)), None)
            if last and last.merged:
                yield f"Done and merged: {task.title}"
                continue
            why = "a task that it depends on is not merged"
            if last and last.ended:
                why = f"run {last.run} " + (
                    f"conflicts in {some(last.conflicts)}" if last.conflicts else f"ended {last.ended.status}"
                )
            self._run.log.notice(f"Task {task.id} was not merged, since {why}.")
            yield f"Not done: {task.title}"
