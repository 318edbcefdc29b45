"""`signoff ci`: the command behind the GitHub Action and the pre-commit hook."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.config.home import Home
from signoff.ui.cli.options import Checks, Flags, Folder, with_flags
from signoff.ui.cli.runs import VERIFY_FLAGS, run_or_queue, run_with_progress

if TYPE_CHECKING:
    from signoff.supervisor.prepare import Job


@with_flags(VERIFY_FLAGS)
def ci(
    flags: Flags,
    protocol_file: Annotated[
        Path | None, typer.Argument(metavar="PROTOCOL", help="Take the checks from this file, as the base has it.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="The default is where the pull request or the push starts.")
    ] = None,
    check: Checks = None,
    folder: Folder = Path(),
) -> None:
    """Review a pull request or a push, as `verify` does. In GitHub Actions, also annotate it and write a summary."""
    from signoff.workflows.ci.github import is_github
    from signoff.workflows.ci.job import prepare_ci
    from signoff.workspace.workspace import usable_root

    def prepare() -> "Job":
        home = Home.find()
        return prepare_ci(home, usable_root(folder, home), base, protocol_file, check or [], flags)

    if is_github():
        raise typer.Exit(_review_on_github(prepare))
    run_or_queue(prepare(), as_json=False, verbose=False, quiet=False)


def _review_on_github(prepare: Callable[[], "Job"]) -> int:
    """Returns the exit code."""
    from signoff.config.bugs import is_expected
    from signoff.supervisor.reports import views
    from signoff.supervisor.reports.annotations import Annotation, annotations
    from signoff.supervisor.reports.files import job_summary
    from signoff.ui.cli import github_actions
    from signoff.ui.cli.console import console
    from signoff.ui.cli.errors import report_error
    from signoff.ui.cli.summary import print_summary
    from signoff.workspace.git import prefix_in_repository

    try:
        with github_actions.commands_stopped():
            job = prepare()
            log = run_with_progress(job, None, verbose=False, quiet=False)
            assert log.state.ended
            status = log.state.ended.status
            print_summary(console(), log.store, log.run, status, log.state)
    except Exception as error:  # noqa: BLE001 - its words, too, may hold a name from the change
        with github_actions.commands_stopped():
            code = report_error(error)
        why = str(error) if is_expected(error) else "Signoff met a bug of its own. The step's log has more."
        github_actions.annotate([Annotation("error", "not checked", why)])
        github_actions.set_status("failed")
        return code
    prefix = prefix_in_repository(job.root)
    github_actions.annotate(annotations(log.state, log.store.history(log.store.find(log.run))), prefix)
    github_actions.add_to_summary(job_summary(status, log.state))
    github_actions.set_status(status)
    return views.EXIT_CODES[status]
