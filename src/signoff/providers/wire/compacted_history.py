"""A conversation's compacted history, which is kept on disk, since the client knows nothing of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from signoff.config.files import write_text
from signoff.core.text import digest
from signoff.providers.wire.items import Json, is_from_model


class CompactedHistory(BaseModel, frozen=True):
    """The compacted items, and which part of the client's history they stand for.

    That part is recognised without the model's own words, which a client rewrites when the model changes.
    """

    version: Literal[1] = 1
    account: str = ""
    model: str = ""
    comp_hash: str | None = None
    items: Sequence[Json] = ()
    anchors: int = 0
    """How many messages and tool outputs of the client's history `items` stand for."""
    of: str = digest([])
    with_reply: bool = False
    """They also stand for what the model said to the last of those."""

    def covering(self, past: Sequence[Json], items: Sequence[Json]) -> "CompactedHistory":
        anchors = _anchors(past)
        known = {"anchors": len(anchors), "of": digest(list(anchors.values())), "with_reply": is_from_model(past[-1])}
        return self.model_copy(update={"items": items, **known})

    def fits(self, history: Sequence[Json], account: str) -> bool:
        return self.account == account and self.of == digest(list(_anchors(history).values())[: self.anchors])

    def end_in(self, history: Sequence[Json]) -> int:
        """The position of the first item that it does not stand for."""
        positions = [-1, *_anchors(history), len(history)]
        return positions[self.anchors + 1] if self.with_reply else positions[self.anchors] + 1

    def applied_to(self, history: Sequence[Json]) -> list[Json]:
        return [*self.items, *history[self.end_in(history) :]]


def _anchors(history: Sequence[Json]) -> dict[int, object]:
    return {at: item.get("call_id") or item for at, item in enumerate(history) if not is_from_model(item)}


def load(file: Path | None) -> CompactedHistory:
    """Read the file, or start empty if it cannot be read: the client still has the whole history."""
    try:
        return CompactedHistory.model_validate_json(file.read_bytes()) if file else CompactedHistory()
    except (OSError, ValidationError):
        return CompactedHistory()


def save(file: Path, compacted: CompactedHistory) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_text(file, compacted.model_dump_json(ensure_ascii=True), private=True)
