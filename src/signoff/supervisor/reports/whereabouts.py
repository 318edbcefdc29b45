"""Where a run's work is now. The log says what Signoff has written, and the disk what has become of that."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from signoff.core.errors import SignoffError
from signoff.core.events import Snapshot, Undone
from signoff.core.state import State
from signoff.core.text import count, escaped, some
from signoff.store.log import RunRow, Store
from signoff.workspace.history import Change, History
from signoff.workspace.presence import blob_on_disk, presence
from signoff.workspace.repository import Repository

FileState = Literal["in", "in, with edits", "out", "another version", "edited"]
"""`another version` is what a restored turn has left. In an `edited` file, later edits overlap the work."""
Place = Literal["nothing", "in", "part", "another version", "edited", "out", "published", "unknown"]
IN_THE_FOLDER = "the work is in your folder"
_KNOWN_CHANGES: dict[tuple[str, str], list[Change]] = {}
_MOST_KNOWN = 256


@dataclass(frozen=True)
class Whereabouts:
    place: Place
    """`published` work is not in the folder, but in a commit, on a branch or in a pull request."""
    words: str = ""
    """A clause, which is empty if there is no work."""
    files: dict[str, FileState] = field(default_factory=dict)
    """What the folder has of each changed file. It is empty if the folder was not read."""
    written: frozenset[str] = frozenset()
    """The files in which the folder has work that Signoff has put there, and so can take out."""
    conflicts: tuple[str, ...] = ()
    """The files that lack the work, and have edits that keep it from being applied."""
    take_back: Snapshot | None = None
    """The folder before the user's last undo or apply, as long as neither the run nor those files have moved on."""
    is_withdrawn: bool = False
    """The work that the run stopped with has since been taken out of the folder."""
    has_stray_edits: bool = False
    """A killed run may have edited the folder since its last checkpoint. An undo saves that first, and reverts it."""

    @property
    def can_be_undone(self) -> bool:
        return bool(self.written) or self.has_stray_edits

    @property
    def missing(self) -> list[str]:
        return [path for path, found in self.files.items() if found in ("out", "another version")]


def locate(store: Store, row: RunRow, state: State) -> Whereabouts:
    """This reads the changed files in the user's folder. What cannot be read makes the place `unknown`."""
    is_in_place = bool(state.work.checkpoints) and not state.work.on_copy and state.has_agent and store.is_here(row)
    if is_in_place and row.status == "running":
        return Whereabouts("in", "the agent works in your folder itself")
    if not state.work.changed and not state.work.folder.writes:
        if is_in_place and state.turn and not state.turn.saved:
            return Whereabouts("unknown", "an unfinished turn may have left edits in your folder", has_stray_edits=True)
        return Whereabouts("nothing")
    if state.remote:
        if published := _publication(state, None):
            return Whereabouts("published", f"the work is {published}")
        return Whereabouts("out", "the work is in a clone, and in no folder of yours")
    if not store.is_here(row):
        return Whereabouts("unknown", f"the run's folder is on {row.machine}")
    root = Path(row.workspace)
    try:
        if not root.is_dir():
            return Whereabouts("unknown", f"the folder {escaped(str(root))} is gone")
        return _in_the_folder(state, store.history(row), root)
    except (OSError, SignoffError) as error:
        return Whereabouts("unknown", f"your folder could not be compared with the work: {error}")


def _in_the_folder(state: State, history: History, root: Path) -> Whereabouts:
    work = state.work
    changes = _changes(history, work.start, work.latest)
    held = {change.path: change for change in _changes(history, work.start, work.in_folder)}
    if state.mode == "verify":  # that change was in the folder before the run was
        held = {change.path: change for change in changes}
    files = {
        change.path: _file_state(history, root, change, held.get(change.path))
        for change in changes
        if change.path in work.touched
    }
    # An earlier turn, or a child run, may have changed files that the last version leaves alone.
    ours = (work.touched | work.folder.written) - files.keys()
    others = [path for path, change in held.items() if path in ours and presence(history, root, change) != "out"]
    unwritten = (change for change in changes if change.path in files and change.path not in held)
    conflicts = tuple(one.path for one in unwritten if work.on_copy and presence(history, root, one) == "in conflict")
    place = _place(files, others)
    published = _publication(state, root)
    if place == "out" and published:
        place = "published"
    was_taken_out = not work.on_copy or isinstance(work.folder.last_choice, Undone)
    return Whereabouts(
        place,
        _about_a_review(files) if state.mode == "verify" else _words(state, place, files, published),
        files,
        written=frozenset([*others, *(path for path in held if files.get(path, "out") != "out")]),
        conflicts=conflicts,
        take_back=_take_back(state, history, root),
        is_withdrawn=was_taken_out and place in ("out", "part", "another version"),
    )


def _file_state(history: History, root: Path, change: Change, held: Change | None) -> FileState:
    """`held` is the version that Signoff has last written, if that differs from the start."""
    found = presence(history, root, change)
    if found in ("in", "in, with edits"):
        return "in" if found == "in" else "in, with edits"
    if not held:
        return "out"
    if held != change and presence(history, root, held) in ("in", "in, with edits"):
        return "another version"
    return "out" if found == "out" else "edited"


def _place(files: dict[str, FileState], others: list[str]) -> Place:
    found = set(files.values())
    if others or "another version" in found:
        return "another version"
    if not found:
        return "nothing"
    if "out" in found:
        return "out" if len(found) == 1 else "part"
    return "edited" if "edited" in found else "in"


def _words(state: State, place: Place, files: dict[str, FileState], published: str) -> str:
    if place == "nothing":
        return ""
    if place == "published":
        return f"the work is {published}, and not in your folder"
    if place == "out":
        return _why_it_is_out(state)
    edited = [path for path, found in files.items() if found in ("edited", "in, with edits")]
    if place == "another version":
        words = f"your folder has {_version(state)}"
    elif place == "part":
        kept = sum(found != "out" for found in files.values())
        words = f"your folder has part of the work: {kept:,} of {count(len(files), 'file')}"
    elif place == "edited":
        words = f"the work was written to your folder, and has since been edited in {some(edited)}"
    else:
        words = IN_THE_FOLDER + (f", with other edits in {some(edited)}" if edited else "")
    return f"{words}; it is also {published}" if published and place != "another version" else words


def _why_it_is_out(state: State) -> str:
    work = state.work
    if state.published and state.published.form == "branch":
        return f"the work is not in your folder, nor on the branch {state.published.where} any more"
    if state.parent:
        return "the work is not in your folder"
    if work.in_folder.tree != work.start.tree:
        return "the work is no longer in your folder, since its files were changed back"
    if not work.folder.writes:
        return "the work is in the run's copy, and not in your folder"
    if isinstance(work.folder.writes[-1], Undone):
        return "the work was undone, and is not in your folder"
    return "the work is no longer in your folder"


def _version(state: State) -> str:
    for entry in reversed(state.progress.journal):
        if entry.phase == "build" and entry.number and entry.snapshot.tree == state.work.in_folder.tree:
            return f"the work as it was after turn {entry.number}, and not its last version"
    return "another version of the work"


def _about_a_review(files: dict[str, FileState]) -> str:
    if changed := [path for path, found in files.items() if found != "in"]:
        return f"your folder has changed since the review, in {some(changed)}"
    return "the change in your folder is as it was reviewed"


def _publication(state: State, root: Path | None) -> str:
    """Where else the work is, as in "on the branch x". With a `root`, its repository must bear that out."""
    published = state.published
    if not published or published.form == "comment":
        return ""
    if published.form == "pull request":
        return f"in the pull request {published.where}"
    if published.form == "commit":
        is_gone = root and published.commit and not Repository(root).is_on_a_branch(published.commit)
        return "" if is_gone else f"in commit {published.where[:10]}"
    if root and published.commit and not Repository(root).holds(f"refs/heads/{published.where}", published.commit):
        return ""
    return f"on the branch {published.where}"


def _take_back(state: State, history: History, root: Path) -> Snapshot | None:
    folder = state.work.folder
    last = folder.last_choice
    if not last or not last.paths or folder.was_just_taken_back:
        return None
    written = _changes(history, last.before, last.after)
    return last.before if all(blob_on_disk(root / change.path) == change.new for change in written) else None


def _changes(history: History, old: Snapshot, new: Snapshot) -> list[Change]:
    """The dashboard asks every few seconds, and two trees differ in the same way for ever."""
    key = (old.tree, new.tree)
    if (known := _KNOWN_CHANGES.get(key)) is None:
        if len(_KNOWN_CHANGES) >= _MOST_KNOWN:
            _KNOWN_CHANGES.clear()
        known = _KNOWN_CHANGES[key] = history.changes(old, new)
    return known
