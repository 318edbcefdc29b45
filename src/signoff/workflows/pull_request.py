"""Pushes a run's work to a branch, and opens a pull request with the evidence."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from signoff.config.layers import load_settings
from signoff.config.secrets import secrets_of, tracker_token_if_set
from signoff.core.errors import InputError, SignoffError
from signoff.core.events import Published
from signoff.core.state import State
from signoff.core.text import count, one_line, some
from signoff.store.log import RunLog, RunRow, Store
from signoff.supervisor.followup import Lineage, lineage
from signoff.supervisor.landing import caveats, in_git_lfs
from signoff.supervisor.lifecycle import held_for
from signoff.supervisor.reports.commit_message import commit_message, defuse_references, subject
from signoff.supervisor.reports.files import write_reports
from signoff.supervisor.reports.pull_request_text import evidence_sections, section
from signoff.workflows.deliver.messages import MARK
from signoff.workflows.deliver.selection import our_comments
from signoff.workflows.proposed_work import ProposedWork, commits_of_others, is_signed_off, work_to_propose
from signoff.workflows.trackers import connect
from signoff.workflows.trackers.base import PullRequest, Tracker
from signoff.workflows.trackers.remotes import GitRemote, remotes_of
from signoff.workspace.commits import commit_of
from signoff.workspace.git import repository_path
from signoff.workspace.repository import Repository
from signoff.workspace.workspace import usable_root

Outcome = Literal["opened", "updated", "unchanged", "not sent"]


@dataclass(frozen=True)
class Proposal:
    outcome: Outcome
    url: str | None
    """None if nothing was sent."""
    title: str
    body: str
    """Markdown, in which the words of models and of the repository are quoted."""
    branch: str
    commit: str
    caveat: str
    """Why the evidence does not hold for just this change, if it does not."""
    why_not_sent: str = ""
    push_command: str = ""
    """If nothing was sent, the command with which the user can push the commit."""


class UnpushedCommitsError(InputError):
    """The pull request would hold other commits or edits of the user's. `with_unpushed` allows that."""


def why_no_pull_request(row: RunRow, state: State) -> str | None:
    """Why this run has nothing to propose, or None if it may have."""
    if row.is_live:
        return f"Run {row.run} is still {row.status}."
    if state.parent:
        return f"Run {row.run} is part of run {state.parent}. Propose that one."
    if state.assignment:
        return f"Run {row.run} is for an issue, and `signoff deliver` opens its pull request."
    if state.remote:
        return f"Run {row.run} worked on a git URL, and pushes a branch of its own."
    if state.mode == "verify" or not state.work.changed:
        return f"Run {row.run} changed nothing."
    if not state.commit and state.work.in_folder.tree == state.work.start.tree:
        return f"The work of run {row.run} is neither on a branch nor in your folder. Apply it first."
    return None


def propose(
    store: Store,
    row: RunRow,
    flags: Mapping[str, Any] | None = None,
    *,
    base: str | None = None,
    with_unpushed: bool = False,
    tell: Callable[[str], None] = lambda _: None,
) -> Proposal:
    """Open the run's pull request, or add to that of a run which it follows up. Doing it again changes nothing.

    With no token for the repository's server, nothing is sent. `tell` hears of a wait. Raises SignoffError.
    """
    state = store.state(row.run)
    if why := why_no_pull_request(row, state):
        raise InputError(why)
    root = usable_root(store.own_folder(row), store.home)
    if not repository_path(root, "--git-dir"):
        raise InputError(f"{root} is not in a git repository.")
    api_url = load_settings(store.home, root, flags or {})[0].api_url
    remotes = remotes_of(root)
    remote = next((one for one in remotes if one.is_served_by(api_url)), None)
    token = tracker_token_if_set()
    with held_for(store, root, row.run, on_a_branch=bool(state.branch)):
        log = store.open(row.run, secrets_of(root, token))
        runs = lineage(store, row.run)
        if not remote or not token or _large_files(Repository(root), runs):
            return _unsent(log, Repository(root), runs, remote or next(iter(remotes), None), api_url)
        tracker = connect(api_url, remote.repository, token, tell)
        url, config = tracker.git_access()
        proposal = _Sender(log, runs, tracker, Repository(root, config), url).send(base, with_unpushed=with_unpushed)
        published = Published(form="pull request", where=proposal.url or "")
        if log.state.published != published:
            log.record(published)
            write_reports(store, row.run, store.home.run_folder(row.run))
    return proposal


def _large_files(repository: Repository, runs: Lineage) -> list[str]:
    return in_git_lfs(repository, {path for _, state in runs for path in state.work.changed})


def _unsent(log: RunLog, repository: Repository, runs: Lineage, remote: GitRemote | None, api_url: str) -> Proposal:
    work = work_to_propose(log, repository, runs)
    caveat = caveats(log, repository, runs, work.commit)
    branch = _branch_names(runs)[0]
    command = ""
    if not remote:
        why = "The repository has no remote on a server."
    else:
        command = shlex.join(["git", "push", remote.name, f"{work.commit[:12]}:refs/heads/{branch}"])
        why = "GH_TOKEN is not set."
        if large := _large_files(repository, runs):
            why = f"Signoff cannot upload what Git LFS holds, and your own push can: {some(large)}."
        elif not remote.is_served_by(api_url):
            why = (
                f"GH_TOKEN is sent only to {api_url}, and your remote is on {remote.host}. To use a token for that "
                f"server, set api_url or pass --api-url: {remote.site}/api/v1 for Gitea, or {remote.site}/api/v3 for "
                "GitHub Enterprise."
            )
        if others := commits_of_others(repository, runs, work, f"--remotes={remote.name}"):
            why += f" A push would take {count(len(others), 'other commit')} of yours along: {some(others, 5)}."
        if work.with_users_edits:
            why += f" A push would take your own uncommitted edits along, in {some(work.with_users_edits, 5)}."
    title, body = _text(log, runs, work.commit, caveat)
    return Proposal("not sent", None, title, body, branch, work.commit, caveat, why, command)


@dataclass
class _Sender:
    log: RunLog
    runs: Lineage
    tracker: Tracker
    repository: Repository
    url: str

    def send(self, base: str | None, *, with_unpushed: bool) -> Proposal:
        log, repository = self.log, self.repository
        branch, tip, pull = self._branch(base)
        # The server's branch can gain other people's commits, so this remembers what it last got from here.
        last_proposed = f"refs/signoff/proposed/{branch}"
        earlier = commit_of(repository.root, last_proposed) if tip else ""
        work = work_to_propose(log, repository, self.runs, earlier)
        if pull and base not in (None, pull.base):
            raise InputError(f"{pull.url} goes to {pull.base} already. Change its base there.")
        base, base_tip = self._base(pull.base if pull else base, branch, work)
        others = commits_of_others(repository, self.runs, work, *filter(None, (base_tip, tip)))
        if others and not with_unpushed:
            raise UnpushedCommitsError(
                f"The pull request would also hold {count(len(others), 'commit')} that {base} on the server lacks: "
                f"{some(others, 5)}. Push your commits first, name another --base, or pass --with-unpushed."
            )
        if work.with_users_edits and not with_unpushed:
            raise UnpushedCommitsError(
                f"The pull request would also hold your own uncommitted edits to {some(work.with_users_edits, 5)}. "
                "Take them out first, or pass --with-unpushed."
            )
        commit = self._on_top_of(tip, earlier, work) if tip else work.commit
        if commit != tip:
            repository.push(self.url, commit, branch)
        if not tip or commit != tip or not earlier:
            repository.git("update-ref", last_proposed, work.commit)
        caveat = caveats(log, repository, self.runs, commit)
        this_one = ("", pull.url if pull else "")
        unmerged = [(run, state) for run, state in self.runs if _pull_request_of(state) in this_one]
        title, body = _text(log, unmerged, commit, caveat, others)
        mark = f"{MARK} {log.run} {repository.tree_of(work.commit)} -->"
        outcome: Outcome = "unchanged"
        if not pull:
            pull, outcome = self.tracker.create_pull_request(branch, base, title, f"{mark}\n{body}"), "opened"
        elif (commit != tip or not _pull_request_of(log.state)) and not self._has_said(pull, mark):
            self.tracker.comment(pull.number, f"{mark}\n{body}")  # a person may have edited the description
            outcome = "updated"
        return Proposal(outcome, pull.url, title, body, branch, commit, caveat)

    def _branch(self, base: str | None) -> tuple[str, str | None, PullRequest | None]:
        """The first name that is free or holds these runs' work, with its commit and its open pull request."""
        proposed_in = _pull_request_of(self.log.state)
        for name in _branch_names(self.runs):
            if name in (base, self.tracker.default_branch):
                continue
            pull = self.tracker.pull_request_from(name)
            if pull and not pull.is_open:
                continue
            if proposed_in and (not pull or pull.url != proposed_in):
                continue
            tip = self.repository.fetch(self.url, name)
            is_ours = name.startswith("signoff/") or any(
                tip and state.commit and self.repository.holds(tip, state.commit) for _, state in self.runs
            )
            if not tip or is_ours:
                return name, tip, pull
        raise InputError(f"The pull request of run {self.log.run} is merged or closed. {proposed_in}".strip())

    def _base(self, wanted: str | None, branch: str, work: ProposedWork) -> tuple[str, str]:
        """Unless one is named, it is the user's present branch if the server has that, and else the default one."""
        names = [wanted] if wanted else [self.repository.current_branch(), self.tracker.default_branch]
        holder = None
        for name in names:
            if name and name != branch and (tip := self.repository.fetch(self.url, name)):
                if not self.repository.holds(tip, work.commit):
                    return name, tip
                holder = name
        if holder:
            raise InputError(
                f"There is nothing to propose: {holder} on the server has the commit already, "
                "and your folder adds nothing of the run's to it."
            )
        raise InputError(f"{self.tracker.name} has no branch “{one_line(names[-1])}”. Name the right one with --base.")

    def _on_top_of(self, tip: str, earlier: str, work: ProposedWork) -> str:
        """The commit that brings the server's branch up to the work, and keeps all that the branch has."""
        repository = self.repository
        if repository.holds(tip, work.commit) or (earlier and repository.holds(earlier, work.commit)):
            return tip
        if repository.holds(work.commit, tip):
            return work.commit
        tree = repository.with_change(tip, earlier or repository.git("merge-base", tip, work.commit), work.commit)
        if not tree:
            raise SignoffError(
                f"The work conflicts with commits that someone has pushed to its branch, which is at {tip[:10]}. "
                "Nothing was pushed. Merge that commit and push by hand."
            )
        if tree == repository.tree_of(tip):
            return tip
        below = commit_of(repository.root, f"{work.commit}^") if work.is_from_the_folder else work.commit
        parents = [tip] if repository.holds(tip, below) else [tip, below]
        state = self.log.state
        message = commit_message(
            self.runs[-1:], signed_off=is_signed_off(state), caveat=caveats(self.log, repository, self.runs, tree)
        )
        return repository.commit_tree(tree, parents, self.log.redactor.text(message), state.clock.started_at)

    def _has_said(self, pull: PullRequest, mark: str) -> bool:
        if pull.body.startswith(mark):
            return True
        return any(comment.body.startswith(mark) for comment in our_comments(self.tracker, pull.number))


def _pull_request_of(state: State) -> str:
    """Its address, or nothing if the run has not been proposed."""
    if state.published and state.published.form == "pull request":
        return state.published.where
    return ""


def _branch_names(runs: Lineage) -> list[str]:
    branch = runs[-1][1].branch or runs[0][1].branch
    own = [branch.name] if branch else []
    return [*own, *(f"signoff/{run}" for run, _ in runs)]


def _text(log: RunLog, runs: Lineage, commit: str, caveat: str, others: Sequence[str] = ()) -> tuple[str, str]:
    """The title and the description."""
    state = log.state
    title = defuse_references(subject(runs[0][1]))
    names = f"{'runs' if len(runs) > 1 else 'run'} {', '.join(f'`{run}`' for run, _ in runs)}"
    if not is_signed_off(state):
        title = f"Not signed off: {title}"
        why = section("Why", state.ended.reason if state.ended else "The run was interrupted.")
        opening = f"**Signoff did not sign this off** ({names}).\n\n{why}"
    elif state.holds_a_part:
        opening = f"**Signoff did not check this part alone.** It signed off the whole change ({names})."
    elif caveat:
        opening = (
            f"Signoff ran the checks itself and signed the work off ({names}), but **not on exactly these files**."
        )
    else:
        opening = f"Signoff ran the checks itself, and signed this off as of commit {commit[:10]} ({names})."
    parts = [
        opening,
        section("What differs from the checked files", caveat),
        section("Other commits, which Signoff has not reviewed", "\n".join(others)),
        evidence_sections([one for _, one in runs]),
    ]
    return log.redactor.text(title), log.redactor.text("\n\n".join(filter(None, parts)))
