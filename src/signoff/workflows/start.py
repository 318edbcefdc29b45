"""Carries out a job in its mode, in a process of its own."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from signoff.core import events
from signoff.core.decide import out_of_reach
from signoff.core.endings import Stop
from signoff.store.log import Listener, RunLog
from signoff.supervisor.agent_run import open_for_an_agent, run_agent
from signoff.supervisor.branches import commit_to_the_branch
from signoff.supervisor.lifecycle import CancelToken, Mode, run_job
from signoff.supervisor.prepare import Job
from signoff.supervisor.session import Session
from signoff.workflows.clone import clone
from signoff.workflows.compete import compete
from signoff.workflows.evolve import evolve
from signoff.workflows.occam import with_occam
from signoff.workflows.swarm import swarm
from signoff.workflows.tidy import tidy
from signoff.workflows.verify import verify

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


async def _one_agent(session: Session) -> Stop:
    run = await open_for_an_agent(session)
    stop = await with_occam(session, run, await run_agent(session, run))
    return commit_to_the_branch(run.log, session.job.root, stop)


_MODES: dict[events.Mode, Mode] = {
    "run": _one_agent,
    "deliver": _one_agent,
    "clone": clone,
    "evolve": evolve,
    "swarm": swarm,
    "compete": compete,
    "verify": verify,
    "fix": tidy,
}


async def supervise(job: Job, log: RunLog, *listeners: Listener, cancel_token: CancelToken | None = None) -> None:
    async def work(session: Session) -> Stop:
        return (log.state.has_agent and out_of_reach(log.state)) or await _MODES[job.mode](session)

    log.listeners += listeners
    with _cancelled_by_signals(cancel_token := cancel_token or CancelToken()):
        await run_job(job, log, work, cancel_token)
        await asyncio.sleep(0)  # for a signal that has only just come


@contextmanager
def _cancelled_by_signals(cancel_token: CancelToken) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    # A signal that is ignored, as under nohup, stays so.
    wanted = [n for n in _STOP_SIGNALS if signal.getsignal(n) != signal.SIG_IGN or n == signal.SIGINT]
    before = {
        number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(cancel_token.cancel)) for number in wanted
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
