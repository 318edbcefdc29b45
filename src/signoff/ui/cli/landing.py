"""The commands that bring a run's work into the user's folder, take it out again, commit it and propose it."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.core.text import some
from signoff.ui.cli.console import console, print_json, styled
from signoff.ui.cli.options import AsJson, Flags, Paths, RunId, with_flags
from signoff.ui.cli.records import find_run

if TYPE_CHECKING:
    from signoff.store.log import Store


def undo(
    run: RunId = None,
    to: Annotated[
        str, typer.Option("--to", "--turn", metavar="TURN", help="start, a turn's number, end, or a snapshot's id.")
    ] = "start",
    force: Annotated[bool, typer.Option("--force", help="Also revert files that you have edited since.")] = False,
    path: Paths = None,
) -> None:
    """Revert what a run changed. The undo can itself be undone."""
    from signoff.supervisor.actions.undo import undo

    store, row = find_run(run, but="verify")
    out = console()
    result = undo(store, row.run, to, force=force, globs=path or ())
    reports = {
        "Restored: {}.": result.restored,
        "Removed: {}.": result.removed,
        "Left alone, since no snapshot holds what stands there: {}.": result.left,
        "Missing, and in no snapshot: {}. If the agent moved them, they may be among the removed files.": result.gone,
    }
    for template, paths in reports.items():
        if paths:
            out.print(styled(template.format(some(paths, 20))))
    _warn_of_a_part(store, row.run)
    how_to_revert = f"To take this back: signoff undo {row.run} --to {result.before.id[:10]}"
    out.print(styled((how_to_revert if result.restored or result.removed else "There was nothing to restore.", "dim")))


def apply(
    run: RunId = None,
    path: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Only these files, and ignored ones too. Repeatable.")
    ] = None,
) -> None:
    """Merge work into your folder: that of a run that was not signed off, a swarm's worker or an Occam pass."""
    from signoff.supervisor.actions.apply import apply

    store, row = find_run(run, but="verify")
    out = console()
    taken = apply(store, row.run, path or ())
    reports = {
        "Applied: {}.": taken.paths,
        "Brought over, though git ignores them and no undo removes them: {}.": taken.ignored,
        "Left as they are, since your own ignored files are never overwritten: {}.": taken.in_the_way,
    }
    for template, paths in reports.items():
        if paths:
            out.print(styled(template.format(some(paths, 20))))
    if not any(reports.values()):
        out.print("No file that the folder lacks matches." if path else "The workspace already has that change.")
    if taken.paths and row.status != "done":
        out.print(styled((f"This work was not signed off. `signoff show {row.run}` says why.", "yellow")))
    if taken.paths:
        _warn_of_a_part(store, taken.owner)
        out.print(styled((f"To take this back: signoff undo {taken.owner} --to {taken.before.id[:10]}", "dim")))


def _warn_of_a_part(store: "Store", run: str) -> None:
    from signoff.supervisor.reports.views import verify_command

    state = store.state(run)
    if not state.holds_a_part:
        return
    out = console()
    if store.find(run).status == "done":
        out.print(styled(("The sign-off was for the whole change, and not for this part of it.", "yellow")))
    out.print(styled(("To check what is left: ", "dim"), verify_command(state)), soft_wrap=True)


def commit(
    run: RunId = None,
    message: Annotated[
        str | None, typer.Option("--message", "-m", metavar="TEXT", help="In place of the message that Signoff writes.")
    ] = None,
) -> None:
    """Commit a run's files and no others, with your own identity, hooks and signing."""
    from signoff.supervisor.actions.commit import commit

    store, row = find_run(run, but="verify")
    made = commit(store, row, message)
    out = console()
    out.print(styled(f"Committed as {made.id[:10]}: {some(made.paths, 20)}."))
    if row.status != "done":
        out.print(styled((f"This work was not signed off. `signoff show {row.run}` says why.", "yellow")))
    if made.caveat:
        out.print(styled((made.caveat, "yellow")))


@with_flags({"Options": {"api_url": "URL"}})
def pr(
    flags: Flags,
    run: RunId = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="BRANCH", help="Where it should go. The default is your branch, if the server has it."),
    ] = None,
    with_unpushed: Annotated[
        bool, typer.Option("--with-unpushed", help="Also push your own commits and edits that the work is built on.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Push a run's work to a branch, and open a pull request with the evidence. With no GH_TOKEN, print its text."""
    from signoff.workflows.pull_request import propose

    store, row = find_run(run, but="verify")
    remarks = console(stderr=True)

    def warn(text: str) -> None:
        remarks.print(styled((text, "yellow")), soft_wrap=True)

    proposal = propose(store, row, flags, base=base, with_unpushed=with_unpushed, tell=warn)
    if as_json:
        print_json(asdict(proposal))
    elif proposal.url:
        verbs = {"opened": "Opened", "updated": "Added to", "unchanged": "Nothing is new for"}
        console().print(styled(f"{verbs[proposal.outcome]} {proposal.url}"), soft_wrap=True)
    else:
        console().print(styled(f"{proposal.title}\n\n{proposal.body}"), soft_wrap=True)
    if row.status != "done":
        warn(f"This work was not signed off. `signoff show {row.run}` says why.")
    if proposal.caveat:
        warn(proposal.caveat)
    if proposal.why_not_sent:
        warn(f"Nothing was pushed. {proposal.why_not_sent}")
    if proposal.push_command:
        remarks.print(styled(("To push it yourself: ", "dim"), proposal.push_command), soft_wrap=True)
