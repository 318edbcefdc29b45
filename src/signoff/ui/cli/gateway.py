"""`signoff gateway`."""

import asyncio
import json
import signal
from contextlib import suppress
from typing import Annotated

import typer

from signoff.config.addresses import is_openai
from signoff.config.home import Home
from signoff.config.layers import checked, load_settings
from signoff.config.settings import OPENAI_URL, Settings
from signoff.core.errors import InputError
from signoff.core.events import EngineEvent
from signoff.ui.cli.console import console, styled
from signoff.ui.cli.options import Flags, with_flags
from signoff.ui.cli.web import Port


@with_flags({"Stateful wire": {"wire_compact_at": "N", "wire_compact_tokens": "N", "priority": ""}})
def gateway(
    flags: Flags,
    upstream: Annotated[str, typer.Option(metavar="URL", help="The provider's Responses API.")] = OPENAI_URL,
    compat: Annotated[
        bool, typer.Option("--compat", help="Let Codex use a provider that knows only plain function tools.")
    ] = False,
    port: Port = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print {url, token} as one line.")] = False,
) -> None:
    """Serve a Responses endpoint on loopback that sends its provider only what is new."""
    if compat and flags:
        raise InputError(f"--compat uses plain HTTP, where --{next(iter(flags)).replace('_', '-')} means nothing.")
    home = Home.find()
    url = Settings(**checked({"provider_url": upstream}, lambda _: "--upstream")).provider_url or OPENAI_URL
    # As with `run --provider-url`, SIGNOFF_PROVIDER_API_KEY is for the address that is named. OpenAI has its own key.
    named = {} if is_openai(url) else {"provider_url": url}
    settings = load_settings(home, None, {**flags, **named})[0]
    for number in (signal.SIGINT, signal.SIGTERM):  # a script's background job starts with SIGINT ignored
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(home, settings, url, port, compat=compat, as_json=as_json))


async def _serve(home: Home, settings: Settings, url: str, port: int, *, compat: bool, as_json: bool) -> None:
    from signoff.providers.wire.compat import PlainConversation
    from signoff.providers.wire.gateway import Gateway
    from signoff.providers.wire_setup import agents_upstream, catalogue_of, stateful_gateway
    from signoff.workspace.sandbox.loopback import listen

    home.create()
    upstream = agents_upstream(home, settings, _print_event, url, sockets=not compat)
    served = (
        Gateway(upstream, lambda _: PlainConversation(upstream))
        if compat
        else stateful_gateway(upstream, catalogue_of(upstream, home, settings), settings, home.compactions(None))
    )
    await served.open(listen(port))
    try:
        console(stderr=True).print(
            styled(f"Requests go to {url}, with {upstream.login.name}. Ctrl-C stops the gateway.")
        )
        where = {"url": served.url, "token": served.token}
        print(json.dumps(where) if as_json else f"Base URL  {served.url}\nAPI key   {served.token}", flush=True)
        await asyncio.Event().wait()
    finally:
        await served.close()


def _print_event(event: EngineEvent) -> None:
    from time import time

    from signoff.supervisor.reports.lines import describe

    for line in describe(event, time()):
        console(stderr=True).print(styled((f"{line.label} ", "dim"), line.text), soft_wrap=True)
