"""The command `signoff doctor`."""

import asyncio
from dataclasses import asdict
from pathlib import Path

import typer

from signoff.config.home import Home
from signoff.config.layers import load_settings
from signoff.ui.cli.console import console, print_json, styled
from signoff.ui.cli.options import AGENT, JUDGE, AsJson, Flags, Folder, with_flags

_MARKS = {"ok": ("✓", "green"), "weak": ("!", "yellow"), "broken": ("✗", "red")}


@with_flags({"Agent": AGENT, "Judge": JUDGE})
def doctor(flags: Flags, folder: Folder = Path(), as_json: AsJson = False) -> None:
    """Test git, the sandbox, the engine and the judge. Each model is asked one short question."""
    from signoff.supervisor.setup.doctor import Diagnosis, diagnose

    home, out = Home.find(), console(stderr=as_json)
    settings, warnings = load_settings(home, folder, flags)

    async def report() -> list[Diagnosis]:
        results = []
        async for result in diagnose(home, folder.resolve(), settings, warnings):
            results.append(result)
            out.print(styled(_MARKS[result.health], (f" {result.part:<9}", "bold"), result.detail), soft_wrap=True)
            for line in result.remedy.splitlines():
                out.print(styled((f"{'':<11}{line}", "dim")), soft_wrap=True)
        return results

    results = asyncio.run(report())
    if as_json:
        print_json([asdict(result) for result in results])
    raise typer.Exit(int(any(result.health == "broken" for result in results)))
