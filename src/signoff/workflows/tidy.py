"""`signoff scan --fix`: the fixers as a run of their own, which so can be shown and undone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from signoff.checks.runners.suite import detect_suites
from signoff.config.home import Home
from signoff.config.layers import load_settings
from signoff.core.endings import Stop
from signoff.core.protocol.model import Protocol, Target, all_of
from signoff.supervisor.loop import run_loop
from signoff.supervisor.moves import RunMoves
from signoff.supervisor.prepare import Job, prepare
from signoff.supervisor.session import Session


def prepare_tidying(home: Home, root: Path, paths: Sequence[str], checks: Sequence[str]) -> Job:
    settings, warnings = load_settings(home, root, {})
    commands = checks or list(detect_suites(root).values())[:1]
    if not commands:
        warnings.append("No test command was found, so nothing checks the fixers' edits. Name one with --check.")
    protocol = Protocol(targets=(Target(text="The fixers make no check worse.", check=all_of(commands)),))
    return replace(prepare(home, root, protocol, settings, warnings), mode="fix", paths=paths)


async def tidy(session: Session) -> Stop:
    run = await session.open_run()
    return await run_loop(RunMoves(run, paths_to_tidy=session.job.paths))
