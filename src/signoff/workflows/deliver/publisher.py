"""Publishes an ended run on the tracker. Each step first checks whether it was done before a crash."""

from signoff.core.errors import InputError
from signoff.core.events import Published
from signoff.store.log import RunLog
from signoff.workflows.deliver import messages
from signoff.workflows.deliver.selection import comment_once
from signoff.workflows.trackers.base import Tracker, TrackerError
from signoff.workspace.git import GitError
from signoff.workspace.history import History
from signoff.workspace.repository import Repository


class Publisher:
    def __init__(self, tracker: Tracker, repository: Repository, log: RunLog) -> None:
        assert log.state.assignment
        self._tracker = tracker
        self._repository = repository
        self._log = log
        self._run = log.run
        self._state = log.state
        self._issue = log.state.assignment

    def publish_skip(self) -> Published:
        """Comment on the issue with the reason why nothing was delivered."""
        return Published(form="comment", where=self._comment(messages.skipped(self._run, self._state)))

    def publish_pull_request(self, url: str) -> Published:
        """Push a branch and open a pull request. If the server refuses for good, comment, so that others can go on."""
        try:
            return self._propose(url)
        except (GitError, TrackerError) as error:
            is_unprocessable = isinstance(error, TrackerError) and error.status == 422
            if not (is_unprocessable or "[remote rejected]" in str(error)):
                raise
            why = self._log.redactor.text(str(error))
            return Published(form="comment", where=self._comment(messages.refused(self._run, why)))

    def _propose(self, url: str) -> Published:
        issue = self._issue
        branch = messages.branch_for(issue, self._run)
        if self._repository.tip(url, branch):
            pull = self._tracker.pull_request_from(branch)
        else:
            pull = None
            self._repository.push(url, self._commit(), branch)
        body = messages.pull_request(issue, self._run, self._state)
        pull = pull or self._tracker.create_pull_request(branch, issue.branch, messages.title(issue), body)
        self._comment(f"Signoff proposes a change for this issue: {pull.url}")
        return Published(form="pull request", where=pull.url)

    def publish_commit(self) -> Published:
        """Commit to the user's branch, and close the issue."""
        commit = self._commit()
        if not self._repository.holds("HEAD", commit):
            if self.is_outdated():
                raise InputError(f"The branch has moved since run {self._run} began. Deliver again to redo the issue.")
            self._repository.fast_forward(commit)
        where = f"Committed as {commit} in the maintainer's clone. It arrives here with their next push."
        self._comment(f"{where}\n\n{messages.evidence(self._run, self._state)}")
        self._tracker.close(self._issue.number)
        return Published(form="commit", where=commit)

    def is_outdated(self) -> bool:
        """Whether the branch has moved since the run began. The evidence holds for that tree alone."""
        if self._repository.clean_head() == (self._issue.branch, self._issue.commit):
            return False
        is_done = self._state.ended and self._state.ended.status == "done"
        return not (is_done and self._repository.holds("HEAD", self._commit()))

    def _commit(self) -> str:
        state = self._state
        history = History(self._log.store.home, self._repository.root)
        message = messages.commit_message(self._issue, self._run)
        return self._repository.commit(
            history, (state.work.start, state.work.latest), self._issue.commit, message, state.clock.started_at
        )

    def _comment(self, text: str) -> str:
        return comment_once(self._tracker, self._issue.number, messages.mark(self._run, self._state), text)
