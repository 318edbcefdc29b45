"""Arguments that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from signoff.config.settings import Settings
from signoff.core.text import duration

Flags = dict[str, Any]
Folder = Annotated[
    Path, typer.Option("-C", "--workspace", metavar="DIR", help="The project's folder.", show_default=False)
]
Checks = Annotated[
    list[str] | None, typer.Option("--check", metavar="CMD", help="A command that must succeed. Repeatable.")
]
Paths = Annotated[
    list[str] | None, typer.Option("--path", metavar="GLOB", help="Only these files, as in .gitignore. Repeatable.")
]
Detach = Annotated[bool, typer.Option("--detach", help="Queue the run, print its id and return.")]
ProtocolFile = Annotated[
    Path | None, typer.Argument(metavar="PROTOCOL", help="The default is protocol.md in the workspace.")
]
Goal = Annotated[str | None, typer.Option(metavar="TEXT", help="One target, in place of a protocol.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show prompts, tool output and verdicts too.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show only who gets the code, and the outcome.")]
RunId = Annotated[
    str | None,
    typer.Argument(metavar="RUN", help="A run's id, or its start. The default is the newest run in this folder."),
]

AGENT = {
    "engine": "NAME",
    "acp_command": "CMD",
    "model": "MODEL",
    "model_backup": "MODEL",
    "provider_url": "URL",
    "wire": "WIRE",
}
JUDGE = {
    "judge_engine": "NAME",
    "judge_url": "URL",
    "judge_model": "MODEL",
    "judge_model_backup": "MODEL",
    "judge_wire": "WIRE",
    "judge": "",
}
REVIEW = {"tests_may_change": "GLOB", "hidden": "DIR", "whole_suite": "", "mutation_time": "TIME", "scan": ""}
SAFEGUARDS = {
    "protect": "GLOB",
    **REVIEW,
    "examine": "",
    "fix": "",
    "keep_green": "",
    "occam": "",
    "allow_no_change": "",
    "plan_rounds": "N",
}
SWARM = {"planner_model": "MODEL", "worker_model": "MODEL", "max_parallel": "N"}
ACCESS = {"in_place": "", "writable": "DIR", "readable": "PATH", "pass_env": "NAME", "sandbox": ""}
SANDBOX = {**ACCESS, "allow_git": ""}
LIMITS = {
    "max_turns": "N",
    "max_time": "TIME",
    "max_cost": "USD",
    "silence": "TIME",
    "command_timeout": "TIME",
    "check_timeout": "TIME",
}
RUN_FLAGS = {
    "Agent": {**AGENT, "system": "NAME", "research": "", "priority": ""},
    "Judge": JUDGE,
    "Checks and safeguards": SAFEGUARDS,
    "Sandbox": SANDBOX,
    "Limits (times as 90s, 30m, 8h)": LIMITS,
    "Notifications": {"notify": "URL"},
}

Command = Callable[..., None]


def with_flags(panels: dict[str, dict[str, str]]) -> Callable[[Command], Command]:
    """Give a command an option for each of these settings. It gets those that were typed as `flags`."""
    options = [_option(name, metavar, panel) for panel, names in panels.items() for name, metavar in names.items()]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            typed = {option.name: arguments.pop(option.name) for option in options}
            command(flags={name: value for name, value in typed.items() if value not in (None, [])}, **arguments)

        own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "flags"]
        parameters = [*own, *options]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _option(name: str, metavar: str, panel: str) -> inspect.Parameter:
    """Make the option for one setting. Its value stays text, so that it is checked as a variable or a file is."""
    field = Settings.model_fields[name]
    flag = name.replace("_", "-")
    names = f"--{flag}"
    text = field.description or ""
    kind: Any = str
    if field.annotation is bool:
        kind = bool
        names += f"/--no-{flag}"
        if field.default:
            text += " On by default."
    elif field.default == ():
        kind = list[str]
        text += " Repeatable."
    elif field.default and metavar == "TIME":
        text += f" Default: {duration(field.default)}."
    elif field.default and metavar == "N":
        text += f" Default: {field.default}."
    option = typer.Option(names, metavar=metavar or None, help=text, rich_help_panel=panel, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )
