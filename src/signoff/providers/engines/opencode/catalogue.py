"""What opencode says about one of its models, in a form that both versions share."""

from dataclasses import dataclass

from signoff.core.events import TokensUsed
from signoff.providers.engines.base import Json, ModelDetails


@dataclass(frozen=True)
class OfferedModel:
    name: str
    """As provider/model."""
    details: ModelDetails
    window: int | None

    def usage(self, tokens: Json, cost: float, *, is_the_context: bool) -> TokensUsed:
        """The event for one request. A sub-agent's request does not show how full the agent's context is."""
        cache = tokens["cache"]
        sent = tokens["input"] + cache["read"] + cache["write"]
        received = tokens["output"] + tokens["reasoning"]
        # opencode reports 0 for a model whose price it does not know.
        has_price = cost or self.details.input_price or self.details.output_price
        return TokensUsed(
            model=self.name,
            input=sent,
            cached=cache["read"],
            output=received,
            cost=cost if has_price else None,
            context=tokens.get("total", sent + received) if is_the_context else None,
            window=self.window,
        )
