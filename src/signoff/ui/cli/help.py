"""Formats `--help` as plain text. Importing Typer's rich formatter takes longer than all the rest of `--help`."""

from typing import TYPE_CHECKING, NamedTuple

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from signoff.ui.cli.commands import GROUPS

if TYPE_CHECKING:
    from collections.abc import Iterable

    from typer._click import Context, HelpFormatter, Parameter


class HelpRow(NamedTuple):
    usage: str
    description: str


def parameter_sections(parameters: "Iterable[Parameter]") -> dict[str, list[HelpRow]]:
    """Describe a command's arguments and options, under the headings that they belong to."""
    sections: dict[str, list[HelpRow]] = {"Arguments": [], "Options": []}
    for parameter in parameters:
        if isinstance(parameter, TyperArgument):
            sections["Arguments"].append(HelpRow(parameter.metavar or "", parameter.help or ""))
        elif isinstance(parameter, TyperOption) and not parameter.hidden:
            row = HelpRow(_option_usage(parameter), _option_description(parameter))
            sections.setdefault(parameter.rich_help_panel or "Options", []).append(row)
    return {heading: rows for heading, rows in sections.items() if rows}


def _option_usage(option: TyperOption) -> str:
    usage = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    if option.is_flag:
        return usage
    return f"{usage} {option.metavar or 'VALUE'}"


def _option_description(option: TyperOption) -> str:
    description = option.help or ""
    if option.required:
        return f"{description} Required."
    if option.default is True:
        return f"{description} On by default."
    if option.show_default and not option.is_flag and option.default is not None:
        return f"{description} Default: {option.default}."
    return description


def _write_parameters(parameters: "Iterable[Parameter]", formatter: "HelpFormatter") -> None:
    for heading, rows in parameter_sections(parameters).items():
        with formatter.section(heading):
            formatter.write_dl(rows)


def write_command_groups(formatter: "HelpFormatter") -> None:
    """List every command under its task, with the first of its examples."""
    for heading, entries in GROUPS.items():
        with formatter.section(heading):
            for entry in entries:
                formatter.write(f"  {entry.name:<9}{entry.summary}\n")
                if entry.examples:
                    formatter.write(f"{'':<13}$ {entry.examples[0]}\n")


class PlainCommand(TyperCommand):
    """A command whose help shows its examples, and then its options in sections."""

    examples: tuple[str, ...] = ()

    def format_options(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        if self.examples:
            with formatter.section("Examples"):
                for example in self.examples:
                    formatter.write(f"  $ {example}\n")
        _write_parameters(self.get_params(ctx), formatter)


class PlainGroup(TyperGroup):
    """A command with subcommands, whose help lists those before its own options."""

    def format_options(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        self.format_commands(ctx, formatter)
        _write_parameters(self.get_params(ctx), formatter)

    def format_commands(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, command.help or "") for name, command in self.commands.items()])
