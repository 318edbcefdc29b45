"""Takes an ended run to the tracker. Each step first looks whether it was taken before a crash."""

from signoff.core.errors import InputError, SignoffError
from signoff.core.events import Published
from signoff.store.log import RunLog
from signoff.workflows.deliver import words
from signoff.workflows.deliver.intake import answers
from signoff.workflows.trackers.api import TrackerError
from signoff.workflows.trackers.forge import Forge
from signoff.workspace.git import GitError
from signoff.workspace.history import History
from signoff.workspace.repository import Repository


class Handover:
    def __init__(self, forge: Forge, repository: Repository, log: RunLog) -> None:
        assert log.state.assignment
        self._forge, self._repository, self._log = forge, repository, log
        self._run, self._state, self._issue = log.run, log.state, log.state.assignment

    def as_skipped(self) -> Published:
        return Published(form="comment", where=self._comment(words.skipped(self._run, self._state)))

    def as_pull_request(self, url: str) -> Published:
        """A change that the server will never take must not hold up the other issues."""
        try:
            return self._propose(url)
        except (GitError, TrackerError) as error:
            if "[remote rejected]" not in str(error) and not (isinstance(error, TrackerError) and error.status == 422):
                raise
            why = self._log.redactor.text(str(error))
            return Published(form="comment", where=self._comment(words.refused(self._run, why)))

    def _propose(self, url: str) -> Published:
        issue, branch = self._issue, words.branch_for(self._issue, self._run)
        if self._repository.tip(url, branch):
            pull = self._forge.pull_request_from(branch)
        else:
            pull = None
            self._repository.push(url, self._commit(), branch)
        body = words.pull_request(issue, self._run, self._state)
        pull = pull or self._forge.open_pull_request(branch, issue.branch, words.title(issue), body)
        self._comment(f"Signoff proposes a change for this issue: {pull.html_url}")
        return Published(form="pull request", where=pull.html_url)

    def as_commit(self) -> Published:
        commit = self._commit()
        if not self._repository.holds("HEAD", commit):
            if self.is_outdated():
                raise InputError(f"The branch has moved since run {self._run} began. Deliver again to redo the issue.")
            self._repository.fast_forward(commit)
        where = f"Committed as {commit} in the maintainer's clone. It arrives here with their next push."
        self._comment(f"{where}\n\n{words.evidence(self._run, self._state)}")
        self._forge.close(self._issue.number)
        return Published(form="commit", where=commit)

    def is_outdated(self) -> bool:
        """The evidence is for the tree that the run began from, and for no other."""
        if self._repository.clean_head() == (self._issue.branch, self._issue.commit):
            return False
        is_done = self._state.ended and self._state.ended.status == "done"
        return not (is_done and self._repository.holds("HEAD", self._commit()))

    def _commit(self) -> str:
        state, history = self._state, History(self._log.store.home, self._repository.root)
        message = words.commit_message(self._issue, self._run)
        return self._repository.commit(
            history, (state.work.start, state.work.latest), self._issue.commit, message, state.clock.started_at
        )

    def _comment(self, text: str) -> str:
        number, mark = self._issue.number, words.mark(self._run, self._state)
        earlier = next((post for post in answers(self._forge, number) if post.body.startswith(mark)), None)
        post = earlier or self._forge.comment(number, f"{mark}\n{text}")
        if not self._forge.may_be_ours(post):  # the issue would be taken again and again
            raise SignoffError("Signoff cannot tell its comments from a stranger's. Use a collaborator's GH_TOKEN.")
        return post.html_url
