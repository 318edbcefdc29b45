"""`signoff prompts`: the system prompts that --system takes."""

from typing import TYPE_CHECKING, Annotated

import typer

from signoff.config.home import Home
from signoff.config.layers import load_settings
from signoff.core.errors import InputError
from signoff.core.text import harmless, one_line
from signoff.ui.cli.console import console, print_json, styled
from signoff.ui.cli.options import AsJson, RunId
from signoff.ui.cli.records import find_run

if TYPE_CHECKING:
    from signoff.providers.system_prompts import Library, Prompt

app = typer.Typer()
Name = Annotated[str, typer.Argument(metavar="NAME", help="As `signoff prompts` lists it.")]


@app.callback(invoke_without_command=True)
def list_prompts(context: typer.Context, as_json: AsJson = False) -> None:
    """List the system prompts that --system takes, show one, or give one to a run."""
    if context.invoked_subcommand:
        return
    rows = [(prompt.name, prompt.source, _about(prompt)) for prompt in _library().prompts()]
    if as_json:
        print_json([{"name": name, "source": source, "about": about} for name, source, about in rows])
        return
    width = max(len(name) for name, _, _ in rows)
    for name, source, about in rows:
        console().print(styled((f"{name:<{width}}", "bold"), (f"  {source:<7}  ", "dim"), about), soft_wrap=True)
    console(stderr=True).print(styled((f"Add your own as {Home.find().prompts / 'NAME.md'}.", "dim")), soft_wrap=True)


@app.command()
def show(name: Name) -> None:
    """Print a prompt's text."""
    if (text := _library().find(name).read()) is None:
        raise InputError(f"“{name}” stands for a prompt that the engine picks itself, so there is no one text to show.")
    print(harmless(text))


@app.command()
def use(name: Name, run: RunId = None) -> None:
    """Change a run's system prompt, from its next turn on. `auto` goes by the model again."""
    from signoff.supervisor.actions.steering import choose_system

    store, row = find_run(run)
    taken = choose_system(store, row, name)
    console().print(f"Run {row.run} uses it {'from its next turn' if taken else 'when it goes on'}.")


def _library() -> "Library":
    from signoff.providers.system_prompts import Library

    home = Home.find()
    return Library(home, load_settings(home, None, {})[0])


def _about(prompt: "Prompt") -> str:
    try:
        return prompt.about or one_line((prompt.read() or "").partition("\n")[0], 90)
    except InputError as error:  # one bad file must not hide the others
        return str(error)
