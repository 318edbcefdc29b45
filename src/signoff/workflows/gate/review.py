"""Reviews a session's change as `verify` does, and records the verdict as a run."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import Timeout

from signoff.checks.runners.suite import detect_suites, is_read_by_detection
from signoff.config.files import remove_folder
from signoff.config.home import Home
from signoff.config.layers import WORKSPACE_FILE, load_settings
from signoff.core.errors import InputError
from signoff.core.journal import why_blocked
from signoff.core.protocol.model import Protocol, Target
from signoff.core.text import duration, escaped
from signoff.store.log import RunLog, RunRow, Store
from signoff.supervisor.actions.prune import prune
from signoff.supervisor.lifecycle import opened
from signoff.supervisor.prepare import Job, SavedBase, prepare, with_whole_suite
from signoff.workflows.gate import verdicts
from signoff.workflows.gate.messages import SILENCE, HookOutput, not_checked
from signoff.workflows.gate.records import GateRecord, GateRecords
from signoff.workflows.gate.snapshots import GateSnapshots
from signoff.workflows.start import supervise
from signoff.workflows.verify import WITHOUT_AN_AGENT

_TITLE = "Gate: "
_MOST_RUNS = 100
_ACTIVE_SECONDS = 3600


def review(home: Home, record: GateRecord, last_words: str) -> HookOutput:
    if record.refusals and record.verdict_on == record.seen and why_blocked(last_words):
        record.refusals = 0
        return verdicts.handed_over(record.verdict_run, Store(home).state(record.verdict_run))
    root = Path(record.root)
    snapshots = GateSnapshots(home, root)
    job = _job(home, record, snapshots.base(record))
    if not job:
        snapshots.take_base(record)
        why = f"No test command was found in {escaped(str(root))}. Name one as `suite` in {WORKSPACE_FILE}."
        return not_checked(why) if record.is_news(why) else SILENCE
    deadline = time.monotonic() + job.settings.gate_time
    try:
        with snapshots.lock("review").acquire(timeout=job.settings.gate_time):
            _clear_old_reviews(Store(home), root)
            log = _verify(job, max(deadline - time.monotonic(), 0.001))
    except Timeout:
        return not_checked(f"The review of another session took all of {duration(job.settings.gate_time)}.")
    assert log.state.ended
    if log.state.ended.status == "done":
        _move_base(snapshots, record, log.state.work.latest.tree)
        return verdicts.passed(log)
    return verdicts.not_passed(log, record, job.settings, has_company=_has_company(home, record))


def _job(home: Home, record: GateRecord, base: SavedBase) -> Job | None:
    """As in `verify`, the change does not choose how it is examined. Returns None for a project with no tests."""
    root = Path(record.root)
    blobs = base.history.blobs(base.snapshot).items()
    with TemporaryDirectory() as original:
        base.history.write_files({path: blob for path, blob in blobs if is_read_by_detection(path)}, Path(original))
        suites = detect_suites(root, Path(original)) or detect_suites(root)
    settings, _ = load_settings(home, None, {**record.settings, **WITHOUT_AN_AGENT, "keep_green": False})
    command = settings.suite or next(iter(suites.values()), None)
    if not command:
        return None
    changes = {
        "tests_may_change": (*settings.tests_may_change, *record.tests_may_change),
        "mutation_time": settings.mutation_time or 0,  # a person is waiting, and the faults refuse nothing
    }
    target = Target(text=f"{_TITLE}`{command}` has no new failure.", check=command, may_fail_as_before=True)
    protocol = with_whole_suite(Protocol(targets=(target,)), settings, suites)
    return replace(prepare(home, root, protocol, settings.model_copy(update=changes)), mode="verify", base=base)


def _verify(job: Job, seconds: float) -> RunLog:
    job = replace(job, settings=job.settings.model_copy(update={"max_time": seconds}))
    with opened(job) as log:
        asyncio.run(supervise(job, log))
    return log


def _move_base(snapshots: GateSnapshots, record: GateRecord, passed: str) -> None:
    """What was written during the review, as by an agent's background job, has not passed, and keeps the base open."""
    if not record.is_up_to_date():
        snapshots.read_files(record)
    if record.seen == passed:
        snapshots.take_base(record)


def _has_company(home: Home, record: GateRecord) -> bool:
    """Whether another session has lately been at work in the same folder."""
    records = GateRecords(home)
    others = (one for one in records.all() if one.root == record.root and one.name != record.name)
    return any(one.is_open and records.idle_seconds(one) < _ACTIVE_SECONDS for one in others)


def _clear_old_reviews(store: Store, root: Path) -> None:
    """Delete the oldest, and the copy of any that an interrupt has killed."""

    def is_the_gates(row: RunRow) -> bool:
        return store.state(row.run).protocol.targets[0].may_fail_as_before

    rows = [row for row in store.runs_here() if row.workspace == str(root) and row.title.startswith(_TITLE)]
    for row in rows:
        leftovers = [folder for folder in (store.home.fork(row.run), store.home.scratch(row.run)) if folder.exists()]
        if leftovers and not row.is_live and is_the_gates(row):
            for folder in leftovers:
                remove_folder(folder)
    if len(rows) >= _MOST_RUNS:  # half go at once, since deleting even one means packing the snapshots again
        with suppress(InputError):  # another run is using the snapshots, and a later review will do it
            prune(store, list(filter(is_the_gates, rows[_MOST_RUNS // 2 :])))
