"""The loop. Nothing else starts an agent's turn."""

from collections.abc import Awaitable, Callable, Sequence
from typing import assert_never

from signoff.checks.base import Check
from signoff.checks.judge.judge import Judge
from signoff.core.decide import Apply, Go, Review, Stop, decide
from signoff.core.events import PlanReviewed
from signoff.core.findings import Finding
from signoff.core.ruling import rule_on
from signoff.supervisor.agent import Agent
from signoff.supervisor.run import Run


async def run_loop(
    run: Run, agent: Agent, ready: Callable[[], Awaitable[Sequence[Check]]], judge: Judge | None
) -> Stop:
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
                run.log.record(rule_on(run.state, findings))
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
