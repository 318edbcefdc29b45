"""Finds what one of our pull requests needs, and makes the job that revises it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from signoff.config.prompts import render
from signoff.core.origin import Branch, Revision
from signoff.core.protocol.model import Protocol, Target
from signoff.core.state import State
from signoff.core.text import clip, digest, harmless
from signoff.store.log import Store
from signoff.supervisor.followup import with_more_targets
from signoff.supervisor.prepare import Job
from signoff.workflows.deliver import messages
from signoff.workflows.deliver.issue_protocol import visible
from signoff.workflows.deliver.selection import comment_once
from signoff.workflows.trackers.base import FailedCheck, PullRequest, Tracker, TrackerError
from signoff.workspace.repository import Repository

_MOST_CHECKS = 10
_LONGEST_TEXT = 8000
_CONFLICT = "The pull request's change is merged with what its base has gained, and keeps the intent of both."
_CHECKS = "The cause of each failed CI check that is quoted in the input is gone."
_COMMENTS = "Each change that the quoted comments on the pull request ask for is made."


@dataclass
class _Needs:
    events: list[str] = field(default_factory=list)
    """A name for each thing that has happened, by which it is known again."""
    targets: list[str] = field(default_factory=list)
    checks: list[FailedCheck] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)
    conflicts_with: str = ""
    """The base's commit."""


@dataclass
class Reviser:
    store: Store
    tracker: Tracker
    repository: Repository
    url: str
    template: Job
    notify: Callable[[str], None]
    _warnings: set[str] = field(default_factory=set)

    def job_for(self, pull: PullRequest) -> Job | None:
        """The next revision of a pull request, if a run here has made it and something new has happened to it."""
        known = self.store.assignments(str(self.repository.root))
        ours = [(run, issue) for run, issue in known if issue.repository == self.tracker.url]
        first = next((run for run, issue in ours if messages.branch_for(issue, run) == pull.branch), None)
        if not first or not (tip := self.repository.fetch(self.url, pull.branch)):
            return None
        runs = (run for run, issue in ours if issue.revision and issue.revision.pull_request == pull.number)
        revisions = [state for state in map(self.store.state, runs) if state.work.checkpoints or state.published]
        if revisions and not revisions[0].published:
            return None  # that run is resumed first
        needs = self._needs(pull, tip, {event for state in revisions for event in _handled_by(state, tip)})
        if not needs.events:
            return None
        if len(revisions) >= self.template.settings.max_attempts:
            mark = f"{messages.MARK} {first} limit {len(revisions)} -->"
            comment_once(self.tracker, pull.number, mark, messages.out_of_revisions(len(revisions)))
            return None
        return self._job(first, pull, tip, needs)

    def _needs(self, pull: PullRequest, tip: str, handled: Collection[str]) -> _Needs:
        """A conflict comes alone, since the rest may be different once it is settled."""
        base = self.repository.fetch(self.url, pull.base)
        conflict = f"conflict {tip} {base}"
        if base and conflict not in handled and self._conflict(pull, tip, base):
            return _Needs([conflict], [_CONFLICT], conflicts_with=base)
        needs = _Needs()
        for check in self._failed_checks(tip):
            if (event := f"check {tip} {digest(check.name)}") not in handled:
                needs.events.append(event)
                needs.checks.append(check)
        for comment in self.tracker.review_comments(pull.number):
            text = visible(comment.body)
            if text and comment.id not in handled and self.tracker.is_collaborator(comment.author):
                needs.events.append(comment.id)
                needs.comments.append(clip(f"{harmless(comment.place)}\n\n{text}".strip(), _LONGEST_TEXT))
        if needs.checks:
            needs.targets.append(_CHECKS)
        if needs.comments:
            needs.targets.append(_COMMENTS)
        return needs

    def _conflict(self, pull: PullRequest, tip: str, base: str) -> bool:
        """Both must say so. The server's answer can be out of date, and ours does not follow renames."""
        repository = self.repository
        if not repository.succeeds("merge-base", tip, base):  # as in a shallow clone
            return False
        if repository.with_change(base, repository.git("merge-base", tip, base), tip):
            return False
        return self.tracker.has_conflicts(pull.number)

    def _failed_checks(self, tip: str) -> list[FailedCheck]:
        try:
            return self.tracker.failed_checks(tip)
        except TrackerError as error:
            if error.is_transient:
                raise
            if (warning := "CI is not followed, since GH_TOKEN may not read its results.") not in self._warnings:
                self._warnings.add(warning)
                self.notify(f"{warning} {error}")
            return []

    def _job(self, first: str, pull: PullRequest, tip: str, needs: _Needs) -> Job:
        state = self.store.state(first)
        assert state.assignment
        checks = [
            replace(one, name=harmless(one.name), output=self._output(one)) for one in needs.checks[:_MOST_CHECKS]
        ]
        text = render(
            "revision", issue=state.protocol.input, number=pull.number, checks=checks, comments=needs.comments
        )
        protocol = with_more_targets(state, Protocol(targets=tuple(Target(text=target) for target in needs.targets)))
        roles = {role: state.protocol.roles[role] for role in ("executor", "reviewer")}
        suite = state.protocol.model_dump(include={"whole_suite", "lacks_a_suite"})
        revision = Revision(pull_request=pull.number, url=pull.url, tip=tip, events=tuple(needs.events))
        branch = Branch(name=pull.branch, commit=tip)
        if needs.conflicts_with:
            branch = Branch(name=pull.branch, commit=needs.conflicts_with, merges=tip)
        return replace(
            self.template,
            protocol=protocol.model_copy(update={"input": text, "roles": roles, **suite}),
            settings=self.template.settings.model_copy(update={"plan_rounds": 0}),
            assignment=state.assignment.model_copy(update={"revision": revision}),
            branch=branch,
            follows=first,
        )

    def _output(self, check: FailedCheck) -> str:
        text = f"{check.output}\n{self.tracker.log_of(check)}".strip()
        return clip(self.template.redactor.text(harmless(text[-100 * _LONGEST_TEXT :])), _LONGEST_TEXT)


def _handled_by(state: State, tip: str) -> tuple[str, ...]:
    """The events that a revision has answered. Signed-off work that someone's push has overtaken answers none."""
    assert state.assignment
    assert state.assignment.revision
    revision = state.assignment.revision
    is_done = state.ended and state.ended.status == "done"
    if is_done and state.published and state.published.form == "comment" and revision.tip != tip:
        return ()
    return revision.events
