"""A second model that stands in while the first is limited or down."""

import time
from collections.abc import Sequence

from signoff.core.events import Noticed
from signoff.providers.models.base import Message, Model, ModelError, Recorder


class ModelWithBackup:
    def __init__(self, main: Model, backup: Model, backup_time: float, record: Recorder) -> None:
        self.name = f"{main.name}, or else {backup.name}"
        self._main = main
        self._backup = backup
        self._backup_time = backup_time
        self._record = record
        self._backup_until = 0.0

    async def reply(self, messages: Sequence[Message]) -> str:
        order = [self._main, self._backup]
        if time.monotonic() < self._backup_until:
            order.reverse()
        errors = {}
        for model in order:
            try:
                text = await model.reply(messages)
            except ModelError as error:
                if error.ending.cause == "key" and model is self._main:
                    raise
                errors[model] = error
            else:
                if errors:
                    self._switch(errors.get(self._main))
                return text
        raise min(
            errors.values(), key=lambda error: (error.ending.outcome == "rejected", error.ending.retry_after or 0)
        )

    def _switch(self, mains_error: ModelError | None) -> None:
        self._backup_until = 0.0
        if mains_error:
            self._backup_until = time.monotonic() + max(self._backup_time, mains_error.ending.retry_after or 0)
            self._record(Noticed(text=f"{mains_error} — Its backup, {self._backup.name}, stood in."))

    async def close(self) -> None:
        await self._main.close()
        await self._backup.close()
