"""The `signoff` program: finds the command that was typed, imports it and runs it."""

import io
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signoff import __version__
from signoff.ui.cli.commands import COMMANDS
from signoff.ui.cli.help import PlainCommand, PlainGroup, write_command_groups

if TYPE_CHECKING:
    from typer._click import Command, Context, HelpFormatter


@cache
def load_command(name: str) -> "Command":
    """Import a command's module, and build the parser for its arguments."""
    entry = COMMANDS[name]
    module, _, attribute = entry.location.partition(":")
    definition = getattr(import_module(f"signoff.ui.cli.{module}"), attribute)
    parent = typer.Typer(rich_markup_mode=None)
    if isinstance(definition, typer.Typer):
        for subcommand in definition.registered_commands:
            subcommand.cls = PlainCommand
        parent.add_typer(definition, name=name, cls=PlainGroup)
    else:
        parent.command(name, cls=PlainCommand)(definition)
    command = typer.main.get_group(parent).commands[name]
    if isinstance(command, PlainCommand):
        command.examples = entry.examples
    return command


class _LazyCommands(Mapping[str, "Command"]):
    """The commands by name. Each is imported when it is first looked up."""

    def __getitem__(self, name: str) -> "Command":
        return load_command(name)

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _RootGroup(PlainGroup):
    """The top-level command, which lists the others without importing them."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{**options, "commands": _LazyCommands()})

    def get_command(self, ctx: "Context", cmd_name: str) -> "Command | None":
        if cmd_name not in COMMANDS:
            return None
        return load_command(cmd_name)

    def format_commands(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        write_command_groups(formatter)


app = typer.Typer(
    cls=_RootGroup,
    help="Leave a coding agent running. Come back to checked work, or to the true reason why not.",
    epilog="In the examples, 3f9c is the start of a run's id. Without one, a command takes the newest run in this "
    "folder. `signoff COMMAND --help` lists a command's flags.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"signoff {__version__}")
        raise typer.Exit


@app.callback()
def _before_every_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    # `update` and `evolve` replace Signoff's own files, so it would be too late to import this when they fail.
    import_module("signoff.ui.cli.errors")
    _settle_unfinished_merges()


def _settle_unfinished_merges() -> None:
    """Repair any folder that a killed Signoff was in the middle of writing to."""
    from signoff.config.home import Home

    home = Home.find()
    if any(home.merges.glob("*.json")):
        from signoff.supervisor.folder_writes import settle_all  # it loads the database's library

        settle_all(home)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # the terminal may not be able to show what an agent wrote
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="signoff")
    except Exception as error:  # noqa: BLE001 - the user gets a message, and never a traceback
        from signoff.ui.cli.errors import report_error

        sys.exit(report_error(error))
