"""A model on the stateful Responses wire. The judge's history only grows, so each question is sent alone."""

from collections.abc import Sequence

from signoff.providers.models.base import Message, ModelError, Recorder
from signoff.providers.models.prices import priced
from signoff.providers.wire.conversation import WireConversation, usage_of
from signoff.providers.wire.faults import WireError
from signoff.providers.wire.items import Json, message
from signoff.providers.wire.upstream import Upstream


class ResponsesModel:
    def __init__(self, upstream: Upstream, conversation: WireConversation, model: str, record: Recorder) -> None:
        self.name = f"{model} over the stateful wire to {upstream.url}, with {upstream.login.name}"
        self._upstream = upstream
        self._conversation = conversation
        self._model = model
        self._record = record
        self._outputs: dict[tuple[int, Message], list[Json]] = {}
        """Each answer as the provider gave it, with its reasoning. Only that continues the response."""

    async def reply(self, messages: Sequence[Message]) -> str:
        placed = list(enumerate(messages))
        self._outputs = {said: self._outputs[said] for said in placed if said in self._outputs}
        items = [
            item for at, said in placed for item in self._outputs.get((at, said)) or [message(said.role, said.text)]
        ]
        request = {"model": self._model, "input": items, "include": ["reasoning.encrypted_content"]}
        try:
            response = [event async for event in self._conversation.respond(request)][-1]["response"]
        except WireError as error:
            raise ModelError(self.name, error.ending) from None
        self._record(priced(usage_of(response, self._model).model_copy(update={"by": "judge"})))
        parts = (part for item in response["output"] if item.get("role") for part in item.get("content") or ())
        text = "".join(part.get("text", "") for part in parts)
        self._outputs[len(messages), Message("assistant", text)] = response["output"]
        return text

    async def close(self) -> None:
        self._conversation.close()
        await self._upstream.aclose()
