"""The loop. Nothing else starts an agent's turn."""

from collections.abc import Awaitable, Callable, Sequence
from typing import assert_never

from signoff.agent import Agent
from signoff.checks.base import Check
from signoff.checks.judge import Judge
from signoff.core.decide import Apply, Go, Review, Stop, decide
from signoff.core.events import PlanReviewed
from signoff.core.findings import Finding
from signoff.core.guard import weigh
from signoff.run.context import Run


async def drive(run: Run, agent: Agent, ready: Callable[[], Awaitable[Sequence[Check]]], judge: Judge | None) -> Stop:
    """`ready` gives the checks for the tree that the work is compared with."""
    checks = await ready()
    while True:
        match move := decide(run.state):
            case Go():
                await agent.take_turn(move)
                await run.checkpoints.save()
            case Review(phase="plan"):
                run.log.record(PlanReviewed(critique=await judge.criticise_plan() if judge else ""))
            case Review():
                findings: list[Finding] = []
                for check in checks:
                    findings = run.state.numbered([*findings, *await check.examine(findings)])
                run.log.record(weigh(run.state, findings))
            case Apply():
                assert run.folder
                await agent.close()
                if stop := await run.folder.apply_work():
                    return stop
                checks = await ready()
            case Stop():
                return move
            case _:
                assert_never(move)
