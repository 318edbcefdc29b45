"""What the turns of an ACP agent have cost, as far as it says."""

from collections import Counter

from signoff.core.events import TokensUsed
from signoff.providers.engines.base import Json
from signoff.providers.models.prices import priced_as_several_requests


class Meter:
    """It lasts as long as the agent's process, since some figures are running totals."""

    def __init__(self, *, counts_for_the_process: bool) -> None:
        self._counts_for_the_process = counts_for_the_process
        self._tokens_so_far = Counter[str]()
        self._context: Json = {}
        self._cost: float | None = None
        self._cost_so_far = 0.0

    def update(self, update: Json) -> None:
        """Take in a `usage_update`."""
        self._context = update
        cost = update.get("cost") or {}
        if cost.get("currency") == "USD":
            self._cost = cost["amount"]

    def of_a_reply(self, model: str, usage: Json | None) -> TokensUsed:
        """The usage of a turn, from the reply to its prompt."""
        tokens = _counts(usage or {})
        if self._counts_for_the_process and usage:
            tokens, self._tokens_so_far = tokens - self._tokens_so_far, tokens
        return priced_as_several_requests(self._used(model, tokens, counted=usage is not None))

    def of_a_request(self, model: str, usage: Json) -> TokensUsed:
        return self._used(model, _counts(usage), counted=True)

    def _used(self, model: str, tokens: Counter[str], *, counted: bool) -> TokensUsed:
        cost = None
        if self._cost:  # a total of 0 is what some agents give for a model with no known price
            cost = self._cost - self._cost_so_far if self._cost >= self._cost_so_far else self._cost
            self._cost_so_far = self._cost
        # Agents differ in whether cached and thinking tokens are part of the input and the output. The total tells.
        cached = tokens["cachedReadTokens"]
        sent = tokens["inputTokens"]
        if tokens["totalTokens"] >= sent + cached + tokens["cachedWriteTokens"] + tokens["outputTokens"]:
            sent += cached + tokens["cachedWriteTokens"]
        return TokensUsed(
            model=model,
            input=sent,
            cached=cached,
            output=max(tokens["outputTokens"], tokens["totalTokens"] - sent),
            cost=cost,
            counted=counted,
            context=self._context.get("used"),
            window=self._context.get("size"),
        )


def _counts(usage: Json) -> Counter[str]:
    return Counter({name: count for name, count in usage.items() if isinstance(count, int)})
