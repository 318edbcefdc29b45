"""The commands that speak to a run, and that show what runs have taught."""

import os
from pathlib import Path
from typing import Annotated

import typer

from signoff.core.errors import SignoffError
from signoff.core.text import count
from signoff.ui.cli.console import console, print_json, styled
from signoff.ui.cli.options import AsJson, Folder, RunId
from signoff.ui.cli.records import find_run, open_store


def say(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or its start.")],
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="What the agent and the judge should know.")],
) -> None:
    """Tell the agent something in mid-turn. The judge sees it at its next verdict."""
    from signoff.supervisor.actions import steering

    store, row = find_run(run)
    if steering.say(store, row, " ".join(words)):
        console().print("Sent. The agent reads it when its current step ends.")
    elif store.find(row.run).is_live:
        console().print("Kept. The run will take it when it can.")
    else:
        console().print(f"Kept. The agent gets it after: signoff resume {row.run}")


def cancel(run: RunId = None) -> None:
    """Stop a run, and all that it has started. Its work is kept, and it can be resumed."""
    from signoff.supervisor.actions import steering

    store, row = find_run(run)
    status = steering.cancel(store, row)
    if status == "running":
        raise SignoffError(f"Run {row.run} has been asked to stop, but has not done so yet. Is its process suspended?")
    stopped = status == "cancelled" and row.status != status
    console().print(f"Cancelled run {row.run}." if stopped else f"Run {row.run} had already ended: {status}.")


def memory(
    folder: Folder = Path(),
    forget: Annotated[bool, typer.Option("--forget", help="Delete them all.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the lessons that runs in this project have left for later ones."""
    from signoff.store import memory

    store, project, out = open_store(), os.path.realpath(os.path.expanduser(folder)), console()
    lessons = memory.recall(store, project)
    if forget:
        memory.forget(store, project)
    if as_json:
        print_json([lesson.model_dump() for lesson in lessons])
    elif forget or not lessons:
        out.print(styled(f"Forgot {count(len(lessons), 'lesson')}." if forget else f"No lessons yet in {project}."))
    else:
        for lesson in lessons:
            mark = ("worked  ", "green") if lesson.worked else ("failed  ", "red")
            out.print(styled(mark, (lesson.goal, "bold"), f"\n        {lesson.text}"), soft_wrap=True)
