"""The commit that a pull request proposes for a run, and what its evidence says of that commit."""

import re
from dataclasses import dataclass

from signoff.config.files import remove_folder
from signoff.core.errors import InputError
from signoff.core.state import State
from signoff.core.text import count, some
from signoff.store.log import RunLog
from signoff.supervisor.actions.commit import files_in_folder, uncommitted_runs
from signoff.supervisor.followup import Lineage
from signoff.supervisor.prepare import PROTOCOL_FILE
from signoff.supervisor.reports.commit_message import commit_message
from signoff.workspace.commits import commit_of, committed, uncommitted
from signoff.workspace.history import History
from signoff.workspace.repository import Repository
from signoff.workspace.workspace import Workspace


@dataclass(frozen=True)
class ProposedWork:
    commit: str
    is_from_the_folder: bool
    """Signoff has made the commit for the pull request alone, and no branch of the user's has it."""


def work_to_propose(log: RunLog, repository: Repository, runs: Lineage, earlier: str = "") -> ProposedWork:
    """Find the run's commit, or make one off HEAD. `earlier` is the commit that was proposed last, if any."""
    state, root = log.state, repository.root
    if state.commit and (repository.is_on_a_branch(state.commit) or not _is_in_the_folder(state)):
        if not commit_of(root, state.commit):
            raise InputError(f"The commit of run {log.run}, {state.commit[:10]}, is no longer in your repository.")
        return ProposedWork(state.commit, is_from_the_folder=False)
    if not (head := commit_of(root, "HEAD")):
        raise InputError(f"A pull request needs a commit to start from, and {root} has none.")
    remove_folder(log.store.home.scratch(log.run))
    folder = Workspace(log.store.home, root, log.run, state.work.rules)
    history = folder.history
    waiting = uncommitted(root)
    waiting_runs = uncommitted_runs(log.store, log.run, history, waiting)
    paths = {path for _, one in waiting_runs for path in files_in_folder(one, history)}
    if waiting.isdisjoint(paths):  # the user has committed it by hand, or taken it out
        return ProposedWork(head, is_from_the_folder=False)
    if earlier:  # what the pull request has from another follow-up stays in it
        paths.update(repository.changed_paths(f"{earlier}^", earlier))
    blobs = history.blobs(folder.snapshot())
    remove_folder(log.store.home.scratch(log.run))
    tree = repository.tree(history, {path: blobs.get(path) for path in paths & waiting}, head)
    message = log.redactor.text(
        commit_message(waiting_runs, signed_off=is_signed_off(state), caveat=caveats(log, repository, runs, tree))
    )
    return ProposedWork(repository.commit_tree(tree, [head], message, state.clock.started_at), is_from_the_folder=True)


def is_signed_off(state: State) -> bool:
    return bool(state.ended and state.ended.status == "done")


def caveats(log: RunLog, repository: Repository, runs: Lineage, tree: str) -> str:
    """Say how a tree differs from the one that the checks ran on. Only the runs' own files are named."""
    state = log.state
    history = History(log.store.home, repository.root)
    own = {path for _, one in runs for path in one.work.changed}
    checked, proposed = history.blobs(state.work.latest), committed(repository.root, tree)
    differing = {path for path in {*checked, *own} if checked.get(path) != proposed.get(path)}
    # Line endings and filters make two blobs of one file, so git gets to read those that both sides have.
    in_both = {path: checked[path] for path in differing if path in checked and path in proposed}
    differing -= in_both.keys() - {*repository.changed_paths(tree, repository.tree(history, in_both, tree))}
    sentences = []
    if state.holds_a_part:
        sentences.append("This is only a part of the work, and the checks ran on the whole of it.")
    if differing & own:
        sentences.append(f"These files are not as they were when the checks ran: {some(sorted(differing & own), 20)}.")
    if others := differing - own - {PROTOCOL_FILE}:
        sentences.append(
            f"The checks ran with {count(len(others), 'other file')} that this lacks, or has in another version."
        )
    return " ".join(sentences)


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


def _is_in_the_folder(state: State) -> bool:
    return state.work.in_folder.tree != state.work.start.tree
