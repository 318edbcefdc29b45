"""The user's models with their prices, and which of them might plan and which might work."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import urlsplit

from signoff.config.home import Home
from signoff.config.settings import OPENAI_URL, Settings
from signoff.providers.engines.base import EngineError, ModelDetails
from signoff.providers.launcher import uses_the_gateway
from signoff.providers.models.prices import Price, list_price
from signoff.supervisor.one_off import one_off_launcher
from signoff.supervisor.setup.doctor import offered_models

_RECENT = timedelta(days=365)
_BY_PRICE = (
    "At {provider}, the planner is the dearest model and the worker the cheapest, by input plus output price. Left out "
    "are models with no price, and those known to lack tools or to be over a year older than the newest. Price is only "
    "a rough sign of strength."
)
_NO_PRICES = "No model at {provider} is known to have both a price and tools, so the default is suggested for both."


@dataclass(frozen=True)
class ModelOffer:
    model: str
    provider: str
    default: bool
    price: Price | None
    has_tools: bool = True
    released: date | None = None


@dataclass(frozen=True)
class Suggestion:
    planner: str | None
    worker: str | None
    rule: str


async def offers(home: Home, root: Path, settings: Settings) -> list[ModelOffer]:
    if settings.provider_url or uses_the_gateway(settings, home):
        names, default = await offered_models(home, root, settings)
        details = ModelDetails(provider=urlsplit(settings.provider_url or OPENAI_URL).netloc)
        return [_offer(name, default, details) for name in names]
    with one_off_launcher(home, root, settings, all_keys=True) as launcher:
        engine = await launcher.engine("judge", None)
        try:
            names = await engine.models()
        finally:
            await engine.close()
    default = engine.model
    with suppress(EngineError):  # a wrong `model` setting is one reason to ask for this list
        default = engine.known(settings.model or default)
    if default not in names:
        default = engine.model
    return [_offer(name, default, engine.details(name)) for name in names]


def suggest(offered: Sequence[ModelOffer]) -> Suggestion:
    """Suggest a planner and a worker at the default model's provider, so that the code goes nowhere new."""
    if not offered:
        return Suggestion(None, None, "There is no model to suggest.")
    default = next((offer for offer in offered if offer.default), None)
    provider = (default or offered[0]).provider
    fit = [offer for offer in offered if offer.provider == provider and offer.price and offer.has_tools]
    newest = max((offer.released for offer in fit if offer.released), default=date.min)
    fit = [offer for offer in fit if not offer.released or newest - offer.released <= _RECENT]
    if fit:
        # Of two at one price, the newer is taken.
        fit.sort(key=lambda offer: offer.released or date.min, reverse=True)
        return Suggestion(max(fit, key=_cost).model, min(fit, key=_cost).model, _BY_PRICE.format(provider=provider))
    if default:
        return Suggestion(default.model, default.model, _NO_PRICES.format(provider=provider))
    return Suggestion(None, None, "No price is known and there is no default model, so none is suggested.")


def _cost(offer: ModelOffer) -> float:
    assert offer.price
    return offer.price.input + offer.price.output


def _offer(model: str, default: str, details: ModelDetails) -> ModelOffer:
    if details.input_price or details.output_price:
        price: Price | None = Price(details.input_price, details.output_price, "engine")
    else:
        price = list_price(model)
    return ModelOffer(model, details.provider, model == default, price, details.has_tools, details.released)
