"""One protocol for several agents at once. The best that is done is adopted."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from signoff.config.addresses import judge_address
from signoff.config.settings import Settings
from signoff.config.settings.workflows import ModeSettings
from signoff.core import endings
from signoff.core.child_runs import ChildRun
from signoff.core.endings import Stop
from signoff.core.errors import InputError
from signoff.core.events import WorkersFinished
from signoff.supervisor.agent_run import run_agent
from signoff.supervisor.moves import RunMoves
from signoff.supervisor.run import Run
from signoff.supervisor.session import Session
from signoff.workflows.children import Children
from signoff.workflows.occam import with_occam


def check_entrants(settings: ModeSettings) -> None:
    if len(settings.entrants) < 2:
        raise InputError("A competition needs two or more entrants, each as --entrant ENGINE:MODEL.")


async def compete(session: Session) -> Stop:
    run = await session.open_run()
    child_runs = run.state.child_runs
    entrants = dict(_labelled(run.settings.entrants, run.settings))
    if not child_runs.workers_finished:
        await RunMoves(run).take_baseline()
        children = Children(session, run)
        best = next((child for child in child_runs.children.values() if child.merged), None) or await _race(
            run, children, entrants
        )
        run.checkpoints.note_users_edits()
        if not best.is_done:
            return endings.no_winner(run.state, best)
        if not best.merged and not children.adopt(best):
            return endings.winner_conflicts(best)
        turn = run.log.store.state(best.run).turn
        run.log.record(WorkersFinished(account=turn.words if turn else ""))
    # The workspace lacks what the winner installed in its copy, so the checks run once more, with that agent at hand.
    winner = next(child for child in child_runs.children.values() if child.merged)
    run = session.run_with(run.settings.model_copy(update=entrants[winner.label]), run.workspace, run.checkpoints)
    stop = await run_agent(session, run)
    return await with_occam(session, run, stop.with_remark(f"The work of {winner.label} was adopted."))


def _labelled(entrants: Sequence[str], settings: Settings) -> Iterator[tuple[str, dict[str, Any]]]:
    """A backup model would compete under another's name."""
    seen = Counter[str]()
    engines = [entrant.partition(":")[0] for entrant in entrants]
    for entrant in entrants:
        seen[entrant] += 1
        engine, _, model = entrant.partition(":")
        own = {
            "engine": engine,
            "model": model or (settings.model if settings.provider_url or settings.wire == "stateful" else None),
            "model_backup": None,
        }
        if len(set(engines)) > 1 and settings.judge_model and not _judge_is_placed(settings):
            own["judge_engine"] = settings.engine or engines[0]  # a model's name means nothing to another vendor
        label = entrant if seen[entrant] == 1 else f"{entrant} ({seen[entrant]})"
        yield label, own


def _judge_is_placed(settings: Settings) -> bool:
    return bool(settings.judge_engine or settings.provider_url or judge_address(settings))


async def _race(run: Run, children: Children, entrants: dict[str, dict[str, Any]]) -> ChildRun:
    places = asyncio.Semaphore(run.settings.max_parallel)
    protocol = run.state.protocol.model_copy(update={"out_of_reach": ""})

    async def enter(label: str) -> ChildRun:
        async with places:
            return await children.run_child(label, protocol.targets[0].text, protocol, entrants[label])

    return min(await asyncio.gather(*map(enter, entrants)), key=lambda child: child.rank)
