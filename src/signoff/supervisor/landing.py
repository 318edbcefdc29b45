"""What a commit or a pull request holds of a run's work, and how far the run's evidence holds for that."""

from collections.abc import Collection
from dataclasses import dataclass

from signoff.core.errors import InputError
from signoff.core.state import State
from signoff.core.text import count, some
from signoff.store.log import RunLog
from signoff.supervisor.followup import Lineage, lineage
from signoff.supervisor.prepare import PROTOCOL_FILE
from signoff.workspace.commits import commit_of, committed, uncommitted
from signoff.workspace.history import Blob, Edits, History
from signoff.workspace.presence import presence
from signoff.workspace.repository import Repository

_SUBMODULE = "160000"


@dataclass(frozen=True)
class UncommittedWork:
    runs: Lineage
    """The run, after those that it follows up and whose work waits too."""
    paths: list[str]
    """Their files that differ from the last commit."""
    with_users_edits: list[str]
    """Those of them in which the user had uncommitted edits before the work."""


def uncommitted_work(log: RunLog, repository: Repository) -> UncommittedWork:
    """Raises InputError if a commit could not hold the work."""
    history = History(log.store.home, repository.root)
    head = head_or_empty(repository)
    waiting = uncommitted(repository.root)
    *before, last = lineage(log.store, log.run)
    runs = [last]
    for run, state in reversed(before):
        written = _written(state, history)
        if state.commit or waiting.isdisjoint(written) or not _differing(repository, history, written, head):
            break
        runs.insert(0, (run, state))
    originals: dict[str, Blob | None] = {}
    for _, state in reversed(runs):
        for change in history.changes(state.work.start, state.work.in_folder):
            # The user may have taken the work out of a file by hand, and edited it for another reason.
            if change.path in state.work.touched and presence(history, repository.root, change) != "out":
                originals[change.path] = change.old
    submodules = _submodules(repository, head)
    if inside := [path for path in originals if path.startswith(submodules)]:
        raise InputError(f"A commit cannot carry changes inside a submodule: {some(inside)}. Commit the work by hand.")
    originals = {path: blob for path, blob in originals.items() if path in waiting}
    return UncommittedWork(runs, sorted(originals), _with_users_edits(repository, history, originals, head))


def _with_users_edits(repository: Repository, history: History, originals: Edits, head: str) -> list[str]:
    """The files whose version before the work is in no commit. The last one may hold an earlier version of the work."""
    not_in_head = _differing(repository, history, originals, head)
    if parent := commit_of(repository.root, f"{head}^"):
        return sorted({*not_in_head} & {*_differing(repository, history, originals, parent)})
    return not_in_head


def head_or_empty(repository: Repository) -> str:
    """The last commit or, in a repository that has none, the empty tree."""
    return commit_of(repository.root, "HEAD") or repository.git("mktree")


def caveats(log: RunLog, repository: Repository, runs: Lineage, tree: str) -> str:
    """Say how a tree differs from the one that the checks ran on. Only the runs' own files are named."""
    state = log.state
    history = History(log.store.home, repository.root)
    own = {path for _, one in runs for path in one.work.changed}
    submodules = _submodules(repository, tree)
    checked = {path: blob for path, blob in history.blobs(state.work.latest).items() if not path.startswith(submodules)}
    proposed = committed(repository.root, tree)
    differing = {path for path in {*checked, *own} if checked.get(path) != proposed.get(path)}
    in_both = {path: checked[path] for path in differing if path in checked and path in proposed}
    differing -= in_both.keys() - {*_differing(repository, history, in_both, tree)}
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


def in_git_lfs(repository: Repository, paths: Collection[str]) -> list[str]:
    """Those of the paths whose contents git keeps outside its commits."""
    names = "".join(f"{path}\0" for path in paths).encode(errors="surrogateescape")
    fields = repository.git("check-attr", "-z", "--stdin", "filter", stdin=names).split("\0")
    return [path for path, value in zip(fields[::3], fields[2::3], strict=False) if value == "lfs"]


def _written(state: State, history: History) -> dict[str, Blob | None]:
    changes = history.changes(state.work.start, state.work.in_folder)
    return {change.path: change.new for change in changes if change.path in state.work.touched}


def _differing(repository: Repository, history: History, files: Edits, tree: str) -> list[str]:
    """The files that the tree has in another version. Line endings and filters apply, as in a `git add`."""
    return repository.changed_paths(tree, repository.tree(history, files, tree))


def _submodules(repository: Repository, tree: str) -> tuple[str, ...]:
    return tuple(f"{path}/" for path, blob in committed(repository.root, tree).items() if blob.mode == _SUBMODULE)
