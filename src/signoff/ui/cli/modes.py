"""The commands that put several runs to work."""

import asyncio
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.config.files import write_text
from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.core.text import digest, one_line, some
from signoff.ui.cli.console import console, print_json, styled
from signoff.ui.cli.options import (
    AGENT,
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
    Verbose,
    with_flags,
)
from signoff.ui.cli.runs import run_or_queue

if TYPE_CHECKING:
    from signoff.core.plan import Task
    from signoff.supervisor.prepare import Job

PlanFile = Annotated[Path | None, typer.Option("--plan", metavar="FILE", help="A task graph, in place of a planner.")]


@with_flags({"Swarm": SWARM, **RUN_FLAGS})
def swarm(
    flags: Flags,
    protocol_file: ProtocolFile = None,
    goal: Goal = None,
    check: Checks = None,
    plan: PlanFile = None,
    folder: Folder = Path(),
    detach: Detach = False,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Have a planner split the work into tasks, and workers do them side by side."""
    job = _swarm_job(flags, protocol_file, goal, check or [], plan, folder)
    run_or_queue(job, detach=detach, as_json=as_json, verbose=verbose, quiet=quiet)


@with_flags({"Planner": {**AGENT, "planner_model": "MODEL", "research": ""}})
def plan(
    flags: Flags,
    protocol_file: ProtocolFile = None,
    goal: Goal = None,
    check: Checks = None,
    plan: PlanFile = None,
    folder: Folder = Path(),
    as_json: AsJson = False,
) -> None:
    """Print the task graph that a swarm would follow. With --json, `swarm --plan` takes it."""
    from signoff.workflows.planner import read_plan
    from signoff.workspace.workspace import usable_root

    if plan:
        tasks = read_plan(plan, usable_root(folder, Home.find()))
    else:
        tasks = asyncio.run(_ask_the_planner(_swarm_job(flags, protocol_file, goal, check or [], None, folder)))
    out = console()
    if as_json:
        return print_json([task.model_dump(exclude_none=True) for task in tasks])
    for task in tasks:
        out.print(styled((f"{task.id}: {one_line(task.title, 200)}", "bold"), (f" ({task.risk_level} risk)", "dim")))
        rows = {
            "after": some(task.depends_on, 100),
            "files": some(task.files, 100),
            "check": task.check,
            "brief": task.brief,
        }
        for name, text in rows.items():
            if text:
                out.print(styled((f"  {name}  ", "dim"), one_line(text, 2000)), soft_wrap=True)
    return None


async def _ask_the_planner(job: "Job") -> tuple["Task", ...]:
    from signoff.supervisor.one_off import forget, one_off_launcher
    from signoff.workflows.planner import make_plan

    with one_off_launcher(job.home, job.root, job.settings) as launcher:
        return await make_plan(launcher, job.settings, job.protocol, forget)


def _swarm_job(
    flags: Flags, protocol_file: Path | None, goal: str | None, checks: list[str], plan: Path | None, folder: Path
) -> "Job":
    from signoff.supervisor.prepare import PROTOCOL_FILE, prepare_run, read_protocol
    from signoff.workflows.planner import read_plan
    from signoff.workflows.swarm import protocol_of
    from signoff.workspace.workspace import usable_root

    home = Home.find()
    root = usable_root(folder, home)
    tasks = read_plan(plan, root) if plan else ()
    if tasks and not protocol_file and goal is None:
        found = read_protocol(None, None, [], root) if (root / PROTOCOL_FILE).exists() else None
        protocol = protocol_of(tasks, found).with_checks(checks)
    else:
        protocol = read_protocol(protocol_file, goal, checks, root)
    return replace(prepare_run(home, root, protocol, flags), mode="swarm", tasks=tasks)


@with_flags({"Competition": {"max_parallel": "N"}, **RUN_FLAGS})
def compete(
    flags: Flags,
    protocol_file: ProtocolFile = None,
    entrant: Annotated[list[str] | None, typer.Option(metavar="ENGINE:MODEL", help="Give two or more.")] = None,
    goal: Goal = None,
    check: Checks = None,
    folder: Folder = Path(),
    detach: Detach = False,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Give one protocol to several agents at once, and adopt the best that is done."""
    from signoff.supervisor.prepare import prepare_run, read_protocol
    from signoff.workflows.compete import check_entrants
    from signoff.workspace.workspace import usable_root

    home = Home.find()
    root = usable_root(folder, home)
    job = prepare_run(home, root, read_protocol(protocol_file, goal, check or [], root), {**flags, "entrants": entrant})
    check_entrants(job.settings)
    run_or_queue(replace(job, mode="compete"), detach=detach, as_json=as_json, verbose=verbose, quiet=quiet)


@with_flags({"Evolution": {"task_suite": "FILE"}, **RUN_FLAGS})
def evolve(
    flags: Flags,
    goal: Annotated[str | None, typer.Argument(metavar="GOAL", help="What should change, in plain words.")] = None,
    restriction: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="One more restriction. Repeatable.")
    ] = None,
    check: Checks = None,
    draft: Annotated[bool, typer.Option("--draft", help="Only write meta_protocol.md, for review.")] = False,
    protocol_file: Annotated[
        Path | None, typer.Option("--protocol", metavar="FILE", help="A reviewed protocol, in place of a goal.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Start without asking.")] = False,
    folder: Annotated[
        Path | None, typer.Option("-C", "--workspace", metavar="DIR", help="The default is Signoff's own source.")
    ] = None,
    detach: Detach = False,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Have an agent change Signoff's own source, or another project's, without breaking a passing test."""
    from signoff.supervisor.prepare import read_protocol
    from signoff.workflows import evolve
    from signoff.workspace.workspace import usable_root

    if (goal is None) == (protocol_file is None) or (protocol_file and (restriction or draft)):
        raise InputError("Give a goal, or else --protocol FILE. --restriction and --draft go with a goal.")
    home, out = Home.find(), console(stderr=True)
    root = usable_root(folder or evolve.own_source(), home)
    if goal is not None:
        text = asyncio.run(evolve.draft_protocol(home, root, flags, goal, restriction or []))
        protocol_file = home.state / "drafts" / digest(text)[:8] / evolve.META_PROTOCOL
        protocol_file.parent.mkdir(parents=True, exist_ok=True)
        write_text(protocol_file, text)
        out.print(styled(text, (f"\nThis protocol, for {root}, is in {protocol_file}", "bold")), soft_wrap=True)
        if draft:
            out.print(
                styled(
                    f"To start: {shlex.join(['signoff', 'evolve', '-C', str(root), '--protocol', str(protocol_file)])}"
                ),
                soft_wrap=True,
            )
            return print(protocol_file)
        must_ask = not yes and sys.stdin.isatty()
        if must_ask and not typer.confirm("Edit that file if you like. Start?", default=True, err=True):
            return None
    job = evolve.prepare_evolution(home, root, read_protocol(protocol_file, None, check or [], root), flags)
    return run_or_queue(job, detach=detach, as_json=as_json, verbose=verbose, quiet=quiet)
