"""`signoff hook install` and `uninstall`. The bare command is in `hook_call.py`."""

from typing import Annotated, Literal

import typer

from signoff.tools import hook_settings
from signoff.ui.cli.console import console, styled

app = typer.Typer(
    help="Put the review into your own Claude Code or Codex sessions. The agent calls bare `signoff hook`, "
    "with its JSON on standard input.",
    no_args_is_help=True,
)
AgentName = Annotated[Literal["claude", "codex"], typer.Argument(metavar="AGENT", help="claude or codex.")]


@app.command()
def install(agent: AgentName) -> None:
    """Review each change before the agent may stop. Your other settings stay."""
    host, out = hook_settings.HOSTS[agent], console()
    has_changed = hook_settings.install(host.file, hook_settings.own_command())
    out.print(styled(f"The gate is {'now' if has_changed else 'already'} in {host.file}"))
    out.print(f"When {host.title} has changed files and tries to stop, Signoff runs that project's tests.")
    if hook_settings.has_hooks_switched_off(host.file):
        out.print(styled(("That file sets disableAllHooks, so nothing is checked until you remove that.", "yellow")))
    out.print(styled((host.next_step, "bold")))


@app.command()
def uninstall(agent: AgentName) -> None:
    """Take Signoff's hooks out of the agent's settings."""
    file = hook_settings.HOSTS[agent].file
    if hook_settings.uninstall(file):
        console().print(styled(f"The gate is no longer in {file}"))
    else:
        console().print(styled(f"The gate was not in {file}"))
