"""The review of a change that is already there, with no agent and no model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from signoff.checks import file_kinds
from signoff.checks.runners.suite import detect_suites, is_read_by_detection
from signoff.config.home import Home
from signoff.config.layers import load_settings
from signoff.core.endings import Stop
from signoff.core.errors import InputError
from signoff.core.events import BaselineTaken, IgnoreRules, Snapshot
from signoff.core.protocol.model import Protocol
from signoff.store.log import RunLog
from signoff.supervisor.loop import run_loop
from signoff.supervisor.moves import RunMoves
from signoff.supervisor.prepare import Job, SavedBase, prepare, read_protocol, with_whole_suite
from signoff.supervisor.session import Session
from signoff.workspace.commits import as_committed, branch_point, checked_out, committed, newly_ignorable
from signoff.workspace.history import Blob
from signoff.workspace.ignore import freeze_rules
from signoff.workspace.workspace import Workspace

WITHOUT_AN_AGENT = {"judge": False, "allow_no_change": True, "fix": False}
_RUNS_SEARCHED = 3
_KEPT_SECONDS = 24 * 3600


def prepare_verification(
    home: Home, root: Path, ref: str, protocol_file: Path | None, checks: Sequence[str], flags: Mapping[str, Any]
) -> Job:
    """The change does not choose how it is examined: neither by its signoff.toml, nor by a new test command."""
    base = branch_point(root, ref)
    settings, _ = load_settings(home, None, {**flags, **WITHOUT_AN_AGENT})
    with checked_out(root, base, list(filter(is_read_by_detection, committed(root, base)))) as original:
        suites = detect_suites(root, original) or detect_suites(root)
    protocol = with_whole_suite(_checks_alone(protocol_file, checks, root, suites), settings, suites)
    return replace(prepare(home, root, protocol, settings), mode="verify", base=base)


def _checks_alone(protocol_file: Path | None, checks: Sequence[str], root: Path, suites: dict[str, str]) -> Protocol:
    """A protocol is read only if it is named, for the same reason."""
    if not protocol_file:
        commands = checks or list(suites.values())[:1]
        if not commands:
            raise InputError(f"No test command was found in {root}. Name one with --check.")
        return Protocol(targets=()).with_checks(commands)
    protocol = read_protocol(protocol_file, None, checks, root, suites)
    if not protocol.commands:
        raise InputError(f"No target in {protocol_file} has a check. Name one with --check.")
    left_out = (f"Target {number} has no check, so it was not verified." for number in protocol.unchecked)
    targets = tuple(target for target in protocol.targets if target.check)
    return protocol.model_copy(update={"targets": targets, "remarks": (*protocol.remarks, *left_out)})


async def verify(session: Session) -> Stop:
    base = session.job.base
    if isinstance(base, SavedBase):
        run = await session.open_run(partial(_as_saved, session.log.run, base), lambda _: base.rules)
    else:
        start = partial(as_committed, session.log.run, session.job.root, base)
        run = await session.open_run(start, partial(_rules, base))
    await run.checkpoints.adopt()
    if not run.state.work.changed:
        run.log.notice("Nothing has changed since the base.")
    if weakness := run.launcher.sandbox.weakness:
        run.log.notice(f"The checks run unconfined, because {weakness}.")
    if kept := _earlier_baseline(run.log):
        run.log.record(kept)
    return await run_loop(RunMoves(run))


def _earlier_baseline(log: RunLog) -> BaselineTaken | None:
    """The results of a recent `verify` for the same base and commands, if nothing failed in them.

    A failure may have come from the machine, and would hide a new one. A kept pass can only make a review stricter,
    and a review that refuses the change measures the base again.
    """
    state, store = log.state, log.store
    commands = set(state.protocol.commands_and_suite)
    rows = [row for row in store.runs_here() if row.workspace == state.workspace and row.run != log.run]
    for row in rows[:_RUNS_SEARCHED]:
        if row.is_live or state.clock.started_at - row.started_at > _KEPT_SECONDS:
            continue
        earlier = store.state(row.run)
        results = earlier.reviews.baseline or {}
        is_the_same = earlier.mode == "verify" and results.keys() == commands and earlier.work.start == state.work.start
        if is_the_same and all(result.passed and not result.failures for result in results.values()):
            return BaselineTaken(results=tuple(results.values()), reused_from=row.run)
    return None


def _rules(commit: str, root: Path) -> IgnoreRules:
    """A change cannot slip a conftest.py in by ignoring it."""
    rules = freeze_rules(root)
    harness = (path for path in newly_ignorable(root, commit) if file_kinds.kind_of(path, added=True))
    return rules.model_copy(update={"tracked": (*rules.tracked, *harness)})


def _as_saved(run: str, base: SavedBase, workspace: Workspace) -> Snapshot:
    """The workspace as the snapshot has it. Ignored files stay as they are now, as they do against a commit."""
    history = workspace.history
    present = workspace.snapshot()
    ours, theirs = history.blobs(present), base.history.blobs(base.snapshot)
    edits: dict[str, Blob | None] = dict.fromkeys(ours.keys() - theirs.keys())
    differing = {path: blob for path, blob in theirs.items() if blob != ours.get(path)}
    history.take_from(base.history, differing.values())
    return history.edited(run, present, edits | differing)
