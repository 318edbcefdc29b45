"""Sets the stateful wire up from the settings, for an engine, for the judge or for `signoff gateway`."""

from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path

from signoff.config import azure
from signoff.config.addresses import bare_model, is_same_server
from signoff.config.home import Home
from signoff.config.secrets import provider_key
from signoff.config.settings import OPENAI_URL, Settings
from signoff.core.errors import SignoffError
from signoff.core.events import EngineEvent, Noticed, TokensUsed
from signoff.providers.engines import engine_specs
from signoff.providers.engines.base import Engine, Json, Provider
from signoff.providers.engines.locate import find
from signoff.providers.models.base import Recorder
from signoff.providers.models.prices import priced
from signoff.providers.models.responses import ResponsesModel
from signoff.providers.wire.catalogue import Catalogue
from signoff.providers.wire.conversation import WireConversation
from signoff.providers.wire.gateway import Gateway
from signoff.providers.wire.login import find_login
from signoff.providers.wire.upstream import Upstream
from signoff.workspace.sandbox.loopback import listen


def agents_upstream(
    home: Home, settings: Settings, tell: Callable[[EngineEvent], None], url: str = "", *, sockets: bool = True
) -> Upstream:
    """Connect to the agent's provider. Its key goes to no other address than the one that it was set for."""
    url = url or settings.provider_url or OPENAI_URL
    key = provider_key(settings) if is_same_server(url, settings.provider_url) else None
    login = find_login(home, url, key)
    return Upstream(url, login, settings.silence, tell, sockets=sockets)


async def upstream_models(home: Home, settings: Settings) -> list[str]:
    async with aclosing(agents_upstream(home, settings, lambda _: None)) as upstream:
        answer = await upstream.models(await upstream.login.access())
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        listed = answer.json().get("data") or answer.json()["models"]
        return sorted(str(model.get("slug") or model["id"]) for model in listed)
    raise SignoffError(f"{upstream.url} does not list its models: it answered {answer.status_code}.")


def catalogue_of(upstream: Upstream, home: Home, settings: Settings) -> Catalogue:
    """The provider's models, with what the installed engines know about them."""
    known: list[Json] = []
    for spec in engine_specs():
        if spec.bundled_models and (program := find(spec.name, settings, home)):
            known += spec.bundled_models(program)
    return Catalogue(upstream, known)


def stateful_gateway(upstream: Upstream, catalogue: Catalogue, settings: Settings, folder: Path) -> Gateway:
    return Gateway(upstream, lambda key: WireConversation(upstream, catalogue, settings, folder / f"{key}.json"))


async def route(engine: Engine, home: Home, settings: Settings, folder: Path) -> None:
    """Give an engine that is not yet open a gateway of its own. The real key stays in this process."""
    upstream = agents_upstream(home, settings, engine.wake)
    catalogue = catalogue_of(upstream, home, settings)
    gateway = stateful_gateway(upstream, catalogue, settings, folder)
    await gateway.open(listen(0))
    engine.resources.push_async_callback(gateway.close)
    names = [bare_model(name, upstream.url) for name in (engine.setup.model, settings.model_backup) if name]
    windows = {name: (await catalogue.profile(name)).context_window or settings.context_window for name in names}
    provider = Provider(gateway.url, tuple(windows), gateway.token, stateful=True, windows=windows)
    engine.setup = replace(engine.setup, model=names[0], provider=provider)
    engine.route = f"the stateful wire to {upstream.url}, with {upstream.login.name}"


def stateful_judge(
    home: Home, settings: Settings, url: str, model: str, key: str | None, record: Recorder
) -> ResponsesModel:
    def tell(event: EngineEvent) -> None:
        if isinstance(event, TokensUsed):
            record(priced(event.model_copy(update={"by": "judge"})))
        elif isinstance(event, Noticed):
            record(event)

    upstream = Upstream(azure.current_address(url), find_login(home, url, key), settings.silence, tell)
    # One attempt, since the judge has retries and a backup of its own.
    conversation = WireConversation(upstream, catalogue_of(upstream, home, settings), settings, attempts=1)
    return ResponsesModel(upstream, conversation, model, record)
