"""What the actions on a stopped run's folder share."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from pathspec import GitIgnoreSpec

from signoff.config.files import remove_folder
from signoff.core.errors import InputError
from signoff.core.redact import Redactor
from signoff.store.log import RunLog, Store
from signoff.supervisor.lifecycle import exclusive
from signoff.supervisor.reports.files import write_reports
from signoff.workspace.ignore import patterns
from signoff.workspace.workspace import Workspace, usable_root


@contextmanager
def folder_of(store: Store, run: str) -> Iterator[tuple[RunLog, Workspace]]:
    """Hold the user's folder for an action on this run. Afterwards its reports say what the folder has."""
    home = store.home
    root = usable_root(store.own_folder(store.find(run)), home)
    with exclusive(store, root):
        if store.find(run).status == "running":  # a run on a branch does not hold the folder
            raise InputError(f"Run {run} is still running. Cancel it first.")
        log = store.open(run, Redactor())
        last = log.last
        remove_folder(home.scratch(run))
        try:
            yield log, Workspace(home, root, run, log.state.work.rules)
        finally:
            remove_folder(home.scratch(run))
        if log.last != last:
            write_reports(store, run, home.run_folder(run))


def matching(globs: Sequence[str]) -> GitIgnoreSpec:
    """What `--path` picks. With no pattern, that is everything."""
    return patterns(glob[1:] if glob.startswith("./") else glob for glob in globs or ["*"])


def picked(globs: Sequence[str], paths: Collection[str] | None) -> Callable[[str], bool]:
    """Whether a file is one of `paths`, which are names and no patterns. Without those, whether it matches `globs`."""
    return matching(globs).match_file if paths is None else frozenset(paths).__contains__


def require_a_match(run: str, globs: Sequence[str], paths: Sequence[str]) -> None:
    """Raise InputError for a pattern that picks none of the run's files, which is most likely a slip."""
    for glob in globs:
        if not glob.startswith("!") and not any(matching([glob]).match_files(paths)):
            raise InputError(f"--path {glob} matches no file that run {run} changed. Write it from the project's top.")
