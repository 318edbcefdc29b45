"""Goes from issue to issue, and first finishes what an earlier delivery left."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from signoff.checks.runners.suite import detect_suites
from signoff.config.layers import load_settings
from signoff.config.secrets import secrets_of
from signoff.core.endings import Stop
from signoff.core.errors import InputError
from signoff.core.events import Published
from signoff.core.origin import Assignment
from signoff.core.protocol.model import Protocol, Target, all_of
from signoff.core.state import State
from signoff.store.log import RunLog, Store
from signoff.supervisor.lifecycle import CancelToken, exclusive
from signoff.supervisor.prepare import FIXED_AT_START, Job, prepare, prepare_again, with_whole_suite
from signoff.supervisor.reports.files import write_reports
from signoff.workflows.deliver.handover import Handover
from signoff.workflows.deliver.intake import Intake, read_roles
from signoff.workflows.deliver.retries import patiently
from signoff.workflows.trackers.records import TrackerIssue
from signoff.workspace.repository import Repository

_T = TypeVar("_T")


@dataclass
class Delivery:
    store: Store
    root: Path
    intake: Intake
    flags: Mapping[str, Any]
    checks: Sequence[str]
    carry_out: Callable[[Job, str | None, CancelToken], RunLog]
    tell: Callable[[str], None]
    commits: bool
    watches: bool
    logs: list[RunLog] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._forge, self._roles, self._cost = self.intake.forge, read_roles(self.store.home), 0.0
        self._model = self._model_job()
        self._url, config = ("", {}) if self.commits else self._forge.git_access()
        self._repository = Repository(self.root, config)
        self._patiently(self._start)

    def work(self, *, once: bool) -> Stop | None:
        """Returns why it had to stop, if it had to."""
        settings = self._model.settings
        while True:
            before = len(self.logs)
            for job, resume in self._batch():
                if stop := self._take(job, resume):
                    return stop
            if once or (len(self.logs) == before and not self.watches):
                return None
            if len(self.logs) == before:
                time.sleep(settings.watch_interval)

    def _model_job(self) -> Job:
        """All that does not depend on the issue, so that bad input shows before any is taken."""
        home, root = self.store.home, self.root
        settings, warnings = load_settings(home, root, self.flags)
        if not settings.judge or settings.allow_git or settings.allow_no_change:
            raise InputError(
                "Delivery needs its judge as the reviewer, and takes neither allow_git nor allow_no_change."
            )
        suites = detect_suites(root)
        if not (check := all_of(self.checks) or settings.suite or next(iter(suites.values()), None)):
            raise InputError(f"No test command was found in {root}. Name what validates a change with --check.")
        attempts = {"max_turns": settings.max_attempts, "max_refusals": settings.max_attempts}
        settings = settings.model_copy(update={**attempts, "plan_rounds": settings.plan_rounds or 1, "occam": False})
        protocol = with_whole_suite(Protocol(targets=(Target(text="An issue", check=check),)), settings, suites)
        return replace(prepare(home, root, protocol, settings, warnings), mode="deliver")

    def _start(self) -> tuple[str, str]:
        branch, commit = self._repository.clean_head()
        if not self.commits and not self._repository.has_pushed(self._url, branch, commit):
            raise InputError(f"{self._forge.name} lacks commits of your branch {branch}. Push them, or use --commit.")
        return branch, commit

    def _batch(self) -> Iterator[tuple[Job | None, str | None]]:
        """Each is a job to carry out, or only a run to hand over."""
        failed: dict[int, RunLog] = {}
        for number, log in self._unanswered():
            if log.state.ended and log.state.ended.status == "failed":
                failed[number] = log  # the issue itself may be the cause, so the others go first
            else:
                yield self._again(log), log.run

        def others() -> list[int]:
            numbers = (issue.number for issue in self.intake.eligible() if issue.number not in failed)
            return list(islice(numbers, self._model.settings.batch))

        for number in (listed := self._patiently(others)):
            if job := self._patiently(partial(self._job_for, number)):
                yield job, None
        for log in () if listed else failed.values():
            yield self._again(log), log.run

    def _again(self, log: RunLog) -> Job | None:
        flags = {name: value for name, value in self.flags.items() if name not in (*FIXED_AT_START, "plan_rounds")}
        flags |= self._model.settings.model_dump(include={"max_turns", "max_refusals"})
        return None if _is_final(log.state) else prepare_again(self.store, self.store.find(log.run), flags)

    def _unanswered(self) -> Iterator[tuple[int, RunLog]]:
        """The newest run of each issue, if the tracker has not heard how it ended."""
        newest: dict[int, str] = {}
        for run, issue in self.store.assignments(str(self.root)):
            if issue.repository == self._forge.url:
                newest.setdefault(issue.number, run)
        for number, run in newest.items():
            if not (log := self._open(run)).state.published and self._is_still_wanted(log):
                yield number, log

    def _is_still_wanted(self, log: RunLog) -> bool:
        assert log.state.assignment
        if not log.state.work.checkpoints or (
            self.commits and Handover(self._forge, self._repository, log).is_outdated()
        ):
            return False
        issue: TrackerIssue | None = self._patiently(partial(self._forge.issue, log.state.assignment.number))
        return bool(issue and self.intake.is_wanted(issue))

    def _job_for(self, number: int) -> Job | None:
        """The issue may have changed while those before it were worked on."""
        if not (issue := self._forge.issue(number)) or not self.intake.takes(issue):
            return None
        branch, commit = self._start()
        model, title = self._model.protocol, issue.title
        protocol = self.intake.protocol(issue, model.commands[0], self._roles)
        assignment = Assignment(repository=self._forge.url, number=number, title=title, branch=branch, commit=commit)
        return replace(
            self._model,
            protocol=protocol.model_copy(update=model.model_dump(include={"whole_suite", "lacks_a_suite"})),
            assignment=assignment,
        )

    def _take(self, job: Job | None, run: str | None) -> Stop | None:
        cancel_token = CancelToken()
        if job and (stop := self._out_of_money()):
            return stop
        log = self._within_budget(job, run, cancel_token) if job else self._open(run or "")
        self.logs.append(log)
        assert log.state.ended
        if not _is_final(log.state):
            return self._out_of_money() or Stop(log.state.ended.status, log.state.ended.reason)
        if cancel_token.cancelled.is_set():  # just as the run ended
            return Stop("cancelled", cancel_token.reason)
        with exclusive(self.store, self.root):
            log.record(self._patiently(partial(self._hand_over, log)))
        write_reports(self.store, log.run, self.store.home.run_folder(log.run))
        return None

    def _within_budget(self, job: Job, run: str | None, cancel_token: CancelToken) -> RunLog:
        spent_before, budget = self.store.state(run).usage.cost if run else 0.0, self._model.settings.max_cost
        settings = job.settings.model_copy(update={"max_cost": budget and budget - self._cost + spent_before})
        log = self.carry_out(replace(job, settings=settings), run, cancel_token)
        self._cost += log.state.usage.cost - spent_before
        return log

    def _out_of_money(self) -> Stop | None:
        if (budget := self._model.settings.max_cost) and self._cost >= budget:
            return Stop("exhausted", f"The cost budget of ${budget:g} is spent (${self._cost:.2f}).")
        return None

    def _hand_over(self, log: RunLog) -> Published:
        handover = Handover(self._forge, self._repository, log)
        if log.state.ended and log.state.ended.status != "done":
            return handover.as_skipped()
        return handover.as_commit() if self.commits else handover.as_pull_request(self._url)

    def _open(self, run: str) -> RunLog:
        return self.store.open(run, secrets_of(self.root, self._model.judge_key))

    def _patiently(self, step: Callable[[], _T]) -> _T:
        return patiently(step, self._model.settings.retry_wait, self.tell, for_ever=self.watches)


def _is_final(state: State) -> bool:
    """An outage, a stop or an empty purse says nothing about the issue."""
    out_of_money = state.limits.max_cost and state.usage.cost >= state.limits.max_cost
    status = state.ended.status if state.ended else "cancelled"
    return status not in ("failed", "cancelled") and not (status == "exhausted" and out_of_money)
