"""List prices, for tokens whose cost the engine or the provider does not report."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from signoff.core.events import TokensUsed

_SAMPLE = 1_000
"""Tokens. A whole million would be priced at the higher rate that some models have for long prompts."""


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float
    source: Literal["engine", "list"]


def list_price(model: str) -> Price | None:
    sent, received = (
        priced(TokensUsed(model=model, input=tokens_in, output=tokens_out)).cost or 0
        for tokens_in, tokens_out in ((_SAMPLE, 0), (0, _SAMPLE))
    )
    if not (sent and received):  # such a model may be billed by the hour or the picture, so it is not known to be free
        return None
    return Price(round(sent * 1e6 / _SAMPLE, 6), round(received * 1e6 / _SAMPLE, 6), "list")


def output_tokens(sent: int, received: int, total: int) -> int:
    """The tokens that are billed as output. Gemini and xAI count a model's thinking only in the total."""
    return max(received, total - sent) if sent else received


def priced_as_several_requests(usage: TokensUsed) -> TokensUsed:
    """Price the total of a turn, which must not get the higher rate that some models have for one long prompt."""
    requests = max(1.0, usage.input / (usage.context or _SAMPLE * 100))
    each = {name: round(getattr(usage, name) / requests) for name in ("input", "cached", "output")}
    if usage.cost is not None or (cost := priced(usage.model_copy(update=each)).cost) is None:
        return usage
    return usage.model_copy(update={"cost": cost * requests})


def priced(usage: TokensUsed) -> TokensUsed:
    if usage.cost is not None or not usage.counted:
        return usage
    from genai_prices import Usage, calc_price  # slow to import; it works offline

    tokens = Usage(
        input_tokens=usage.input, cache_read_tokens=min(usage.cached, usage.input), output_tokens=usage.output
    )
    provider, _, model = usage.model.partition("/")
    for name, provider_id in ((model, provider), (model or provider, None)):
        with suppress(LookupError, ValueError):
            price = calc_price(tokens, name, provider_id=provider_id)
            return usage.model_copy(update={"cost": float(price.total_price)})
    return usage
