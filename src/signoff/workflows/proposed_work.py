"""The commit that a pull request proposes for a run."""

import re
from dataclasses import dataclass

from signoff.config.files import remove_folder
from signoff.core.errors import InputError
from signoff.core.state import State
from signoff.store.log import RunLog
from signoff.supervisor.branches import tip_of
from signoff.supervisor.followup import Lineage
from signoff.supervisor.landing import caveats, uncommitted_work
from signoff.supervisor.reports.commit_message import commit_message
from signoff.supervisor.reports.whereabouts import locate
from signoff.workspace.commits import commit_of, uncommitted
from signoff.workspace.repository import Repository
from signoff.workspace.workspace import Workspace


@dataclass(frozen=True)
class ProposedWork:
    commit: str
    is_from_the_folder: bool
    """Signoff has made the commit for the pull request alone, and no branch of the user's has it."""
    with_users_edits: tuple[str, ...] = ()
    """Its files that also hold edits which the user made before the work, and has not committed."""


def work_to_propose(log: RunLog, repository: Repository, runs: Lineage, earlier: str = "") -> ProposedWork:
    """Find the run's commit, or make one off HEAD. `earlier` is the commit that was proposed last, if any."""
    state, root = log.state, repository.root
    if state.commit and repository.is_on_a_branch(state.commit):
        return ProposedWork(state.commit, is_from_the_folder=False)
    if state.commit and state.branch and (tip := tip_of(root, state.branch.name)):  # the user has amended the commit
        return ProposedWork(tip, is_from_the_folder=False)
    if not (head := commit_of(root, "HEAD")):
        raise InputError(f"A pull request needs a commit to start from, and {root} has none.")
    if not (where := locate(log.store, log.store.find(log.run), state)).written:
        raise InputError(f"There is nothing to propose: {where.words}. Check out the branch that has it, or apply it.")
    work = uncommitted_work(log, repository)
    if not work.paths:  # the user has committed it by hand
        return ProposedWork(head, is_from_the_folder=False)
    paths = set(work.paths)
    if earlier:  # what the pull request has from another follow-up stays in it
        paths |= uncommitted(root).intersection(repository.changed_paths(f"{earlier}^", earlier))
    remove_folder(log.store.home.scratch(log.run))
    folder = Workspace(log.store.home, root, log.run, state.work.rules)
    blobs = folder.history.blobs(folder.snapshot())
    remove_folder(log.store.home.scratch(log.run))
    tree = repository.tree(folder.history, {path: blobs.get(path) for path in paths}, head)
    message = log.redactor.text(
        commit_message(work.runs, signed_off=is_signed_off(state), caveat=caveats(log, repository, runs, tree))
    )
    commit = repository.commit_tree(tree, [head], message, state.clock.started_at)
    return ProposedWork(commit, is_from_the_folder=True, with_users_edits=tuple(work.with_users_edits))


def is_signed_off(state: State) -> bool:
    return bool(state.ended and state.ended.status == "done")


def commits_of_others(repository: Repository, runs: Lineage, work: ProposedWork, *known: str) -> list[str]:
    """The commits below the work that the server lacks and that are not these runs', each with its subject."""
    own = {state.commit for _, state in runs}
    names = {run for run, _ in runs}
    found = []
    for entry in repository.git(
        "log", "-z", "--no-show-signature", "--format=%H %B", work.commit, "--not", *known, "--"
    ).split("\0"):
        commit, _, message = entry.partition(" ")
        is_ours = commit in own or not names.isdisjoint(re.findall(r"^Signoff-Run: (\w+)$", message, re.MULTILINE))
        if commit and not is_ours and not (work.is_from_the_folder and commit == work.commit):
            subject = message.partition("\n")[0]
            found.append(f"{commit[:10]} {subject}")
    return found
