"""What the judge and the planner need from a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from signoff.core.errors import SignoffError
from signoff.core.events import Event, TurnEnded

Recorder = Callable[[Event], None]


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    text: str


class ModelError(SignoffError):
    def __init__(self, name: str, ending: TurnEnded) -> None:
        trouble = "has no credit left at its provider" if ending.cause == "credit" else "could not be used"
        super().__init__(f"The judge, {name}, {trouble}: {ending.detail}")
        self.ending = ending


class Model(Protocol):
    name: str

    async def reply(self, messages: Sequence[Message]) -> str:
        """Ask the model once. Raises ModelError."""

    async def close(self) -> None: ...
