"""Starts the app's server, and ends it with all of its children."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import gettempdir
from urllib.parse import urlsplit

from signoff.core.errors import InputError, SignoffError
from signoff.core.text import duration
from signoff.tools.visual.plan import Plan
from signoff.tools.visual.settings import PORT
from signoff.workspace.sandbox.loopback import listen
from signoff.workspace.sandbox.policy import Policy
from signoff.workspace.sandbox.process import DEVNULL, STDOUT, ChildProcess, Output, Sandbox
from signoff.workspace.sandbox.shell import in_shell


class ServerError(SignoffError):
    """The app is at fault, and not the user's input."""


@asynccontextmanager
async def serving(plan: Plan) -> AsyncIterator[str]:
    """Gives the app's address, once it answers."""
    if not plan.server:
        yield plan.url
        return
    url = plan.url.replace(PORT, str(_free_port()))
    parts = urlsplit(url)
    host = parts.hostname or ""
    port = parts.port or (443 if parts.scheme == "https" else 80)
    if await _is_listening(host, port):
        raise InputError(
            f"Something already listens on {host}:{port}, so the server was not started. Stop it, "
            f"or use it with --url, or write {PORT} in the port's place."
        )
    child = await _start(plan.server.replace(PORT, str(port)), plan.root, port)
    output = Output(4_000)
    draining = asyncio.create_task(output.drain(child.stdout))
    try:
        if not (problem := await _await_listening(child, host, port, plan.server_timeout)):
            yield url
            problem = _ending(child)  # then it may have been another program that answered
    finally:
        await child.stop()
        await asyncio.wait([draining], timeout=1)
    if problem:
        if said := output.text.strip()[-400:]:
            problem += f", and said: {said}"
        raise ServerError(f"the server {problem}")


async def _start(command: str, root: Path, port: int) -> ChildProcess:
    """Start the app's server. It has the access that this command has. Its reaper ends it even if we are killed."""
    policy = Policy(root, Path(gettempdir()))
    env = {**os.environ, "PORT": str(port), "BROWSER": "none"}
    return await Sandbox(wanted=False).spawn(in_shell(command), policy, env, stdin=DEVNULL, stderr=STDOUT)


async def _await_listening(child: ChildProcess, host: str, port: int, patience: float) -> str | None:
    """Wait until the server listens. Returns what went wrong, if anything did."""
    with suppress(TimeoutError):
        async with asyncio.timeout(patience):
            while not _ending(child) and not await _is_listening(host, port):  # noqa: ASYNC110 - there is no event
                await asyncio.sleep(0.05)
            return _ending(child)
    return f"did not listen on {host}:{port} within {duration(patience)}"


def _ending(child: ChildProcess) -> str | None:
    code = child.process.returncode
    return None if code is None else f"ended early, with exit code {code}"


async def _is_listening(host: str, port: int) -> bool:
    try:
        _, writer = await asyncio.wait_for(asyncio.open_connection(host, port), 5)
    except (OSError, UnicodeError):
        return False
    writer.close()
    return True


def _free_port() -> int:
    with listen(0) as listener:
        return int(listener.getsockname()[1])
