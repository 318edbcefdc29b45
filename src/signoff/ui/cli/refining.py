"""`signoff init --refine`: a model's proposal, to edit, accept and save."""

import asyncio
import sys
from itertools import count
from pathlib import Path

import typer

from signoff.config.files import read_text, save_in, write_text
from signoff.config.home import Home
from signoff.config.layers import load_settings
from signoff.config.settings import Settings
from signoff.core.errors import InputError
from signoff.core.protocol.parse import parse_protocol
from signoff.core.text import one_line
from signoff.supervisor.prepare import PROTOCOL_FILE
from signoff.supervisor.setup.dry_run import meaning, try_checks
from signoff.supervisor.setup.refine import refine
from signoff.ui.cli.console import console, styled
from signoff.ui.cli.options import Flags
from signoff.workspace.sandbox.process import Sandbox


def propose(root: Path, flags: Flags, goal: str | None, *, yes: bool) -> None:
    home, file, out = Home.find(), root / PROTOCOL_FILE, console(stderr=True)
    settings, _ = load_settings(home, root, flags)
    if goal is None and not file.exists():
        raise InputError(f"There is no {PROTOCOL_FILE} in {root} to refine. Say what you want with --goal.")
    proposal = asyncio.run(refine(home, root, settings, read_text(file) if goal is None else goal))
    console().print(styled(proposal), soft_wrap=True)
    asyncio.run(_show_checks(home, root, settings, proposal))
    if not yes and sys.stdin.isatty():
        if not typer.confirm(f"Save it as {PROTOCOL_FILE}?", default=True, err=True):
            return
    elif not yes and file.exists():
        out.print(f"Not saved, since {PROTOCOL_FILE} exists. --yes replaces it.")
        return
    if file.exists():
        names = (root / f"protocol.{number}.md.bak" for number in count(1))
        write_text(backup := next(name for name in names if not name.exists()), read_text(file))
        out.print(styled(f"Your version is kept as {backup.name}."))
    save_in(root, file, proposal)
    out.print(styled(f"Wrote {file}. Edit it as you like, then try `signoff lint` and `signoff run`."))


async def _show_checks(home: Home, root: Path, settings: Settings, proposal: str) -> None:
    out = console(stderr=True)
    if why := Sandbox(wanted=settings.sandbox).why_no_mounts:
        out.print(styled((f"A model wrote these checks, and {why}, so they were not tried.", "yellow")))
        return
    async for result in try_checks(home, root, settings, parse_protocol(proposal)):
        out.print(
            styled((one_line(result.command), "bold"), (f" {meaning(result)}", "yellow" if result.passed else ""))
        )
