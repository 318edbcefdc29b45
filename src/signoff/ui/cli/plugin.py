"""`signoff plugin`: the commands for Claude Code."""

from pathlib import Path
from typing import Annotated

import typer

from signoff.ui.cli.console import console, styled

app = typer.Typer(help="Install the plugin for Claude Code.", no_args_is_help=True)


@app.command()
def install(
    skills: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", help="The skills folder to put it in. The default is `~/.claude/skills`."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite, and keep each replaced file as a .bak.")] = False,
    name_suffix: Annotated[
        str | None, typer.Option(metavar="S", help="Name the plugin signoff-S, to have it beside another.")
    ] = None,
) -> None:
    """Give Claude Code the commands swarm, plan, setup, providers, status, resume and cancel."""
    from signoff.tools.plugin import install as installer

    name, out = installer.plugin_name(name_suffix), console()
    done = installer.install(skills or installer.personal_skills(), name, force=force)
    for backup in done.backups:
        out.print(styled(f"Kept the earlier version as {backup}"))
    out.print(styled(f"The plugin is {'now' if done.changed else 'already'} in {done.folder}"))
    out.print(styled(f"Start a new session of Claude Code, and type /{name}:setup"))
    if skills:
        out.print(styled("If that is not in one of its skills folders, pass it to `claude --plugin-dir`."))
