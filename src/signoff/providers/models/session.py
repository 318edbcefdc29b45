"""A model reached through an engine process of its own, so that the user's login serves the judge too."""

import time
from collections.abc import Awaitable, Callable, Sequence

from signoff.core.cut_prompts import cut_of
from signoff.core.events import AgentSaid, TokensUsed, TurnEnded, Waiting
from signoff.core.limits import Limits
from signoff.core.watch import TurnWatch
from signoff.providers.engines.base import Engine, EngineError
from signoff.providers.models.base import Message, ModelError, Recorder
from signoff.providers.models.prices import priced


class SessionModel:
    def __init__(
        self,
        name: str,
        start: Callable[[], Awaitable[Engine]],
        limits: Limits,
        record: Recorder,
        *,
        has_backup: bool = False,
    ) -> None:
        self.name = name
        self._start = start
        self._limits = limits
        self._record = record
        self._has_backup = has_backup
        self._engine: Engine | None = None
        self._held: list[Message] = []
        """What the engine's session has been told, and has said."""

    async def reply(self, messages: Sequence[Message]) -> str:
        held = self._held
        self._held = []
        try:
            engine = self._engine = self._engine or await self._start()
            if not held or list(messages[: len(held)]) != held:
                held = []
                await engine.new_session()
            await engine.send("\n\n".join(_as_text(message) for message in messages[len(held) :]))
            text, ending = await self._listen(engine, "\n".join(message.text for message in messages))
        except EngineError as error:
            text = ""
            ending = TurnEnded(outcome="failed" if self._engine else "rejected", detail=str(error))
        if ending.outcome not in ("completed", "truncated"):
            await self.close()
            raise ModelError(self.name, ending)
        self._held = [*messages, Message("assistant", text)]
        return text

    async def _listen(self, engine: Engine, prompt: str) -> tuple[str, TurnEnded]:
        text = ""
        watch = TurnWatch(self._limits, time.monotonic(), has_backup=self._has_backup)
        while not isinstance(event := await engine.receive_by(*watch.alarm()), TurnEnded):
            if isinstance(event, AgentSaid):
                text = event.text
            elif isinstance(event, TokensUsed):
                self._record(priced(event.model_copy(update={"by": "judge", "context": None})))
                if cut := cut_of(prompt, event.input):
                    return text, cut
            elif isinstance(event, Waiting):
                self._record(event.model_copy(update={"reason": f"the judge: {event.reason}"}))
            if ending := watch.see(event, time.monotonic()):
                return text, ending
        return text, event

    async def close(self) -> None:
        engine = self._engine
        self._engine = None
        if engine:
            await engine.close()


def _as_text(message: Message) -> str:
    return f"You answered:\n{message.text}" if message.role == "assistant" else message.text
