"""A conversation's compacted history, which is kept on disk, since the client knows nothing of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from signoff.config.files import write_text
from signoff.core.text import digest
from signoff.providers.wire.items import Json, is_from_model


class Memo(BaseModel, frozen=True):
    """A client rewrites what a model said when the model changes. So a history is known by all else in it."""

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

    def covering(self, past: Sequence[Json], items: Sequence[Json]) -> "Memo":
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


def load(file: Path | None) -> Memo:
    """The client still has the whole history, so one that cannot be read is passed over."""
    try:
        return Memo.model_validate_json(file.read_bytes()) if file else Memo()
    except (OSError, ValidationError):
        return Memo()


def save(file: Path, memo: Memo) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_text(file, memo.model_dump_json(ensure_ascii=True), private=True)
