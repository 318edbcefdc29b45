"""Finds the project that a session works on, and gives the session its base."""

from pathlib import Path

from signoff.checks.runners.suite import detect_suites
from signoff.config.home import Home
from signoff.config.layers import WORKSPACE_FILE, load_settings
from signoff.core.errors import InputError
from signoff.core.text import one_line
from signoff.workflows.gate.messages import SILENCE, HookOutput
from signoff.workflows.gate.records import GateRecord, GateRecords
from signoff.workflows.gate.snapshots import GateSnapshots, forget_old_sessions
from signoff.workspace.copying import size_up_to
from signoff.workspace.git import repository_path
from signoff.workspace.workspace import usable_root

_FROM_THE_PROJECT = {"gate", "gate_time", "gate_refusals", "suite", "junit"}
_MANIFESTS = (WORKSPACE_FILE, "pyproject.toml", "setup.py", "package.json", "go.mod", "Cargo.toml")
_MOST_ENTRIES_OF_A_NEW_PROJECT = 1_000
_MOST_BYTES_OF_A_NEW_PROJECT = 20 * 1024 * 1024


def start_afresh(home: Home, record: GateRecord, cwd: Path, *, accepts: bool) -> HookOutput:
    """Take a new base at a prompt. With `accepts`, the user has agreed to the files as they are."""
    if record.covers(cwd):  # an agent's folder follows its `cd`
        cwd = Path(record.root)
    record.base = None
    record.close()
    try:
        root = project_of(cwd, home)
        if record.root not in ("", str(root)):
            GateSnapshots(home, Path(record.root)).forget([record])
        record.root = str(root)
        read_settings(home, record)
    except InputError as error:
        text = f"Signoff: this session is not checked. {one_line(str(error), 600)}"
        return HookOutput(text) if record.is_news(text) else SILENCE
    if not record.settings["gate"]:
        return SILENCE
    snapshots = GateSnapshots(home, root)
    snapshots.take_base(record)
    if accepts:
        record.accepted = record.seen
    elif other := _session_that_left_these_files(home, record):
        snapshots.share_base(record, other)
    forget_old_sessions(home, record)
    return HookOutput("Signoff: you have accepted the files as they are.") if accepts else SILENCE


def read_settings(home: Home, record: GateRecord) -> None:
    """Under other settings the same files may get another verdict, so the last one is dropped."""
    record.settings_read = record.settings_now()
    settings, _ = load_settings(home, Path(record.root), {})
    record.settings = settings.model_dump(mode="json", include=_FROM_THE_PROJECT)
    record.verdict_on = ""
    if not settings.gate:
        record.base = None


def project_of(cwd: Path, home: Home) -> Path:
    """In a repository, the outermost folder above `cwd` that has tests. Elsewhere, the nearest with a manifest."""
    # This leaves out a repository of dotfiles in the home folder too.
    upwards = [folder for folder in (cwd, *cwd.parents) if not Path.home().resolve().is_relative_to(folder)]
    if not upwards:
        raise InputError(f"It works in {cwd}, which is no project. Start the agent in a project's folder.")
    usable_root(cwd, home)
    top = repository_path(cwd, "--show-toplevel")
    if top and top in upwards:
        downwards = reversed(upwards[: upwards.index(top) + 1])
        return usable_root(next(filter(_has_tests, downwards), top), home)
    for folder in upwards:
        if any((folder / name).is_file() for name in _MANIFESTS):
            return usable_root(folder, home)
    if _has_tests(cwd) or size_up_to(cwd, _MOST_ENTRIES_OF_A_NEW_PROJECT, _MOST_BYTES_OF_A_NEW_PROJECT):
        return cwd
    raise InputError(f"{cwd} is large, has no tests and is in no git repository.")


def _has_tests(folder: Path) -> bool:
    return (folder / WORKSPACE_FILE).is_file() or bool(detect_suites(folder))


def _session_that_left_these_files(home: Home, record: GateRecord) -> GateRecord | None:
    """Work that has not passed does not become the base by way of a new session, or of `/clear`."""
    others = [one for one in GateRecords(home).all() if one.root == record.root and one.name != record.name]
    if any(one.accepted == record.seen for one in (record, *others)):
        return None
    return next((one for one in others if one.base and one.verdict_on == record.seen), None)
