"""`signoff engines`: the tested versions, in Signoff's own folder."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signoff.config.engine_names import KNOWN_PROGRAMS
from signoff.config.home import Home
from signoff.config.layers import load_settings
from signoff.config.settings.values import EngineName
from signoff.ui.cli.console import console, print_json, styled
from signoff.ui.cli.options import AsJson, Folder

if TYPE_CHECKING:
    from signoff.supervisor.setup.model_offers import ModelOffer, Suggestion

app = typer.Typer(help="Install the tested engines, and list their models.", no_args_is_help=True)
Name = Annotated[EngineName | None, typer.Argument(metavar="ENGINE", help=f"One of {', '.join(KNOWN_PROGRAMS)}.")]
Asked = Annotated[str | None, typer.Argument(metavar="ENGINE", help="The default is the engine that a run would use.")]


@app.command()
def install(name: Name = None) -> None:
    """Put the tested version into Signoff's own folder. A copy of your own is not touched.

    With no name, it installs opencode and Codex.
    """
    for engine in [name] if name else ("opencode", "codex"):
        bring_to_tested(engine)


@app.command()
def upgrade(name: Name = None) -> None:
    """Bring Signoff's own copies up to the versions that this release was tested with."""
    from signoff.providers.engines.locate import installed

    for engine in [name] if name else KNOWN_PROGRAMS:
        if installed(engine, Home.find()):
            bring_to_tested(engine)
        elif name:
            console(stderr=True).print(
                f"Signoff has no copy of {engine}. `signoff engines install {engine}` makes one."
            )


def bring_to_tested(name: EngineName) -> None:
    """Install the tested version, unless Signoff's own copy is that or a newer one."""
    from signoff.providers.engines import engine_spec
    from signoff.providers.engines.installers import install_tested
    from signoff.providers.engines.locate import installed
    from signoff.providers.engines.versions import ask_version, is_newer

    home = Home.find()
    out = console(stderr=True)
    spec = engine_spec(name)
    present = installed(name, home)
    version = ask_version(present) if present else ""
    if version != spec.tested_version and not is_newer(version, spec.tested_version):
        out.print(f"Installing {name} {spec.tested_version} with {spec.installer.tool}...")
        for warning in install_tested(spec, load_settings(home, None, {})[0], home):
            out.print(styled((warning, "yellow")))
        version = spec.tested_version
    out.print(styled(f"{name} {version} is in {home.engines / name}"))


@app.command()
def models(
    name: Asked = None,
    engine: Annotated[str | None, typer.Option(hidden=True)] = None,
    folder: Folder = Path(),
    as_json: AsJson = False,
) -> None:
    """List the models that an engine offers, as --model takes them."""
    from signoff.supervisor.setup.doctor import offered_models

    home = Home.find()
    settings, _ = load_settings(home, folder, {"engine": name or engine})
    names, default = asyncio.run(offered_models(home, folder.resolve(), settings))
    if as_json:
        print_json([{"model": model, "default": model == default} for model in names])
    else:
        console().print(styled("\n".join(names)))
        console(stderr=True).print(styled((f"The default is {default}.", "dim")))


@app.command()
def providers(name: Asked = None, folder: Folder = Path(), as_json: AsJson = False) -> None:
    """List your models with their prices, and suggest a planner and a worker for a swarm."""
    from signoff.supervisor.setup.model_offers import offers, suggest

    home = Home.find()
    settings, _ = load_settings(home, folder, {"engine": name})
    offered = asyncio.run(offers(home, folder.resolve(), settings))
    suggestion = suggest(offered)
    groups: dict[str, list[ModelOffer]] = {}
    for offer in offered:
        groups.setdefault(offer.provider, []).append(offer)
    lines = _settings_lines(suggestion, settings.engine if name else None)
    if as_json:
        listed = [{"provider": key, "models": [_as_json(offer) for offer in group]} for key, group in groups.items()]
        print_json(
            {"providers": listed, **asdict(suggestion), "settings": lines, "settings_file": str(home.settings_file)}
        )
        return
    for provider, group in groups.items():
        _print_prices(provider, group)
    out = console()
    out.print(
        styled(("US dollars for a million tokens. A list price goes by the model's name; yours may differ.", "dim"))
    )
    out.print(styled("\n", suggestion.rule))
    if lines:
        out.print(styled(f"\nTo use them, put this in {home.settings_file}:\n\n", "\n".join(lines)), soft_wrap=True)


def _settings_lines(suggestion: "Suggestion", engine: EngineName | None) -> list[str]:
    """The suggestion as TOML. An engine that was named is set too, since a model's name is that engine's own."""
    chosen = {"engine": engine, "planner_model": suggestion.planner, "worker_model": suggestion.worker}
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in chosen.items() if value]
    return lines if suggestion.worker else []


def _as_json(offer: "ModelOffer") -> dict[str, object]:
    return {"model": offer.model, "default": offer.default, "price": asdict(offer.price) if offer.price else None}


def _print_prices(provider: str, group: Sequence["ModelOffer"]) -> None:
    out = console()
    width = max(len(provider), *(len(offer.model) + 2 for offer in group))
    out.print(styled((f"{provider:<{width}} {'input':>9} {'output':>9}", "bold")))
    for offer in group:
        price = offer.price
        sent, received = (f"{price.input:g}", f"{price.output:g}") if price else ("unknown", "unknown")
        notes = []
        if price and price.source == "list":
            notes.append("list price")
        if offer.default:
            notes.append("default")
        out.print(styled(f"{'  ' + offer.model:<{width}} {sent:>9} {received:>9}  {', '.join(notes)}".rstrip()))
    out.print()
