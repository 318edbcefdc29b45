"""Pushes an ended revision to its pull request, or says there why not. After a crash, no step is done twice."""

from signoff.core.events import Published
from signoff.store.log import RunLog
from signoff.workflows.deliver import messages
from signoff.workflows.deliver.selection import comment_once
from signoff.workflows.trackers.base import Tracker
from signoff.workspace.git import GitError
from signoff.workspace.history import History
from signoff.workspace.repository import Repository


def publish_revision(tracker: Tracker, repository: Repository, url: str, log: RunLog) -> Published:
    state = log.state
    assert state.ended
    assert state.assignment
    assert state.assignment.revision
    revision = state.assignment.revision
    mark = messages.mark(log.run, state)
    why_not = _push(tracker, repository, url, log) if state.ended.status == "done" else state.ended.reason
    if why_not:
        text = messages.not_revised(log.run, log.redactor.text(why_not))
        return Published(form="comment", where=comment_once(tracker, revision.pull_request, mark, text))
    comment_once(tracker, revision.pull_request, mark, messages.revised(log.run, state))
    return Published(form="pull request", where=revision.url)


def _push(tracker: Tracker, repository: Repository, url: str, log: RunLog) -> str | None:
    """Returns why the work is not on the branch, if it is not."""
    state = log.state
    assert state.branch
    branch = state.branch
    commit = _commit(repository, log)
    tip = repository.fetch(url, branch.name)
    if tip and repository.holds(tip, commit):
        return None
    pull = tracker.pull_request_from(branch.name)
    if not tip or not pull or not pull.is_open:
        return "The pull request was closed meanwhile."
    if tip != (branch.merges or branch.commit):
        return "Someone has pushed to the branch meanwhile, and the checks did not run with that."
    try:
        repository.push(url, commit, branch.name)
    except GitError as error:
        if "rejected]" not in str(error):
            raise
        return str(error)
    return None


def _commit(repository: Repository, log: RunLog) -> str:
    state = log.state
    assert state.branch
    branch = state.branch
    history = History(log.store.home, repository.root)
    start, parents = branch.commit, [branch.commit]
    if branch.merges:
        parents.insert(0, branch.merges)
        # No snapshot shows a submodule or a very large file that someone has changed on the branch.
        branch_point = repository.git("merge-base", *parents)
        theirs, of_the_base = ({*repository.changed_paths(branch_point, parent)} for parent in parents)
        start = repository.with_paths(start, branch.merges, theirs - of_the_base - state.work.touched)
    edits = {one.path: one.new for one in history.changes(state.work.start, state.work.latest)}
    message = messages.revision_commit_message(log.run, state)
    return repository.commit_tree(repository.tree(history, edits, start), parents, message, state.clock.started_at)
