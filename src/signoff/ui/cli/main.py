import io
import sys
from typing import Annotated

import typer

from signoff import __version__
from signoff.config.bugs import is_expected, known_secrets, report_bug
from signoff.config.home import Home
from signoff.core.errors import InputError
from signoff.ui.cli import (
    deliver,
    demo,
    doctor,
    engines,
    gateway,
    login,
    modes,
    plugin,
    prompts,
    protocols,
    queue,
    records,
    research,
    runs,
    scan,
    steering,
    update,
    web,
)
from signoff.ui.cli.console import complain
from signoff.ui.cli.visual import app as visual_app

app = typer.Typer(
    help="Leave a coding agent running. Come back to checked work, or to the true reason why not.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
_PANELS = {
    "Start": (demo.demo, protocols.init, protocols.lint, runs.run),
    "Modes": (modes.swarm, modes.plan, modes.compete, modes.evolve, deliver.deliver),
    "Review": (runs.verify, scan.scan),
    "Runs": (
        records.list_,
        queue.wait,
        records.show,
        records.diff,
        records.log,
        records.export,
        steering.say,
        steering.cancel,
        runs.resume,
        runs.approve,
        records.undo,
        modes.apply,
        records.prune,
        steering.memory,
    ),
    "Serve": (web.web, queue.worker, gateway.gateway, research.mcp),
    "Set-up": (doctor.doctor, login.login, login.logout, update.update),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)
app.add_typer(visual_app, name="visual", rich_help_panel="Review")
app.add_typer(engines.app, name="engines", rich_help_panel="Set-up")
app.add_typer(prompts.app, name="prompts", rich_help_panel="Set-up")
app.add_typer(plugin.app, name="plugin", rich_help_panel="Set-up")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"signoff {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    if any((home := Home.find()).merges.glob("*.json")):
        from signoff.supervisor.folder_writes import settle_all  # it loads the database's library

        settle_all(home)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # the terminal may not be able to show what an agent wrote
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="signoff")
    except Exception as error:  # noqa: BLE001 - the user gets a message, and never a traceback
        if is_expected(error):
            complain(str(error))
        else:
            home = Home.find()
            complain(report_bug(error, home.state, known_secrets(home)))
        sys.exit(2 if isinstance(error, InputError) else 1)
