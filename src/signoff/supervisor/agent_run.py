"""The ordinary run: an agent, the checks and a judge."""

from functools import partial

from signoff.checks.ignored_changes import IgnoredFiles, install_commands
from signoff.checks.pipeline import ExtraStage
from signoff.checks.together import meanwhile
from signoff.core.decide import next_phase
from signoff.core.endings import Stop
from signoff.core.events import Launched, Recalled
from signoff.core.memory import most_relevant
from signoff.core.text import some
from signoff.providers.engines.base import Engine
from signoff.providers.engines.locate import choose
from signoff.providers.judges import judge_with_retries
from signoff.providers.models.base import Model
from signoff.store import memory
from signoff.supervisor.agent import Agent
from signoff.supervisor.base_merge import merge_the_branch_in
from signoff.supervisor.branches import start_from_the_commit
from signoff.supervisor.followup import refuse_unsigned_earlier_work, take_earlier_work
from signoff.supervisor.loop import run_loop
from signoff.supervisor.model_events import record_model_event
from signoff.supervisor.moves import RunMoves
from signoff.supervisor.run import Run
from signoff.supervisor.session import Session
from signoff.workspace.restore import folders_above


async def open_for_an_agent(session: Session) -> Run:
    choose(session.job.settings, session.job.home)  # a missing engine fails before the first, slow snapshot
    job = session.job
    if job.branch:
        run = await session.open_run(partial(start_from_the_commit, session.log.run, job.root, job.branch))
    else:
        refuse_unsigned_earlier_work(session.log.store, session.log.run)
        run = await session.open_run()
    take_earlier_work(run)
    merge_the_branch_in(run)
    return run


async def run_agent(session: Session, run: Run, *extra_stages: ExtraStage) -> Stop:
    _recall_lessons(run)
    agent = Agent(run.log, run.settings, run.launcher, run.checkpoints)
    session.processes.push_async_callback(agent.close)
    moves = RunMoves(run, agent, extra_stages)
    async with meanwhile(moves.take_baseline()) as baseline:
        engine = await agent.engine(next_phase(run.state))
        await baseline
    if model := _announce(session, run, agent, engine):
        moves.judge_with(model)
    stop = await run_loop(moves)
    await agent.close()
    if stop.status == "done" and run.folder:
        _name_what_stays_behind(session, run, moves.ignored_files)
    return stop


def _name_what_stays_behind(session: Session, run: Run, ignored_files: IgnoredFiles) -> None:
    """Tell the user which changes were not merged. It never awaits, so no cancellation can come after the merge."""
    changes = ignored_files.changes()
    for command in install_commands(ignored_files, changes.installed):
        run.log.notice(f"The agent installed dependencies in its copy. To have them in your folder: {command}")
    paths = [*changes.small, *changes.other]
    session.left_behind = paths
    if paths:
        tops = {*run.workspace.scan.ignored_folders}
        shown = {next((f"{top}/" for top in folders_above(path) if top in tops), path) for path in paths}
        run.log.notice(
            f"The run's changes to ignored or very large files are not in your folder: {some(sorted(shown))}. "
            f"`signoff apply {run.log.run} --path NAME` brings a new one over."
        )


def _recall_lessons(run: Run) -> None:
    state = run.state
    known = [] if state.conversation.launch else memory.recall(run.log.store, state.workspace)
    if lessons := most_relevant(known, state.protocol, state.limits.lessons):
        run.log.record(Recalled(lessons=tuple(lessons)))


def _announce(session: Session, run: Run, agent: Agent, engine: Engine) -> Model | None:
    """Say who will get the user's code, and return the judge's model."""
    settings = run.settings
    sandbox = run.launcher.sandbox
    record = partial(record_model_event, run.log)
    model = None
    if settings.judge:
        model = judge_with_retries(settings, session.job.judge_key, run.launcher, engine.model, record, run.state)
        session.processes.push_async_callback(model.close)
    described = f"{engine.name} {engine.version}".strip()
    if engine.route:
        described += f", over {engine.route}"
    record(
        Launched(
            engine=described,
            model=engine.model or "the default model",
            backup=settings.model_backup,
            judge=model.name if model else None,
            sandbox=sandbox.name if sandbox.confines else "none",
            research=settings.research,
        )
    )
    agent.announce_system()
    if notice := engine.weaker_protection:
        if settings.hidden or settings.examine:
            notice += " An agent that looks for the hidden tests can read them."
        run.log.notice(notice)
    elif (settings.hidden or settings.examine) and not sandbox.mounts:
        run.log.notice(f"{sandbox.why_no_mounts}, so an agent that looks can find traces of the hidden tests.")
    return model
