"""Takes a client's whole requests, and has the provider compact their history before it outgrows the window."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from pathlib import Path

from signoff.config.settings import Settings
from signoff.core.events import Compacted, TokensUsed
from signoff.providers.wire import items, memo, shapes
from signoff.providers.wire.catalogue import Catalogue, Profile
from signoff.providers.wire.faults import OVERFLOW, WireError
from signoff.providers.wire.items import Json
from signoff.providers.wire.memo import Memo
from signoff.providers.wire.transport import ATTEMPTS, ENDINGS, METADATA, Routing, Transport
from signoff.providers.wire.upstream import Upstream

_MOST_KEPT = 64_000
"""Tokens of the user's messages that stay beside a compacted history."""
_TRIGGER = {"type": "compaction_trigger"}


@dataclass(frozen=True)
class _Turn:
    """All that the catalogue decides holds from one message of the user to the next."""

    profile: Profile
    routing: Routing
    window: int
    usable: int
    compact_at: int
    attempts: int


@dataclass(frozen=True)
class _Reading:
    """The provider's own count, after it had answered this history."""

    history: Sequence[Json]
    tokens: int


class Conversation:
    def __init__(
        self,
        upstream: Upstream,
        catalogue: Catalogue,
        settings: Settings,
        file: Path | None = None,
        attempts: int = ATTEMPTS,
    ) -> None:
        self._upstream, self._catalogue, self._settings, self._file = upstream, catalogue, settings, file
        self._transport, self._memo, self._attempts = Transport(upstream), memo.load(file), attempts
        self._turn: _Turn | None = None
        self._reading: _Reading | None = None
        self._floor: int | None = 0
        """What the last compaction has left. None until a response shows it."""

    async def respond(self, request: Json) -> AsyncGenerator[Json]:
        history = items.split(request["input"])[1]
        turn = await self._make_ready(request, history)
        is_compacted, has_output = self._is_full(request, turn) and await self._compact(request, turn), False
        while True:
            try:
                async with aclosing(self._send(request, self._memo.applied_to(history), turn)) as events:
                    async for event in events:
                        self._take_reading(event, history)
                        has_output = True
                        yield event
                return
            except WireError as error:  # our count is only a guess
                if error.code != OVERFLOW or has_output or is_compacted or not await self._compact(request, turn):
                    raise
                is_compacted = True

    def close(self) -> None:
        self._transport.close()

    async def _make_ready(self, request: Json, history: Sequence[Json]) -> _Turn:
        account, turn = (await self._upstream.login.access()).account, self._turn
        if not self._memo.fits(history, account):
            self._memo, self._reading, self._floor = Memo(account=account), None, 0
        if not turn or turn.profile.slug != request["model"] or any(map(items.is_from_user, history[-1:])):
            turn = self._turn = await self._begin_turn(request["model"])
        before, now = self._memo.comp_hash, turn.profile.comp_hash
        if before and now and before != now:
            await self._compact_for_another_model(request)
        if (self._memo.model, before) != (request["model"], now or before):
            self._remember(self._memo.model_copy(update={"model": request["model"], "comp_hash": now or before}))
        return turn

    async def _begin_turn(self, model: str) -> _Turn:
        profile, settings = await self._catalogue.profile(model), self._settings
        window = profile.context_window or settings.context_window
        caps = (
            int(window * settings.wire_compact_at / 100),
            settings.wire_compact_tokens,
            profile.auto_compact_token_limit,
        )
        usable = window * profile.effective_context_window_percent // 100
        compact_at = min(cap for cap in caps if cap)
        return _Turn(profile, Routing(profile.use_responses_lite), window, usable, compact_at, self._attempts)

    async def _compact_for_another_model(self, request: Json) -> None:
        """Only the model that wrote the history can put it into a form that the next one reads."""
        try:
            await self._compact(request, replace(await self._begin_turn(self._memo.model), attempts=1))
        except WireError as error:  # often the very outage for which the model was changed, so it is not waited out
            self._upstream.notice(f"{error} — {request['model']} got the whole history instead.")
            self._memo, self._reading = Memo(account=self._memo.account), None

    def _size(self, request: Json) -> int:
        (prompt, history), reading = items.split(request["input"]), self._reading
        if reading and history[: len(reading.history)] == reading.history:
            unread = history[len(reading.history) :]
            return reading.tokens + items.tokens([item for item in unread if not items.is_from_model(item)])
        return items.tokens({**request, "input": [*prompt, *self._memo.applied_to(history)]})

    def _is_full(self, request: Json, turn: _Turn) -> bool:
        """Where the prompt alone is above the threshold, not every request is to be compacted."""
        size = self._size(request)
        return size > turn.usable or (size >= turn.compact_at and size - (self._floor or 0) >= turn.compact_at // 10)

    def _take_reading(self, event: Json, history: Sequence[Json]) -> None:
        if event["type"] in ENDINGS and (total := (event["response"].get("usage") or {}).get("total_tokens")):
            self._reading, self._floor = _Reading(history, total), total if self._floor is None else self._floor

    async def _compact(self, request: Json, turn: _Turn) -> bool:
        """False when there is nothing to compact. What the user has just said stays out of it."""
        history = items.split(request["input"])[1]
        end = max((position for position, item in enumerate(history, 1) if not items.is_from_user(item)), default=0)
        if end <= self._memo.end_in(history):
            return False
        past = self._memo.applied_to(history[:end])
        try:
            item = await self._compacted(request, past, turn)
        except WireError as error:
            raise error.reworded(f"The provider could not compact the history: {error}") from None
        kept = items.newest_from_user(past, min(_MOST_KEPT, turn.compact_at // 4))
        self._remember(self._memo.covering(history[:end], [*kept, item]))
        self._reading = self._floor = None
        self._upstream.tell(Compacted())
        return True

    async def _compacted(self, request: Json, past: list[Json], turn: _Turn) -> Json:
        excess = max(self._size(request) - turn.usable, 0)
        while True:
            fitting = items.trimmed(past, excess)
            try:
                events = [event async for event in self._send(request, [*fitting, _TRIGGER], turn)]
                break
            except WireError as error:
                excess = items.tokens(past) - items.tokens(fitting) + turn.window // 4
                if error.code != OVERFLOW or items.trimmed(past, excess) == fitting:
                    raise
        if fitting != past:
            self._upstream.notice("The oldest tool outputs were left out of a compaction, to make it fit.")
        response = events[-1]["response"]
        self._upstream.tell(usage_of(response, turn.profile.slug))
        compactions: list[Json] = [item for item in response["output"] if item.get("type") == "compaction"]
        if len(compactions) != 1:
            raise WireError("its answer holds no compaction item.", 502)
        return compactions[0]

    async def _send(self, request: Json, history: list[Json], turn: _Turn) -> AsyncGenerator[Json]:
        shaped = self._shaped({**request, "input": [*items.split(request["input"])[0], *history]}, turn.profile)
        async with aclosing(self._transport.stream(shaped, turn.routing, turn.attempts)) as events:
            async for event in events:
                if event["type"] in METADATA:
                    self._catalogue.note((event.get("headers") or {}).get("x-models-etag"))
                else:
                    yield event

    def _shaped(self, request: Json, profile: Profile) -> Json:
        tier = request.get("service_tier") or ("priority" if self._settings.priority else None)
        request = {name: value for name, value in request.items() if name != "service_tier"}
        request |= {"model": profile.slug, "store": False}
        if tier and (tier != "priority" or profile.offers(tier)):
            request["service_tier"] = tier
        elif tier:
            self._upstream.notice(f"{profile.slug} has no priority tier, so the usual one is used.")
        request = shapes.for_a_plan(request) if self._upstream.login.is_a_plan else request
        return shapes.as_lite(request) if profile.use_responses_lite else request

    def _remember(self, newest: Memo) -> None:
        self._memo = newest
        if self._file and (newest.items or newest.comp_hash):
            memo.save(self._file, newest)


def usage_of(response: Json, model: str) -> TokensUsed:
    usage = response.get("usage") or {}
    cached = (usage.get("input_tokens_details") or {}).get("cached_tokens") or 0
    return TokensUsed(
        model=model, input=usage.get("input_tokens") or 0, cached=cached, output=usage.get("output_tokens") or 0
    )
