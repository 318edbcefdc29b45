"""Writes docs/commands.md and docs/settings.md from the code.

Run it after changing a command, a flag or a setting: .venv/bin/python scripts/generate_reference.py
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pydantic import PlainSerializer
from typer._click import Command, Context
from typer.core import TyperGroup

from signoff.config.settings import NOT_FOR_A_REPOSITORY, Settings
from signoff.config.settings.agent import AgentSettings, WireSettings
from signoff.config.settings.gate import GateSettings
from signoff.config.settings.judge import JudgeSettings
from signoff.config.settings.review import ReviewSettings
from signoff.config.settings.sandbox import SandboxSettings
from signoff.config.settings.workflows import DeliverySettings, ModeSettings, QueueSettings
from signoff.core.limits import BudgetLimits, ContextLimits, LoopLimits, OutageLimits
from signoff.core.record import Record
from signoff.core.text import duration
from signoff.ui.cli.commands import COMMANDS, GROUPS
from signoff.ui.cli.help import HelpRow, parameter_sections
from signoff.ui.cli.main import load_command

DOCS = Path(__file__).parent.parent / "docs"
NOTICE = "<!-- scripts/generate_reference.py writes this page from the code. Do not edit it by hand. -->"

COMMANDS_INTRODUCTION = """\
This page lists every command and flag. `signoff COMMAND --help` prints the same for one command.

- `RUN` is a run's id, or its first characters. Without it, a command takes the newest run in the current folder.
- A command that works on a project uses the current folder, unless you pass `-C DIR`.
- A command that needs an [extra](install.md#extras) that you lack says how to install it, and exits 1.
- [Statuses and output](output.md) has the exit codes and the JSON."""

SETTINGS_INTRODUCTION = """\
This page lists every setting. [Choose models and settings](configure.md) explains where to put them.

- Each setting is also a variable: `max_turns` is `SIGNOFF_MAX_TURNS`.
- A project's `signoff.toml` cannot set a setting that is marked †. This keeps a cloned repository from choosing where
  your code and keys go, or what runs outside the sandbox.
- The [command reference](commands.md) shows which commands take each flag."""

# The heading of each group of settings, and the page that explains it.
SETTING_SECTIONS: list[tuple[str, str, type[Record]]] = [
    ("The agent", "configure.md#choose-the-agent", AgentSettings),
    ("The judge", "configure.md#choose-the-judge", JudgeSettings),
    ("Budgets", "running.md#set-a-budget", BudgetLimits),
    ("The review", "honesty.md", ReviewSettings),
    ("The sandbox", "confinement.md", SandboxSettings),
    ("The gate", "gate.md", GateSettings),
    ("Outages", "endurance.md#outages", OutageLimits),
    ("Loops", "endurance.md#loops", LoopLimits),
    ("Context and memory", "endurance.md#context", ContextLimits),
    ("Modes", "modes.md", ModeSettings),
    ("Issue delivery", "delivery.md", DeliverySettings),
    ("Background runs", "queue.md", QueueSettings),
    ("The stateful wire", "wire.md", WireSettings),
]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(header) + " |", "|---" * len(header) + "|"]
    for row in rows:
        cells = [cell.replace("|", r"\|") for cell in row]
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def parameter_table(rows: Iterable[HelpRow]) -> str:
    return table(["Argument or flag", "Meaning"], [(f"`{row.usage}`", row.description) for row in rows])


def with_subcommands(name: str, command: Command) -> Iterator[tuple[str, Command]]:
    """Yield a command and then each of its subcommands, with the words that start it."""
    yield name, command
    if isinstance(command, TyperGroup):
        for subname, subcommand in command.commands.items():
            yield from with_subcommands(f"{name} {subname}", subcommand)


def run_flag_sections() -> dict[str, list[HelpRow]]:
    """Return the sections of `signoff run --help` whose flags are settings. Several commands share them."""
    sections = parameter_sections(load_command("run").params)
    return {heading: rows for heading, rows in sections.items() if heading not in ("Arguments", "Options")}


def command_section(name: str, command: Command) -> Iterator[str]:
    usage = " ".join(["signoff", name, *command.collect_usage_pieces(Context(command))])
    yield f"### signoff {name}"
    yield command.help or ""
    yield f"Usage: `{usage}`"
    if name in COMMANDS and COMMANDS[name].examples:
        yield "\n".join(["```sh", *COMMANDS[name].examples, "```"])
    rows = [row for section in parameter_sections(command.params).values() for row in section]
    shared = [row for section in run_flag_sections().values() for row in section]
    missing = [row for row in shared if row not in rows]
    if len(missing) > len(shared) / 2:
        if rows:
            yield parameter_table(rows)
        return
    yield parameter_table(row for row in rows if row not in shared)
    sentence = "It also takes the [flags of a run](#flags-of-a-run)"
    if missing:
        sentence += ", except " + ", ".join(f"`{row.usage}`" for row in missing)
    yield f"{sentence}."


def commands_page() -> str:
    overview = [
        (heading, ", ".join(f"[{entry.name}](#signoff-{entry.name})" for entry in entries))
        for heading, entries in GROUPS.items()
    ]
    blocks = ["# Command reference", NOTICE, COMMANDS_INTRODUCTION, table(["Task", "Commands"], overview)]
    for heading, entries in GROUPS.items():
        blocks.append(f"## {heading}")
        for entry in entries:
            for name, command in with_subcommands(entry.name, load_command(entry.name)):
                blocks += command_section(name, command)
    blocks += ["## Flags of a run", "Each of these flags is also a [setting](settings.md)."]
    for heading, rows in run_flag_sections().items():
        blocks += [f"### {heading}", parameter_table(rows)]
    return "\n\n".join(blocks) + "\n"


def default_of(name: str) -> str:
    """Write a setting's default as a user would type it."""
    field = Settings.model_fields[name]
    default = field.get_default(call_default_factory=True)
    if default in (None, (), {}):
        return ""
    if isinstance(default, bool):
        return f"`{str(default).lower()}`"
    if isinstance(default, tuple):
        return ", ".join(f"`{item}`" for item in default)
    if any(isinstance(rule, PlainSerializer) for rule in field.metadata):  # only a time is stored as text
        return f"`{duration(default)}`"
    return f"`{default}`"


def setting_flags() -> dict[str, str]:
    """Return the flag of each setting that has one."""
    flags = {}
    for name in COMMANDS:
        for parameter in load_command(name).params:
            for flag in parameter.opts:
                flags[flag.removeprefix("--").replace("-", "_")] = flag
    return flags


def settings_table(names: Iterable[str]) -> str:
    flags = setting_flags()
    rows = []
    for name in names:
        label = f"`{name}`"
        if name in NOT_FOR_A_REPOSITORY:
            label += " †"
        flag = f"`{flags[name]}`" if name in flags else ""
        rows.append((label, flag, default_of(name), Settings.model_fields[name].description or ""))
    return table(["Setting", "Flag", "Default", "Meaning"], rows)


def settings_page() -> str:
    blocks = ["# Settings reference", NOTICE, SETTINGS_INTRODUCTION]
    for heading, page, group in SETTING_SECTIONS:
        blocks += [f"## {heading}", f"[This guide]({page}) explains these settings."]
        blocks.append(settings_table(group.model_fields))
    return "\n\n".join(blocks) + "\n"


PAGES = {"commands.md": commands_page, "settings.md": settings_page}

if __name__ == "__main__":
    for file, render in PAGES.items():
        (DOCS / file).write_text(render(), encoding="utf-8")
