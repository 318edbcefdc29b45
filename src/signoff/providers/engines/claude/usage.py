"""What a Claude Code turn has cost.

Claude Code gives the cost only at the end of a turn. So that a budget holds in mid-turn, each request is counted at
its list price as it ends. The end then adds the difference, which covers sub-agents, compactions and cache writes.
"""

import re
from collections.abc import Iterator

from signoff.core.events import TokensUsed
from signoff.providers.engines.base import Json
from signoff.providers.models.prices import priced


class TurnUsage:
    def __init__(self) -> None:
        self._model = ""
        self._request: Json = {}
        self._counted: list[TokensUsed] = []

    def of_a_request(self, event: Json) -> TokensUsed | None:
        """Read an event of the provider's stream, and return the usage of the request that it ends."""
        if event["type"] == "message_start":
            self._model = event["message"]["model"]
            self._request = dict(event["message"]["usage"])
        if event["type"] != "message_delta":
            return None
        self._request |= {name: count for name, count in event["usage"].items() if count}
        cached = self._request.get("cache_read_input_tokens") or 0
        sent = self._request["input_tokens"] + cached + (self._request.get("cache_creation_input_tokens") or 0)
        output = self._request["output_tokens"]
        used = _estimated(
            TokensUsed(model=self._model, input=sent, cached=cached, output=output, context=sent + output)
        )
        self._counted.append(used)
        return used

    def remainder(self, by_model: Json) -> Iterator[TokensUsed]:
        """What Claude Code's own totals hold beyond the requests that have been counted."""
        counted, self._counted = self._counted, []
        # The provider may answer under another name than was asked for. The main model's total is the largest.
        main = self._model if self._model in by_model else max(by_model, key=lambda m: _sent(by_model[m]), default="")
        for model, total in by_model.items():
            known = counted if model == main else []
            cost = None
            if total.get("costBasis") != "unknown":  # for a model that it does not know, it makes a price up
                cost = total["costUSD"] - sum(used.cost or 0 for used in known)
            yield TokensUsed(
                model=model,
                input=max(0, _sent(total) - sum(used.input for used in known)),
                cached=max(0, total["cacheReadInputTokens"] - sum(used.cached for used in known)),
                output=max(0, total["outputTokens"] - sum(used.output for used in known)),
                cost=cost,
                context=known[-1].context if known else None,
                window=total.get("contextWindow"),
            )


def _estimated(used: TokensUsed) -> TokensUsed:
    """A model that is newer than our price list gets the price of its family's newest that is on the list."""
    models = [used.model]
    if family := re.search(r"claude-([a-z]+)-(\d)", used.model):
        versions = (f"{major}-{minor}" for major in range(int(family[2]), 3, -1) for minor in range(9, -1, -1))
        models += [f"claude-{family[1]}-{version}" for version in versions]
    for model in models:
        if (cost := priced(used.model_copy(update={"model": model})).cost) is not None:
            return used.model_copy(update={"cost": cost})
    return used


def _sent(total: Json) -> int:
    return int(total["inputTokens"] + total["cacheReadInputTokens"] + total["cacheCreationInputTokens"])
