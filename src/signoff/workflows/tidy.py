"""`signoff scan --fix`: the fixers as a run of their own, which so can be shown and undone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from signoff.checks.fixers import Fixers
from signoff.checks.runners.suite import detect_suites
from signoff.checks.stages.commands import Commands
from signoff.checks.tester import Tester
from signoff.config.home import Home
from signoff.config.layers import load_settings
from signoff.core.decide import Stop
from signoff.core.events import Reviewed
from signoff.core.findings import TargetStatus
from signoff.core.protocol.model import Protocol, Target, all_of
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
    tester = Tester(run)
    commands = Commands(run, tester)
    await commands.take_baseline()
    held, what = await Fixers(run, tester, commands).tidy(session.job.paths)
    targets = tuple(
        TargetStatus(text=target.text, state="passing" if held else "unmet", evidence=what)
        for target in run.state.protocol.targets
        if target.check
    )
    run.log.record(Reviewed(targets=targets, findings=(), claimed=True, objections=() if held else (what,)))
    if held and run.folder and (stop := await run.folder.apply_work()):
        return stop
    if held and run.folder and not run.state.folder.merged:
        return Stop("unverified", "Your folder changed while the fixers ran, so it was left as it is. Run them again.")
    return Stop("done" if held else "unverified", what)
