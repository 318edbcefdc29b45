"""The commands that set an agent to work."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.config.home import Home
from signoff.ui.cli import queue
from signoff.ui.cli.options import (
    ACCESS,
    REVIEW,
    RUN_FLAGS,
    SWARM,
    AsJson,
    Checks,
    Detach,
    Flags,
    Folder,
    Goal,
    ProtocolFile,
    Quiet,
    RunId,
    Verbose,
    with_flags,
)
from signoff.ui.cli.records import find_run

if TYPE_CHECKING:
    from signoff.store.log import RunLog
    from signoff.supervisor.lifecycle import CancelToken
    from signoff.supervisor.prepare import Job

VERIFY_FLAGS = {"Review": {**REVIEW, "check_timeout": "TIME"}, "Sandbox": ACCESS}


@with_flags(RUN_FLAGS)
def run(
    flags: Flags,
    protocol_file: ProtocolFile = None,
    goal: Goal = None,
    check: Checks = None,
    place: Annotated[
        str,
        typer.Option(
            "-C", "--workspace", metavar="DIR", help="The project's folder, or a git URL[#BRANCH].", show_default=False
        ),
    ] = ".",
    branch: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Start from your last commit, and put the work on this new branch."),
    ] = None,
    detach: Detach = False,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Have an agent work until the protocol's targets hold."""
    from signoff.supervisor.branches import on_a_new_branch
    from signoff.supervisor.prepare import prepare_run, read_protocol
    from signoff.workflows.clone import is_url, prepare_clone
    from signoff.workspace.workspace import usable_root

    def prepare(root: Path) -> "Job":
        return prepare_run(home, root, read_protocol(protocol_file, goal, check or [], root), flags)

    home = Home.find()
    job = prepare_clone(home, place, prepare) if is_url(place) else prepare(usable_root(Path(place), home))
    if branch is not None:
        job = on_a_new_branch(job, branch)
    run_or_queue(job, detach=detach, as_json=as_json, verbose=verbose, quiet=quiet)


@with_flags({**RUN_FLAGS, "Swarm": SWARM})
def resume(
    flags: Flags,
    run: RunId = None,
    protocol_file: Annotated[
        Path | None, typer.Option("--protocol", metavar="FILE", help="Go on under this amended protocol.")
    ] = None,
    detach: Detach = False,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Continue a run that is not done. It keeps its settings and budgets, unless flags change them."""
    run_or_queue(*_stopped_job(run, flags, protocol_file), detach=detach, as_json=as_json, verbose=verbose, quiet=quiet)


@with_flags({**RUN_FLAGS, "Swarm": SWARM})
def approve(
    flags: Flags,
    run: RunId = None,
    detach: Detach = False,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Agree to what a run stopped for, such as a changed test or a suspicion, and continue it."""
    run_or_queue(*_stopped_job(run, flags), detach=detach, approve=True, as_json=as_json, verbose=verbose, quiet=quiet)


@with_flags(RUN_FLAGS)
def followup(
    flags: Flags,
    run: Annotated[str, typer.Argument(metavar="RUN", help="A finished run's id, or its start.")],
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="The new target.")],
    check: Checks = None,
    detach: Detach = False,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Start a new run from a finished one's work, with its settings, its targets, and one more."""
    from signoff.supervisor.followup import prepare_followup

    job = prepare_followup(*find_run(run), " ".join(text), check or [], flags)
    run_or_queue(job, detach=detach, as_json=as_json, verbose=verbose, quiet=quiet)


def _stopped_job(run: str | None, flags: Flags, protocol_file: Path | None = None) -> tuple["Job", str]:
    from signoff.supervisor.prepare import prepare_again

    store, row = find_run(run, but="verify")
    return prepare_again(store, row, flags, protocol_file), row.run


@with_flags(VERIFY_FLAGS)
def verify(
    flags: Flags,
    base: Annotated[str, typer.Option(metavar="REF", help="The branch or commit that the change starts from.")],
    protocol_file: Annotated[
        Path | None, typer.Argument(metavar="PROTOCOL", help="Take the checks from this file.")
    ] = None,
    check: Checks = None,
    folder: Folder = Path(),
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Review a change in your folder, with no agent and no model. The default check is the test suite."""
    from signoff.workflows.verify import prepare_verification
    from signoff.workspace.workspace import usable_root

    home = Home.find()
    job = prepare_verification(home, usable_root(folder, home), base, protocol_file, check or [], flags)
    run_or_queue(job, as_json=as_json, verbose=verbose, quiet=quiet)


def run_or_queue(
    job: "Job",
    resume: str | None = None,
    *,
    approve: bool = False,
    detach: bool = False,
    as_json: bool,
    verbose: bool,
    quiet: bool,
) -> None:
    """Run a job here and exit with its status or, with `detach`, put it into the queue."""
    from signoff.ui.cli.summary import exit_with_result

    if detach:
        queue.enqueue(job, resume, approve=approve, as_json=as_json)
        return
    log = run_with_progress(job, resume, approve=approve, verbose=verbose, quiet=quiet)
    assert log.state.ended
    exit_with_result(log.store, log.run, log.state.ended.status, log.state, as_json=as_json, quiet=quiet)


def run_with_progress(
    job: "Job",
    resume: str | None,
    cancel_token: "CancelToken | None" = None,
    *,
    approve: bool = False,
    verbose: bool,
    quiet: bool,
) -> "RunLog":
    """Run a job in this process, and show its progress on standard error."""
    from signoff.supervisor.lifecycle import opened
    from signoff.ui.cli.progress import ProgressDisplay
    from signoff.workflows.start import supervise

    progress = ProgressDisplay(verbose=verbose, quiet=quiet)
    with opened(job, resume, approve=approve) as log, progress.shown(log.run, log.state):
        asyncio.run(supervise(job, log, progress, cancel_token=cancel_token))
    return log
