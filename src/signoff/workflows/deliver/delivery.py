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
from signoff.core import endings
from signoff.core.endings import Stop
from signoff.core.errors import InputError
from signoff.core.events import Published
from signoff.core.origin import Assignment
from signoff.core.protocol.model import Protocol, Target, all_of
from signoff.core.state import State
from signoff.store.log import RunLog, Store
from signoff.supervisor.lifecycle import CancelToken, exclusive
from signoff.supervisor.notifications import check_addresses, send_notifications
from signoff.supervisor.prepare import FIXED_AT_START, Job, prepare, prepare_again, with_whole_suite
from signoff.supervisor.reports.files import write_reports
from signoff.workflows.deliver.issue_protocol import protocol_for
from signoff.workflows.deliver.publisher import Publisher
from signoff.workflows.deliver.retries import with_retries
from signoff.workflows.deliver.revision_publisher import publish_revision
from signoff.workflows.deliver.revisions import Reviser
from signoff.workflows.deliver.roles import read_roles
from signoff.workflows.deliver.selection import IssueSelector
from signoff.workflows.trackers.base import TrackerIssue
from signoff.workspace.repository import Repository

_T = TypeVar("_T")


@dataclass
class Delivery:
    """Runs one job for each eligible issue, and publishes how it ended."""

    store: Store
    root: Path
    selector: IssueSelector
    flags: Mapping[str, Any]
    checks: Sequence[str]
    run_job: Callable[[Job, str | None, CancelToken], RunLog]
    notify: Callable[[str], None]
    commits: bool
    watches: bool
    logs: list[RunLog] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._tracker = self.selector.tracker
        self._roles = read_roles(self.store.home)
        self._cost = 0.0
        self._template = self._template_job()
        self._url = ""
        config: dict[str, str] = {}
        if not self.commits:
            self._url, config = self._tracker.git_access()
        self._repository = Repository(self.root, config)
        self._with_retries(self._starting_point)
        if not self.commits:
            self._with_retries(partial(self._repository.require_the_right_to_push, self._url))
        self._reviser = Reviser(self.store, self._tracker, self._repository, self._url, self._template, self.notify)

    def work(self, *, once: bool) -> Stop | None:
        """Deliver batch after batch. Returns why it had to stop, if it had to."""
        settings = self._template.settings
        while True:
            before = len(self.logs)
            for job, resume in self._batch():
                if stop := self._deliver(job, resume):
                    return stop
            if once or (len(self.logs) == before and not self.watches):
                return None
            if len(self.logs) == before:
                time.sleep(settings.watch_interval)

    def _template_job(self) -> Job:
        """Prepare all that does not depend on the issue, so that bad input shows before any is taken."""
        home = self.store.home
        root = self.root
        settings, warnings = load_settings(home, root, self.flags)
        if not settings.judge or settings.allow_git or settings.allow_no_change:
            raise InputError(
                "Delivery needs its judge as the reviewer, and takes neither allow_git nor allow_no_change."
            )
        check_addresses(settings.addresses_to_notify)
        suites = detect_suites(root)
        if not (check := all_of(self.checks) or settings.suite or next(iter(suites.values()), None)):
            raise InputError(f"No test command was found in {root}. Name what validates a change with --check.")
        attempts = {"max_turns": settings.max_attempts, "max_refusals": settings.max_attempts}
        settings = settings.model_copy(update={**attempts, "plan_rounds": settings.plan_rounds or 1, "occam": False})
        protocol = with_whole_suite(Protocol(targets=(Target(text="An issue", check=check),)), settings, suites)
        return replace(prepare(home, root, protocol, settings, warnings), mode="deliver")

    def _starting_point(self) -> tuple[str, str]:
        """The branch and the commit that the next run starts from."""
        branch, commit = self._repository.clean_head()
        if not self.commits and not self._repository.has_pushed(self._url, branch, commit):
            raise InputError(f"{self._tracker.name} lacks commits of your branch {branch}. Push them, or use --commit.")
        return branch, commit

    def _batch(self) -> Iterator[tuple[Job | None, str | None]]:
        """Yield a new job, a job with the run that it resumes, or only a run that is still to be published."""
        failed: dict[int, RunLog] = {}
        for number, log in self._unpublished_runs():
            if log.state.ended and log.state.ended.status == "failed":
                failed[number] = log  # the issue itself may be the cause, so the others go first
            else:
                yield self._job_to_resume(log), log.run

        if self.watches and not self.commits:
            for pull in self._with_retries(self._tracker.open_pull_requests):
                if job := self._with_retries(partial(self._reviser.job_for, pull)):
                    yield job, None

        def others() -> list[int]:
            numbers = (issue.number for issue in self.selector.eligible() if issue.number not in failed)
            return list(islice(numbers, self._template.settings.batch))

        for number in (listed := self._with_retries(others)):
            if job := self._with_retries(partial(self._job_for, number)):
                yield job, None
        if not listed:
            for log in failed.values():
                yield self._job_to_resume(log), log.run

    def _job_to_resume(self, log: RunLog) -> Job | None:
        flags = {name: value for name, value in self.flags.items() if name not in (*FIXED_AT_START, "plan_rounds")}
        flags |= self._template.settings.model_dump(include={"max_turns", "max_refusals"})
        return None if _is_final(log.state) else prepare_again(self.store, self.store.find(log.run), flags)

    def _unpublished_runs(self) -> Iterator[tuple[int, RunLog]]:
        """The newest run of each issue and of each pull request, if the tracker has not heard how it ended."""
        newest: dict[int, str] = {}
        for run, issue in self.store.assignments(str(self.root)):
            if issue.repository == self._tracker.url:
                newest.setdefault(issue.revision.pull_request if issue.revision else issue.number, run)
        for number, run in newest.items():
            if not (log := self._open(run)).state.published and self._is_still_wanted(log):
                yield number, log

    def _is_still_wanted(self, log: RunLog) -> bool:
        assert log.state.assignment
        if not log.state.work.checkpoints:
            return False
        if branch := log.state.branch:  # it revises a pull request
            pull = None if self.commits else self._with_retries(partial(self._tracker.pull_request_from, branch.name))
            return bool(pull and pull.is_open)
        if self.commits and Publisher(self._tracker, self._repository, log).is_outdated():
            return False
        issue: TrackerIssue | None = self._with_retries(partial(self._tracker.issue, log.state.assignment.number))
        return bool(issue and self.selector.matches(issue))

    def _job_for(self, number: int) -> Job | None:
        """Make the issue's job. It is read again, since it may have changed while others were worked on."""
        if not (issue := self._tracker.issue(number)) or not self.selector.accepts(issue):
            return None
        branch, commit = self._starting_point()
        template = self._template.protocol
        protocol = protocol_for(self._tracker, issue, template.commands[0], self._roles)
        assignment = Assignment(
            repository=self._tracker.url, number=number, title=issue.title, branch=branch, commit=commit
        )
        return replace(
            self._template,
            protocol=protocol.model_copy(update=template.model_dump(include={"whole_suite", "lacks_a_suite"})),
            assignment=assignment,
        )

    def _deliver(self, job: Job | None, run: str | None) -> Stop | None:
        cancel_token = CancelToken()
        if job and (stop := self._stop_for_cost()):
            return stop
        log = self._run_within_budget(job, run, cancel_token) if job else self._open(run or "")
        self.logs.append(log)
        assert log.state.ended
        addresses = self._template.settings.addresses_to_notify
        if not _is_final(log.state):
            send_notifications(addresses, log)
            return self._stop_for_cost() or endings.as_recorded(log.state)
        if cancel_token.cancelled.is_set():  # just as the run ended
            return endings.cancelled(cancel_token.reason)
        with exclusive(self.store, self.root):
            log.record(self._with_retries(partial(self._publish, log)))
        write_reports(self.store, log.run, self.store.home.run_folder(log.run))
        send_notifications(addresses, log)
        return None

    def _run_within_budget(self, job: Job, run: str | None, cancel_token: CancelToken) -> RunLog:
        spent_before = self.store.state(run).usage.cost if run else 0.0
        budget = self._template.settings.max_cost
        # The notification waits until it can name the pull request.
        changes = {"max_cost": budget and budget - self._cost + spent_before, "notify": ()}
        settings = job.settings.model_copy(update=changes)
        log = self.run_job(replace(job, settings=settings), run, cancel_token)
        self._cost += log.state.usage.cost - spent_before
        return log

    def _stop_for_cost(self) -> Stop | None:
        if (budget := self._template.settings.max_cost) and self._cost >= budget:
            return endings.money_spent(budget, self._cost)
        return None

    def _publish(self, log: RunLog) -> Published:
        if log.state.branch:
            return publish_revision(self._tracker, self._repository, self._url, log)
        publisher = Publisher(self._tracker, self._repository, log)
        if log.state.ended and log.state.ended.status != "done":
            return publisher.publish_skip()
        return publisher.publish_commit() if self.commits else publisher.publish_pull_request(self._url)

    def _open(self, run: str) -> RunLog:
        return self.store.open(run, secrets_of(self.root, self._template.judge_key))

    def _with_retries(self, step: Callable[[], _T]) -> _T:
        return with_retries(step, self._template.settings.retry_wait, self.notify, forever=self.watches)


def _is_final(state: State) -> bool:
    """Whether the run's end says something about the issue. An outage, a stop or a spent cost budget does not."""
    out_of_money = state.limits.max_cost and state.usage.cost >= state.limits.max_cost
    status = state.ended.status if state.ended else "cancelled"
    return status not in ("failed", "cancelled") and not (status == "exhausted" and out_of_money)
