"""What a socket's other end still holds, and so need not be sent again."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from signoff.providers.wire.items import Json


@dataclass(frozen=True)
class Chain:
    request: Json
    """The whole of the last request, however little of it was sent."""
    output: Sequence[Json]
    response: str

    def shortened(self, request: Json) -> Json:
        """Only the new items, if the request goes on exactly where the last response ended. Else all of it."""
        items = request["input"]
        sent = len(self.request["input"])
        known = sent + len(self.output)
        goes_on = (
            len(items) > known
            and _settings(request) == _settings(self.request)
            and items[:sent] == self.request["input"]
            and list(map(_comparable, items[sent:known])) == list(map(_comparable, self.output))
        )
        if not goes_on:
            return request
        return {**request, "input": items[known:], "previous_response_id": self.response}


def _settings(request: Json) -> Json:
    return {name: value for name, value in request.items() if name not in ("input", "client_metadata")}


def _comparable(item: Json) -> object:
    """Reduce an item to what must match.

    A client gives the model's output back without ids and the like, and with its arguments written anew.
    """
    if "role" in item:
        content = item.get("content") or []
        parts = [content] if isinstance(content, str) else [part.get("text") or part.get("refusal") for part in content]
        return item["role"], "".join(filter(None, parts))
    if item.get("type") == "reasoning" and item.get("encrypted_content"):
        return item["encrypted_content"]
    essence = {name: value for name, value in item.items() if value and name not in ("id", "status", "namespace")}
    with suppress(KeyError, TypeError, ValueError):
        essence["arguments"] = json.loads(essence["arguments"])
    return essence
