"""The judge's conversation. It only grows, so that a provider can cache it, until it outgrows its budget."""

from dataclasses import dataclass, field

from signoff.core.text import clip, one_line
from signoff.providers.models.base import Message

_VERDICTS_KEPT = 4
_VERDICT_SIZE = 1_500
_LINE_SIZE = 160


@dataclass
class TurnExchange:
    """The questions and answers about one turn."""

    turn: int
    messages: list[Message] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        """All the answers, since a later one may hold only what an earlier one lacked."""
        return "\n\n".join(message.text for message in self.messages if message.role == "assistant")


class JudgeHistory:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._abridged: list[TurnExchange] = []
        self._whole: list[TurnExchange] = []

    @property
    def messages(self) -> list[Message]:
        return [message for exchange in self._whole for message in exchange.messages]

    @property
    def last_verdict(self) -> str:
        return self._whole[-1].verdict

    @property
    def size(self) -> int:
        return sum(len(message.text) for message in self.messages)

    @property
    def summary(self) -> list[str]:
        """What is left of the exchanges before the last compaction, oldest first."""
        return [*self._lines, *(f"Turn {one.turn}:\n{clip(one.verdict, _VERDICT_SIZE)}" for one in self._abridged)]

    def open(self, turn: int) -> None:
        self._whole.append(TurnExchange(turn))

    def add(self, message: Message) -> None:
        self._whole[-1].messages.append(message)

    def compact(self, room: int) -> None:
        """Shorten the history until it fits the room.

        In tiers: the evidence goes, then all but a line of each older verdict, then the oldest of what is left.
        """
        decided = [exchange for exchange in (*self._abridged, *self._whole) if exchange.verdict]
        self._lines += [f"Turn {old.turn}: {one_line(old.verdict, _LINE_SIZE)}" for old in decided[:-_VERDICTS_KEPT]]
        self._abridged = decided[-_VERDICTS_KEPT:]
        self._whole = []
        while sum(map(len, self.summary)) > room:
            del (self._lines or self._abridged)[0]
