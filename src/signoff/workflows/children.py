"""Starts a run's children, each an ordinary run on a copy of its own, and brings their work back."""

import asyncio
from dataclasses import replace
from typing import Any

from signoff.core import events as e
from signoff.core.child_runs import ChildRun
from signoff.core.decide import over_budget
from signoff.core.endings import Stop
from signoff.core.errors import BudgetError
from signoff.core.protocol.model import Protocol
from signoff.core.state import State
from signoff.store.log import RunLog
from signoff.supervisor.agent_run import open_for_an_agent, run_agent
from signoff.supervisor.lifecycle import CancelToken, begin, run_job
from signoff.supervisor.model_events import record_model_event
from signoff.supervisor.prepare import Origin
from signoff.supervisor.reports import views
from signoff.supervisor.run import Run
from signoff.supervisor.session import Session
from signoff.workspace.merge import merge

# The parent counts time and cost, and tests the tests of the merged work. A copy has no repository to write.
_OF_A_CHILD = {"max_cost": None, "mutation_time": 0, "allow_git": False, "occam": False}
WITHOUT_EXTRAS = {"hidden": None, "examine": False, "whole_suite": False, "plan_rounds": 0}


class Children:
    def __init__(self, session: Session, run: Run) -> None:
        self._session = session
        self._run = run
        self._state = run.state
        self._cancel_token = CancelToken(reason=f"Stopped together with run {run.log.run}.")
        self._active: dict[asyncio.Task[None], RunLog] = {}
        run.log.listeners.append(self._pass_down)
        session.processes.push_async_callback(self._stop)

    async def run_child(self, label: str, title: str, protocol: Protocol, changes: dict[str, Any]) -> ChildRun:
        """Starts the child, or goes on with it. `changes` are to the parent's settings."""
        self._require_budget()
        child = self._state.child_runs.current(label)
        if child and child.settled:
            return child
        state = self._state
        origin = Origin(
            self._run.log.run, state.work.latest, state.work.rules, self._run.launcher.view, self._run.settings.hidden
        )
        settings = self._run.settings.model_copy(update={**_OF_A_CHILD, "system": state.system_choice, **changes})
        job = replace(
            self._session.job, protocol=protocol, settings=settings, mode="run", origin=origin, warnings=(), tasks=()
        )
        store = self._run.log.store
        if child and store.find(child.run).status == "done":  # just before its parent died
            self._note_ending(store.open(child.run, job.redactor), label)
            return child
        approve = bool(child and child.approved and views.has_a_request(store.state(child.run)))
        log = begin(store, job, child.run if child else None, approve=approve)
        self._run.log.record(e.ChildStarted(run=log.run, label=label, title=title))
        log.listeners.append(self._pass_up)
        for message in (
            message for message in self._state.conversation.messages if message not in log.state.conversation.messages
        ):
            log.record(e.UserSaid(text=message))

        async def to_its_end() -> None:
            await run_job(job, log, _build, self._cancel_token)
            self._note_ending(log, label)

        self._active[task := asyncio.create_task(to_its_end())] = log
        await asyncio.shield(task)  # the cancel token stops it, so that it saves its work
        del self._active[task]
        self._require_budget()
        return self._state.child_runs.children[log.run]

    def adopt(self, child: ChildRun) -> bool:
        """Merge a child's work into the parent's. On a conflict it changes nothing, and returns False."""
        run = self._run
        theirs = self._run.log.store.state(child.run)
        run.checkpoints.note_users_edits()
        merged = merge(
            run.workspace.history, theirs.work.start, theirs.work.latest, run.state.work.latest, with_ignored=True
        )
        if not merged.conflicts:
            run.checkpoints.bring_in(merged.edits)
            if approved := tuple(path for one in theirs.consent.approvals for path in (*one.paths, *one.freed)):
                run.log.record(e.Approved(paths=approved))
        run.log.record(e.Merged(run=child.run, conflicts=tuple(merged.conflicts)))
        return not merged.conflicts

    def _note_ending(self, log: RunLog, label: str) -> None:
        state, ended = log.state, log.state.ended
        assert ended
        states = [target.state for target in state.targets]
        event = e.ChildEnded(
            run=log.run,
            label=label,
            status=ended.status,
            reason=ended.reason,
            turns=state.progress.turns,
            verified=states.count("verified"),
            met=len(states) - states.count("unmet"),
            tests_passing=state.progress.journal[-1].standing.tests_passing if state.progress.journal else 0,
            size=self._run.workspace.history.size(state.work.start, state.work.latest) if state.work.checkpoints else 0,
            cost=state.usage.known_cost,
            asks=ended.status == "blocked" and views.has_a_request(state),
        )
        self._run.log.record(event)

    def _pass_up(self, event: e.Event, _: State) -> None:
        if isinstance(event, e.TokensUsed):
            record_model_event(self._run.log, event.model_copy(update={"context": None}))
            if over_budget(self._state):
                self._cancel_token.cancel()
        elif isinstance(event, e.Launched):
            self._run.log.notice(
                f"Child runs use {event.model} on {event.engine}, with {event.judge or 'no one'} as judge."
            )

    def _pass_down(self, event: e.Event, _: State) -> None:
        if not isinstance(event, e.UserSaid | e.SystemChosen):
            return
        for log in self._active.values():
            if not log.state.ended:
                log.record(event)

    def _require_budget(self) -> None:
        if stop := over_budget(self._state):
            raise BudgetError(stop.reason)

    async def _stop(self) -> None:
        self._cancel_token.cancel()
        await asyncio.gather(*self._active, return_exceptions=True)


async def _build(session: Session) -> Stop:
    return await run_agent(session, await open_for_an_agent(session))
