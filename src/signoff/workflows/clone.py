"""A run on a git URL. Whichever machine takes it clones the repository, and a result that is done goes to a branch."""

import asyncio
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from signoff.config.home import Home
from signoff.core.endings import Stop
from signoff.core.errors import InputError
from signoff.core.events import Cloned, Published
from signoff.core.origin import Remote
from signoff.core.text import harmless, one_line
from signoff.store import heartbeat
from signoff.store.log import RunLog, new_id
from signoff.supervisor.agent_run import open_for_an_agent, run_agent
from signoff.supervisor.prepare import Job, on_a_clone
from signoff.supervisor.session import Session
from signoff.workspace.git import GitError
from signoff.workspace.repository import OUR_NAME, Repository
from signoff.workspace.workspace import Workspace

_URL = re.compile(r"(?:https?|ssh|git|file)://\S|\w[\w.-]*@\w[\w.-]*:\S")


def is_url(place: str) -> bool:
    return bool(_URL.match(place))


def prepare_clone(home: Home, place: str, prepare: Callable[[Path], Job]) -> Job:
    """The job for a git URL. A temporary clone gives the protocol and the settings, and fixes the commit."""
    url, _, branch = place.partition("#")
    if re.match(r"https?://[^/]*@|\w+://[^/]*:[^/]*@", url):
        raise InputError(
            "A git URL is logged, so it may hold no password or token. Give those to git's credential helper."
        )
    with TemporaryDirectory() as scratch:
        repository = Repository(Path(scratch).resolve() / "clone")
        options = [f"--branch={branch}"] if branch else []
        try:
            repository.clone(url, "--depth=1", *options)
            remote = Remote(url=url, commit=repository.git("rev-parse", "--verify", "HEAD"))
        except GitError as error:
            raise InputError(f"{place} cannot be cloned, or has no commit. {error}") from None
        try:
            return on_a_clone(prepare(repository.root), remote, new_id())
        except InputError as error:
            raise InputError(str(error).replace(str(repository.root), url)) from None


async def clone(session: Session) -> Stop:
    job, log = session.job, session.log
    if log.state.cloned_on != log.store.machine or not job.root.is_dir():
        await asyncio.to_thread(_lay_out, job, log)
        log.record(Cloned(machine=log.store.machine))
    stop = await run_agent(session, await open_for_an_agent(session))
    if stop.status != "done" or not log.state.work.changed:
        return stop
    branch = await asyncio.to_thread(_push, job, log)
    log.record(Published(form="branch", where=branch))
    return stop.with_remark(f"It is pushed as {branch}.")


def _lay_out(job: Job, log: RunLog) -> None:
    assert job.remote
    repository = Repository(job.root)
    state = log.state
    heartbeat.forget(job.home, log.run)
    repository.clone(job.remote.url, "--no-checkout")
    repository.git("checkout", "-q", "--detach", job.remote.commit)
    if state.work.checkpoints:
        history = log.store.history(log.store.find(log.run))
        Workspace(job.home, job.root, log.run, state.work.rules, history).reset(state.work.latest)


def _push(job: Job, log: RunLog) -> str:
    """Every machine makes the same commit, so a worker that wakes late and pushes again changes nothing."""
    assert job.remote
    repository = Repository(job.root)
    state = log.state
    branch = f"signoff/{log.run}"
    message = f"{one_line(harmless(state.protocol.targets[0].text), 72)}\n\nSignoff-Run: {log.run}\n"
    history = log.store.history(log.store.find(log.run))
    change = (state.work.start, state.work.latest)
    commit = repository.commit(history, change, job.remote.commit, message, state.clock.started_at, OUR_NAME)
    repository.push(job.remote.url, commit, branch)
    return branch
